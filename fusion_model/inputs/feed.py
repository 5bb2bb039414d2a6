"""Gather slices, whatever the batches they arrive in, into the tables that a model judges."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Final, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from capture.errors import UserError
from capture.flows.stream import FlowStream
from capture.paths import File
from fusion_model.inputs.coverage import unseen
from fusion_model.inputs.matrix import Matrix
from fusion_model.inputs.slices import History, bare_slices, slice_seconds
from fusion_model.inputs.table import Table, with_columns
from fusion_model.inputs.windows import FLOW_STEPS
from fusion_model.models.model import Model
from fusion_model.progress import Say
from powergrid.wiring import Wiring

Slices: TypeAlias = pa.RecordBatch | pa.Table
_MOST_ROWS: Final = 4096


class Step(NamedTuple):
    """Some whole seconds: their bare slices, and those as the model reads them."""

    slices: Table
    table: Table


class Feed:
    """Holds slices until their second is whole, and adds their history.

    A table for a model that reads a window of flows starts with earlier rows, as `context_only`.
    `prepare` may change the numbers of bare slices before anything reads them.
    """

    def __init__(
        self, model: Model, wiring: Wiring | None, prepare: Callable[[Table], None]
    ) -> None:
        if "testbed" not in model.card.training_rows:
            raise UserError(
                f"{model.folder} was trained on public records alone, which describe whole "
                "connections; to read live slices, a model must be trained on runs too"
            )
        self._reads_flows = model.card.settings.context == "flows"
        self._history, self._prepare = History(wiring), prepare
        self._waiting: list[Table] = []
        self._latest_s: int | None = None
        self._earlier: Table | None = None

    def add(self, batch: Slices | None, clock_s: float) -> Iterator[Step | None]:
        """Take slices in time order, and give up those that end by `clock_s`.

        None says that the clock went back, as in captures joined end to end. The history goes on.
        """
        if batch is not None and len(batch):
            rows = pa.Table.from_batches([batch]) if isinstance(batch, pa.RecordBatch) else batch
            seconds = slice_seconds(rows)
            steps = np.diff(seconds, prepend=self._latest_s or seconds[0])
            start = 0
            for back in np.flatnonzero(steps < 0).tolist():
                self._waiting.append(bare_slices(rows[start:back]))
                yield from self._release(math.inf)
                yield None
                self._history.set_back(1 - int(steps[back]))
                start = back
            self._waiting.append(bare_slices(rows[start:] if start else rows))
            self._latest_s = int(seconds[-1])
        yield from self._release(clock_s)

    def read(self, captures: Sequence[File], warn: Say) -> Iterator[Step]:
        """Every step of some capture files, merged by time."""
        stream = FlowStream(captures, slice_s=1.0, readings=True)
        for batch in stream:
            yield from filter(None, self.add(batch, stream.complete_until_ns / 1e9))
        yield from filter(None, self.add(None, math.inf))
        for warning in unseen(stream.summary):
            warn(warning)

    def _release(self, clock_s: float) -> Iterator[Step]:
        """The seconds that are whole. One too big for memory goes in pieces of a set size."""
        if not self._waiting:
            return
        seconds = np.concatenate([slice_seconds(each.rows) for each in self._waiting])
        if len(seconds) <= _MOST_ROWS and not (seconds < np.floor(clock_s)).any():
            return
        slices, done = _joined(self._waiting), 0
        while left := len(slices) - done:
            unfinished = seconds[done + _MOST_ROWS] if left > _MOST_ROWS else np.floor(clock_s)
            count = int(np.searchsorted(seconds[done:], unfinished))
            if not count and left <= _MOST_ROWS:
                break
            start, done = done, done + (count or _MOST_ROWS)
            self._prepare(bare := slices.span(start, done))
            table = self._history.add(bare)
            yield Step(bare, self._after_earlier_flows(table) if self._reads_flows else table)
        self._waiting = [slices.take(np.arange(done, len(slices)))] if left else []

    def _after_earlier_flows(self, table: Table) -> Table:
        both = _joined([table] if self._earlier is None else [self._earlier, table])
        places = np.arange(len(both))
        self._earlier = both.take(places[1 - FLOW_STEPS :])
        earlier = places < len(both) - len(table)
        return Table(
            with_columns(both.rows, follows=places > 0, context_only=earlier), both.numbers
        )


def _joined(tables: list[Table]) -> Table:
    if len(tables) == 1:
        return tables[0]
    rows = pa.concat_tables(table.rows for table in tables)
    return Table(rows, Matrix.merge([table.numbers for table in tables]))
