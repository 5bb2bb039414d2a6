"""Read captures through the flow engine, as a stream of Arrow record batches."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal

import pyarrow as pa

from capture.columns import ColumnSet
from capture.flows import BATCH_ROWS, MAX_FLOWS, TIMEOUT_S
from capture.flows.engine import FlowEngine, Summary
from capture.sources.files import Capture, find_inputs

Progress = Callable[[int, int | None], None]

_LARGEST_READ = 1 << 20
_READ_AHEAD = 64 << 20  # Shared by all inputs, since each may have a read waiting to be merged.


class FlowStream:
    """The rows of some captures, merged by time. It can be iterated once.

    With `live`, rows come as soon as they are finished rather than in full batches, and an empty
    batch says that `complete_until_ns` has moved through silence. `progress` is called with the
    bytes read so far and their total, if known. The other options are `FlowEngine`'s.
    """

    def __init__(
        self,
        captures: Capture | Sequence[Capture],
        *,
        columns: ColumnSet | Literal["readings"] = "all",
        slice_s: float | None = None,
        timeout_s: float = TIMEOUT_S,
        readings: bool = False,
        labels: Sequence[Any] | None = None,
        max_flows: int = MAX_FLOWS,
        batch_rows: int = BATCH_ROWS,
        live: bool = False,
        progress: Progress | None = None,
    ) -> None:
        several = isinstance(captures, Sequence) and not isinstance(captures, str | os.PathLike)
        self._inputs = find_inputs(captures if several else [captures])  # type: ignore[arg-type,list-item]
        self._engine = FlowEngine(
            [each.name for each in self._inputs],
            columns=columns,
            slice_s=slice_s,
            timeout_s=timeout_s,
            readings=readings,
            labels=labels,
            max_flows=max_flows,
            batch_rows=batch_rows,
        )
        self._live, self._progress = live, progress
        self.schema: pa.Schema = self._engine.schema

    @property
    def size(self) -> int | None:
        """The bytes to read, or None if a pipe is among the inputs."""
        sizes = [each.size for each in self._inputs if each.size is not None]
        return sum(sizes) if len(sizes) == len(self._inputs) else None

    @property
    def complete_until_ns(self) -> int:
        """With slices: every row of a slice that starts before this has been yielded."""
        return self._engine.complete_until_ns

    @property
    def summary(self) -> Summary:
        """The counts so far, which are final once the stream is exhausted."""
        summary = self._engine.summary
        warnings = [each.warning for each in self._inputs if each.warning]
        return replace(summary, warnings=warnings + summary.warnings)

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        engine, done, total = self._engine, 0, self.size
        size = max(min(_LARGEST_READ, _READ_AHEAD // len(self._inputs)), 4096)
        buffer = memoryview(bytearray(size))
        try:
            while (source := engine.awaited) is not None:
                current = self._inputs[source]
                done -= current.position
                count = current.read(buffer)
                done += current.position
                yield from engine.take(source, buffer[:count]) if count else engine.finish(source)
                if self._live:
                    yield from self._flush()
                if self._progress:
                    self._progress(done, total)
            yield from engine.flush()
        finally:
            for each in self._inputs:
                each.close()

    def _flush(self) -> Iterator[pa.RecordBatch]:
        told = self.complete_until_ns
        for batch in self._engine.flush():
            told = self.complete_until_ns
            yield batch
        if told != self.complete_until_ns:
            yield self._engine.no_rows()
