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
from capture.provenance.origins import Origins, Tag
from capture.provenance.pcapng import Block, read_blocks
from capture.provenance.wpa2 import Keyring

LABELS_SCHEMA = pa.schema(
    {"frame": pa.int64(), "label": pa.string(), "role": pa.string(), "attack_id": pa.string()}
)
_BATCH = 1 << 17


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
    on_wire, on_air = (Origins(read_blocks(provenance.origins)) for _ in range(2))
    wire = EthernetTracer(on_wire, provenance.contacts, provenance.authors)
    air = AirTracer(on_air, provenance.keyring, provenance.rogues, provenance.authors)

    def timed(source: int) -> Iterator[tuple[int, int, Block]]:
        for block in read_blocks(captures[source].source):
            yield block.time_ns + source * LAG_NS, source, block

    for _, source, block in heapq.merge(*map(timed, range(len(captures)))):
        if block.frame is None:
            tag = None
        elif source:
            tag = air.tag(block.time_ns, block.frame)
        else:
            tag = wire.tag(block.time_ns, block.frame)
            air.sighted(block.time_ns, block.frame, tag)
        if block.frame is not None:
            provenance.witness(block.time_ns, block.frame, tag, source > 0)
        yield source, block, tag
