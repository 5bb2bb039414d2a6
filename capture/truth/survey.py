"""Read captures ahead of the flow engine, for who talks to whom during attacks and otherwise."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from copy import copy
from dataclasses import dataclass
from typing import Any, Final

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from capture.compiled.ends import Ends, read_ends
from capture.compiled.frames import BAD_TIME, HEARTBEAT
from capture.compiled.packet import Packet
from capture.errors import UserError
from capture.sources.container import Chunk, Container
from capture.sources.files import Input
from capture.truth.attacks import Attack

Flags = NDArray[np.bool_]
MARGIN_US: Final = 1_000_000
"""Traffic this near to an attack does not show what is ordinary, and may be an answer to it."""
_READ_BYTES: Final = 1 << 20
_ODD: Final = 0x1E3779B97F4A7C15


@dataclass(frozen=True)
class Extent:
    """How many packets a capture has, and the times of its first and last."""

    packets: int = 0
    start_us: int = 0
    end_us: int = 0

    def after(self, frames: Any) -> "Extent":
        """With some more packets."""
        times = frames["time"][frames["link_type"] != BAD_TIME] // 1000
        ends = [self.start_us, self.end_us] * (self.end_us > 0)
        ends += [int(times.min()), int(times.max())] if len(times) else []
        return Extent(self.packets + len(frames), min(ends, default=0), max(ends, default=0))


@dataclass(frozen=True)
class Survey:
    """`Ends` in time order: of each frame near an attack, and of a sample of each other flow."""

    frames: Any
    is_ordinary: Flags
    """Far from every attack."""
    is_repeat: Flags
    """A TCP segment that came before, bit for bit. It is looked for only if there is a replay."""
    extents: list[Extent]


def extent_of(capture: Input) -> Extent:
    """Read a capture for its size alone."""
    extent = Extent()
    for _, frames in _packets(capture):
        extent = extent.after(frames)
    return extent


def ends_of(capture: Input) -> Iterator[tuple[Any, Any]]:
    """The `Frame`s of a capture's packets and their `Ends`, some at a time."""
    packet: Any = np.zeros(1, Packet.dtype)
    for data, frames in _packets(capture):
        found: Any = np.zeros(len(frames), Ends.dtype)
        data = data.view()
        data.flags.writeable = False
        read_ends(packet, data, frames, found)
        yield frames, found


def survey(captures: Sequence[Input], attacks: Sequence[Attack]) -> Survey:
    """Memory grows with the attacks' packets and with the flows, and not with the other packets."""
    starts = np.sort([each.start_us - MARGIN_US for each in attacks])
    ends = np.sort([each.end_us + MARGIN_US for each in attacks])
    has_replay = any(each.label == "replay" for each in attacks)
    kept, ordinary, extents = [np.zeros(0, Ends.dtype)], [np.zeros(0, bool)], list[Extent]()
    segments, count = [np.zeros((2, 0), np.int64)], 0
    for capture in captures:
        extent = Extent()
        for frames, found in ends_of(capture):
            found["number"] = count + np.arange(len(found))
            extent, count = extent.after(frames), count + len(found)
            begun = np.searchsorted(starts, found["time_us"], "right")
            is_far = begun == np.searchsorted(ends, found["time_us"], "left")
            likeness = joint(found["way"], found["src_mac"], found["is_first_hop"] + 2 * begun)
            keep = ~(is_far & pd.Index(likeness + is_far).duplicated())
            kept.append(found[keep])
            ordinary.append(is_far[keep])
            if has_replay:
                segments.append(np.stack([_bits(found), found["time_us"]])[:, found["is_tcp"]])
        extents.append(extent)
    found, is_ordinary = np.concatenate(kept), np.concatenate(ordinary)
    if (np.diff(found["time_us"]) < 0).any():
        order = np.argsort(found["time_us"], kind="stable")
        found, is_ordinary = found[order], is_ordinary[order]
    first_us = earliest(_bits(found), *np.concatenate(segments, axis=1))
    return Survey(found, is_ordinary, first_us < found["time_us"] - MARGIN_US, extents)


def joint(first: Any, *others: Any) -> Any:
    """One hash of several columns."""
    for other in others:
        first = (first ^ first >> 29) * _ODD + other
    return first


def among(keys: Any, others: Any) -> Flags:
    """Which of `keys` are in `others`."""
    return np.asarray(pd.Index(keys, copy=False).isin(others))


def earliest(keys: Any, others: Any, times: Any) -> Any:
    """For each of `keys`, the least of the `times` of the equal `others`; infinity if none is."""
    codes, distinct = pd.factorize(others)
    least = np.full(len(distinct) + 1, np.inf)
    np.minimum.at(least, codes, times.astype(np.float64))
    return least[pd.Index(distinct).get_indexer(keys)]


def _bits(frames: Any) -> Any:
    return joint(frames["content"], frames["ip_id"], frames["src_mac"])


def _packets(capture: Input) -> Iterator[Chunk]:
    """The capture is left unread. Each chunk is good until the next."""
    if capture.size is None:
        raise UserError(f"{capture.name} can be read only once; save it as a file to label it")
    container, buffer = Container(capture.name), memoryview(bytearray(_READ_BYTES))
    with closing(copy(capture)) as source:
        count = -1
        while count:
            count = source.read(buffer)
            for data, frames in (
                container.feed(buffer[:count]) if count else container.last_frames()
            ):
                is_packet = frames["link_type"] != HEARTBEAT
                yield Chunk(data, frames if is_packet.all() else frames[is_packet])
    container.end()
