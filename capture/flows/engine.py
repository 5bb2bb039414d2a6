"""The flow engine: bytes of one or more captures in, batches of finished rows out."""

import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from heapq import heappop, heapreplace
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from capture.columns import COLUMN_SETS, ColumnSet
from capture.compiled.frames import Frame
from capture.compiled.packet import Skip
from capture.compiled.records import SECOND
from capture.compiled.state import Flow, State
from capture.compiled.tracker import END, track
from capture.errors import UserError
from capture.flows import BATCH_ROWS, MAX_FLOWS, TIMEOUT_S
from capture.flows.batches import BatchMaker
from capture.flows.lines import csv_lines
from capture.flows.readings import Lists, ReadingMaker
from capture.sources.container import Chunk, Container
from capture.sources.merge import Merger, Place

MOST_MAX_FLOWS = 16_000_000
MAX_HELD_BYTES = 512 << 20
SHORTEST_SLICE_S, LONGEST_SLICE_S = 1e-6, 86400
SHORTEST_TIMEOUT_S, LONGEST_TIMEOUT_S = 1e-3, 86400
_WORTH_MERGING_BYTES = 2 << 20


@dataclass(frozen=True)
class Summary:
    """What became of the input. The packets in the rows and the skipped ones make `packets`.

    An 802.11 aggregate counts as the packets that it holds.
    """

    packets: int
    flows: int
    skipped: dict[str, int]
    out_of_order: int
    evicted: int
    warnings: list[str]


