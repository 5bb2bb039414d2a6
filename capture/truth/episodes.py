"""The attacks that a table of frame labels amounts to, so that alerts can be scored against it."""

from dataclasses import replace
from ipaddress import IPv6Address
from typing import Any, Final

import numpy as np
import pandas as pd

from capture.compiled.ends import Ends
from capture.compiled.packet import GROUP_BIT, NO_MAC
from capture.labels import ROLES
from capture.sources.files import Input
from capture.truth.addresses import Hosts
from capture.truth.attacks import Attack
from capture.truth.frames import FrameLabels
from capture.truth.survey import Extent, ends_of
from capture.truth.words import FRAME_LABELS

_PAUSE_US: Final = 60_000_000
_MOST_HOSTS: Final = 64


def attacks_of_frames(
    capture: Input, frames: FrameLabels
) -> tuple[Extent, list[Attack], FrameLabels]:
    """Frames of one id are one attack. Without ids, those of one label are, up to a minute's pause.

    The labels come back with the attacks' ids.
    """
    extent, kept = Extent(), [np.zeros(0, Ends.dtype)]
    for packets, ends in ends_of(capture):
        first, extent = extent.packets, extent.after(packets)
        own = slice(*np.searchsorted(frames.numbers, [first, extent.packets]))
        kept.append(ends[frames.numbers[own] - first])
    frames.check_count(capture.name, extent.packets)
    found, attacks = np.concatenate(kept), list[Attack]()
    owners = np.zeros(len(found), np.int64)
    keys = pd.DataFrame({"attack": frames.attacks, "label": frames.labels})
    for rows in map(np.asarray, keys.groupby(["attack", "label"], sort=False).indices.values()):
        id_, label = frames.ids[frames.attacks[rows[0]]], FRAME_LABELS[frames.labels[rows[0]]]
        pauses = np.flatnonzero(np.abs(np.diff(found["time_us"][rows])) > _PAUSE_US) + 1
        for part in [rows] if id_ else np.split(rows, pauses):
            owners[part], ends = len(attacks), found[part]
            is_answer = frames.roles[part] == ROLES.index("response")
            sent = ends if is_answer.all() else ends[~is_answer]
            to_one = (sent["dst_mac"] == NO_MAC) | (sent["dst_mac"] & GROUP_BIT == 0)
            attacks.append(
                Attack(
                    place=f"{capture.name}, frame {frames.numbers[part[0]] + 1}",
                    id=id_ or f"a{len(attacks) + 1}",
                    start_us=int(sent["time_us"].min()),
                    end_us=int(sent["time_us"].max()),
                    label=label,
                    kind=label,
                    capture=capture.name,
                    attackers=_hosts(sent, "src"),
                    victims=_hosts(sent[to_one], "dst"),
                )
            )
    ids: list[str | None] = [each.id for each in attacks]
    return extent, attacks, replace(frames, attacks=owners, ids=ids)


def _hosts(ends: Any, end: str) -> Hosts:
    """The busiest of the addresses at one end of some frames."""
    ends = ends[ends[end] != 0]
    _, firsts, counts = np.unique(ends[end], return_index=True, return_counts=True)
    words = []
    for one in ends[firsts[np.argsort(-counts)[:_MOST_HOSTS]]]:
        high, low = (int(one[f"{end}_{half}"]) for half in ("high", "low"))
        if high != -1:
            address = IPv6Address(high % 2**64 << 64 | low % 2**64)
            words.append(str(address.ipv4_mapped or address))
        elif low >= 0:
            words.append(low.to_bytes(6).hex(":"))
    return Hosts.of(" ".join(words))
