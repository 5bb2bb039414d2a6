"""Turn the sensor's files into a run's labelled captures and label tables."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from capture.provenance.air import LAG_NS, AirTracer
from capture.provenance.authors import Authors
from capture.provenance.ethernet import Contact, EthernetTracer
from capture.provenance.origins import SECOND_NS, Origins, Tag, frame_key, without_radiotap
from capture.provenance.pcapng import Block, read_blocks
from capture.provenance.sightings import Sighting, Sightings
from capture.provenance.wpa2 import Keyring

LABELS_SCHEMA = pa.schema(
    {"frame": pa.int64(), "label": pa.string(), "role": pa.string(), "attack_id": pa.string()}
)
_BATCH = 1 << 17
_VLAN = b"\x81\0"


@dataclass(frozen=True)
class Capture:
    """One of the sensor's files, and where it goes once it is labelled."""

    source: Path
    packets: int
    target: Path
    labels: Path


@dataclass(frozen=True)
class Provenance:
    """What the emulation recorded about its attacks."""

    attacks: Sequence[tuple[str, str]]
    """Each attack's id and label, in the plan's order."""
    origins: Path
    wire: Path
    air: Path | None
    """Captures that have every frame. They may be the sensor's own."""
    routers: dict[bytes, bytes]
    contacts: Sequence[Contact]
    rogues: dict[bytes, int]
    keyring: Keyring
    authors: Authors
    """Is filled in during the labelling."""
    witness: Callable[[int, bytes, Tag | None, bool], None]
    """Is given each frame's time, bytes and tag, and whether it was on the air."""


class _Output:
    def __init__(self, capture: Capture, attacks: Sequence[tuple[str, str]]) -> None:
        self.counts: Counter[Tag] = Counter()
        self._attacks = attacks
        self._file = capture.target.open("wb", buffering=1 << 20)
        self._table = pq.ParquetWriter(capture.labels, LABELS_SCHEMA, compression="zstd")
        self._tags: list[Tag | None] = []
        self._written = 0

    def write(self, block: Block, tag: Tag | None) -> None:
        if tag:
            attack_id, label = self._attacks[tag.attack]
            self._file.write(block.commented(f"label={label} role={tag.role} attack={attack_id}"))
            self.counts[tag] += 1
        else:
            self._file.write(block.raw)
        if block.frame is not None:
            self.add_rows([tag])

    def add_rows(self, tags: list[Tag | None]) -> None:
        self._tags += tags
        if len(self._tags) >= _BATCH:
            self._flush()

    def close(self) -> None:
        self._flush()
        self._table.close()
        self._file.close()

    def _flush(self) -> None:
        tags, self._tags = self._tags, []
        columns = [
            np.arange(1, len(tags) + 1) + self._written,
            [self._attacks[tag.attack][1] if tag else "benign" for tag in tags],
            [tag.role if tag else "normal" for tag in tags],
            [self._attacks[tag.attack][0] if tag else None for tag in tags],
        ]
        self._table.write_table(pa.table(columns, schema=LABELS_SCHEMA))
        self._written += len(tags)


def label_captures(ethernet: Capture, air: Capture | None, provenance: Provenance) -> Counter[Tag]:
    """Write the labelled captures, which may consume the sensor's, and count each tag's frames."""
    captures = [ethernet, air] if air else [ethernet]
    with ExitStack() as stack:
        outputs = [stack.enter_context(closing(_Output(c, provenance.attacks))) for c in captures]
        if provenance.attacks:
            for source, block, tag in _traced(captures, provenance):
                outputs[source].write(block, tag)
        else:
            for capture, output in zip(captures, outputs, strict=True):
                capture.source.replace(capture.target)
                for done in range(0, capture.packets, _BATCH):
                    output.add_rows([None] * min(_BATCH, capture.packets - done))
    return sum((output.counts for output in outputs), Counter())


def _traced(
    captures: list[Capture], provenance: Provenance
) -> Iterator[tuple[int, Block, Tag | None]]:
    """Each block of the sensor's captures, with its place among them and its tag."""
    on_wire, on_air = Sightings(), Sightings()
    wire_origins, air_origins = (Origins(read_blocks(provenance.origins)) for _ in range(2))
    authors = provenance.authors
    wire = EthernetTracer(wire_origins, provenance.contacts, authors, provenance.routers)
    air = AirTracer(air_origins, wire, on_wire, provenance.keyring, provenance.rogues, authors)
    places = {capture.source: place for place, capture in enumerate(captures)}
    # A file is read only after those in which its frames are looked up.
    lags = {each.source: LAG_NS * place + SECOND_NS for place, each in enumerate(captures)}
    lags |= {provenance.wire: 0} | ({provenance.air: LAG_NS} if provenance.air else {})
    paths = list(lags)

    def timed(number: int) -> Iterator[tuple[int, int, Block]]:
        lag_ns = lags[paths[number]]
        return ((block.time_ns + lag_ns, number, block) for block in read_blocks(paths[number]))

    is_air_copied = len(captures) > 1 and provenance.air not in places
    roles = [(path == provenance.wire, path == provenance.air, places.get(path)) for path in paths]
    for _, number, block in heapq.merge(*map(timed, range(len(paths)))):
        (is_wire, is_air, place), (time_ns, frame, *_) = roles[number], block
        if frame is None:
            tag = None
        elif is_wire:
            tag = wire.tag(time_ns, frame)
            on_wire.add(time_ns, frame_key(frame), tag)
        elif is_air:
            tag = air.tag(time_ns, frame)
            if is_air_copied:
                on_air.add(time_ns, without_radiotap(frame), tag)
        elif place:
            tag = _found(on_air.find(time_ns, without_radiotap(frame), "either"))
        else:
            bare = frame[:12] + frame[16:] if frame[12:14] == _VLAN else frame
            tag = _found(on_wire.find(time_ns, frame_key(bare), "before"))
        if frame is not None and (is_wire or is_air):
            provenance.witness(time_ns, frame, tag, is_air)
        if place is not None:
            yield place, block, tag


def _found(sighting: Sighting | None) -> Tag | None:
    return sighting[1] if sighting else None