class FlowEngine:
    """Merges captures by time and makes their rows, which never depend on how bytes arrive.

    `sources` are the captures' names, for messages. `labels`, if given, has for each source a
    table of its frames' labels, the path of one, or None. `timeout_s` is the silence that ends a
    flow, and without slices also the longest that a row lasts. With `readings`, each slice lists
    its readings and messages. With `columns="readings"`, the rows are readings, and not flows.
    """

    def __init__(
        self,
        sources: Sequence[str],
        *,
        columns: ColumnSet | Literal["readings"] = "all",
        slice_s: float | None = None,
        timeout_s: float = TIMEOUT_S,
        readings: bool = False,
        labels: Sequence[Any] | None = None,
        max_flows: int = MAX_FLOWS,
        batch_rows: int = BATCH_ROWS,
    ) -> None:
        _check_options(columns, slice_s, timeout_s, max_flows)
        if readings and not (slice_s and columns == "all"):
            raise UserError("only slices with `all` columns can list their readings")
        self._sources = list(sources)
        self._truth = None
        if labels is not None:
            from capture.flows.truth import Truth  # It loads Arrow's compute layer, which is slow.

            self._truth = Truth(self._sources, list(labels))

        self._states: Any = np.zeros(1, State.dtype)
        self._state = state = self._states[0]
        state["slice"], state["seed"] = round((slice_s or 0) * SECOND), secrets.randbits(63)
        state["timeout"] = round(timeout_s * SECOND)
        state["with_rows"], state["with_kdd"] = columns != "readings", columns in ("all", "kdd")
        state["with_signals"] = columns in ("all", "readings")
        state["whole_frames"] = columns == "cicflowmeter"
        self._listed = listed = state["reader"]["readings"]
        listed["is_wanted"], listed["wants_mentions"] = readings or columns == "readings", readings
        self._maker: BatchMaker | ReadingMaker = (
            ReadingMaker(listed)
            if columns == "readings"
            else BatchMaker(
                columns, slice_s, self._truth, batch_rows, Lists(listed) if readings else None
            )
        )
        self.schema: pa.Schema = self._maker.schema
        self._flows: Any = np.zeros(max_flows + 1, Flow.dtype)
        self._buckets = np.zeros(1 << max_flows.bit_length(), np.int32)

        self._containers: dict[int, Container] = {}
        self._ended: set[int] = set()
        self._places: list[Place] = [(0, source) for source in range(len(sources))]  # A heap.
        self._merger = Merger()
        self._packets = self._made = self._left_held = self._strays = 0
        self._warnings: list[str] = []
        self.complete_until_ns = 0
        """With slices: every row of a slice that starts before this has been handed out.

        It goes back only where the capture's clock does.
        """

    def feed(self, source: int, chunk: bytes | memoryview) -> list[pa.RecordBatch]:
        """Take the next bytes of a source, and return the rows that are now finished."""
        return [*self.take(source, chunk), *self.flush()]

    def end(self, source: int) -> list[pa.RecordBatch]:
        """Stop waiting for a source, and return the rows that are now finished."""
        return [*self.finish(source), *self.flush()]

    def close(self) -> list[pa.RecordBatch]:
        """End every source, and return all the remaining rows."""
        return [batch for source in range(len(self._sources)) for batch in self.end(source)]

    def take(self, source: int, chunk: bytes | memoryview) -> Iterator[pa.RecordBatch]:
        """Like `feed`, but lazy, and it yields only full batches: `flush` gives the rest."""
        if source in self._ended:
            raise ValueError(f"{self._sources[source]} has already ended")
        if not chunk:
            return
        if source not in self._containers:
            self._containers[source] = Container(self._sources[source])
        yield from self._accept(source, self._containers[source].feed(chunk))

    def finish(self, source: int) -> Iterator[pa.RecordBatch]:
        """Like `end`, in the manner of `take`."""
        if source in self._ended:
            return
        if container := self._containers.get(source):
            yield from self._accept(source, container.last_frames())
            del self._containers[source]
            self._strays += container.strays
            self._packets += container.packets
            if warning := container.end():
                self._warnings.append(warning)
        if self._truth:
            self._truth.check_end(source)
        self._ended.add(source)
        last_one = len(self._ended) == len(self._sources)
        yield from self._release(now=last_one)
        if last_one:
            last = np.zeros(1, Frame.dtype)
            last["link_type"] = END
            last["time"] = self._state["slice_start"] + self._state["slice"]
            yield from self._track(Chunk(np.frombuffer(b"", np.uint8), last))

    def flush(self) -> Iterator[pa.RecordBatch]:
        """The finished rows that have not yet been handed out."""
        yield from self._release(now=bool(self._merger))
        self._collect()
        if self._maker.count:
            yield self._batch()
        self.complete_until_ns = int(self._state["slice_start"])

    def no_rows(self) -> pa.RecordBatch:
        """An empty batch. Call it only after `flush`."""
        return self._maker.make()

    @property
    def awaited(self) -> int | None:
        """The source whose clock is furthest behind, or None when all have ended."""
        while self._places:
            time, source = self._places[0]
            container = self._containers.get(source)
            if source in self._ended:
                heappop(self._places)
            elif container and container.latest_ns > time:
                heapreplace(self._places, (container.latest_ns, source))
            else:
                return source
        return None

    @property
    def summary(self) -> Summary:
        """The counts so far."""
        state, warnings = self._state, list(self._warnings)
        if late := int(state["out_of_order"]):
            warnings.append(f"{late:,} packets are out of time order; no gap was made negative")
        if strays := self._strays + sum(each.strays for each in self._containers.values()):
            warnings.append(
                f"{strays:,} packets are stamped far from their neighbours, and took their time"
            )
        if steps := int(state["steps_back"]):
            warnings.append(
                f"the clock went back {steps:,} times, and the rows' times go back with it;"
                " if the packets are only out of order, `reordercap` sorts them"
            )
        if (evicted := int(state["evicted"])) and state["with_rows"]:
            warnings.append(
                f"the table of {len(self._flows) - 1:,} flows was full, so {evicted:,} were ended"
                " early; no packet was lost, and --max-flows raises the limit"
            )
        if dropped := int(self._listed["dropped"]):
            warnings.append(f"{dropped:,} readings were left out, being too many for one packet")
        packets = self._packets + sum(each.packets for each in self._containers.values())
        skipped = {skip.name.lower(): int(state["skipped"][skip]) for skip in Skip}
        return Summary(
            packets=packets + int(state["subframes"]),
            flows=self._made + int(state["rows"]),
            skipped={reason: count for reason, count in skipped.items() if count},
            out_of_order=late,
            evicted=evicted,
            warnings=warnings,
        )

    def _accept(self, source: int, chunks: Iterator[Chunk]) -> Iterator[pa.RecordBatch]:
        alone = len(self._ended) == len(self._sources) - 1
        for chunk in chunks:
            if self._truth:
                self._truth.mark(source, chunk.frames)
            if alone and not self._merger:
                yield from self._track(chunk)
            else:
                self._merger.hold(source, chunk)
                yield from self._release(now=alone)

    def _release(self, *, now: bool) -> Iterator[pa.RecordBatch]:
        """Track what can be merged. That visits every source, so it waits for a worthwhile lot."""
        if not now and self._merger.held_bytes - self._left_held < _WORTH_MERGING_BYTES:
            return
        awaited = self.awaited
        if chunk := self._merger.release(None if awaited is None else self._places[0]):
            yield from self._track(chunk)
        self._left_held = self._merger.held_bytes
        if awaited is not None and self._left_held > MAX_HELD_BYTES:
            raise UserError(
                f"over {MAX_HELD_BYTES >> 20} MiB of packets are waiting for"
                f" {self._sources[awaited]}, whose clock has stopped"
            )

    def _track(self, chunk: Chunk) -> Iterator[pa.RecordBatch]:
        (data, frames), maker = chunk, self._maker
        while True:
            taken = track(self._states, self._flows, self._buckets, maker.rows, data, frames)
            if taken == len(frames):
                return
            frames = frames[taken:]
            self._collect()
            if maker.is_full:
                yield self._batch()

    def _collect(self) -> None:
        if (count := int(self._state["rows"])) or self._listed["is_due"]:
            self._maker.append(count)
            self._made += count
            self._state["rows"] = 0

    def _batch(self) -> pa.RecordBatch:
        self.complete_until_ns = int(self._state["slice_start"])
        return self._maker.make()


def _check_options(columns: str, slice_s: float | None, timeout_s: float, max_flows: int) -> None:
    if columns not in (*COLUMN_SETS, "readings"):
        raise UserError(f"no column set is called {columns!r}; choose {', '.join(COLUMN_SETS)}")
    if slice_s is not None and (not SHORTEST_SLICE_S <= slice_s <= LONGEST_SLICE_S):
        raise UserError(f"a slice must be from a microsecond to a day long, not {slice_s:g} s")
    if not SHORTEST_TIMEOUT_S <= timeout_s <= LONGEST_TIMEOUT_S:
        raise UserError(f"the timeout must be from a millisecond to a day, not {timeout_s:g} s")
    if not 1 <= max_flows <= MOST_MAX_FLOWS:
        raise UserError(f"the flow table can hold from 1 to {MOST_MAX_FLOWS:,} flows")


def warm_up() -> None:
    """Compile the engine, or load it from the cache, by making the row of one tiny capture."""
    engine = FlowEngine(["warm-up"])
    header = bytes.fromhex("a1b2c3d4 0002 0004") + bytes(12) + (1).to_bytes(4)
    engine.feed(0, header + bytes(8) + 2 * (14).to_bytes(4) + bytes(14))
    csv_lines(engine.close()[0])
