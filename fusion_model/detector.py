"""The streaming detector: slices in, incidents out, whatever the batches they arrive in."""

import math
from typing import Final, Protocol, TypeAlias

import numpy as np
import pyarrow as pa

from capture.errors import UserError
from fusion_model.alerts import Alert
from fusion_model.explain import reasons
from fusion_model.incidents import Incidents
from fusion_model.matrix import Matrix
from fusion_model.model import Model, Verdicts
from fusion_model.series import SeriesRecorder
from fusion_model.slices import bare_slices, slice_seconds, with_series
from fusion_model.table import Table, with_columns
from fusion_model.windows import FLOW_STEPS

Slices: TypeAlias = pa.RecordBatch | pa.Table
_MOST_ROWS: Final = 4096


class SliceDetector(Protocol):
    """What `gridrange.run` needs of a detector."""

    def feed(self, batch: Slices | None, clock_s: float) -> list[Alert]:
        """Take unlabelled slices. All that end by `clock_s`, in epoch seconds, have now come."""

    def finish(self) -> list[Alert]:
        """The input has ended."""


class Detector:
    """Judges one-second slices with a trained model, and gathers its verdicts into incidents."""

    def __init__(self, model: Model, tier: str = "both") -> None:
        self._model = model.tier(tier)
        if "testbed" not in self._model.card.training_rows:
            raise UserError(
                f"{model.folder} was trained on public records alone, which describe whole "
                "connections; to read live slices, a model must be trained on runs too"
            )
        self._incidents = Incidents(self._model.card.alert_evidence, self._model.tier_name)
        self._recorder = SeriesRecorder()
        self._waiting: list[Table] = []
        self._latest_s: int | None = None
        self._earlier: Table | None = None

    def feed(self, batch: Slices | None, clock_s: float) -> list[Alert]:
        """Take slices in time order. All that end by `clock_s`, in epoch seconds, have now come."""
        alerts = []
        if batch is not None and len(batch):
            rows = pa.Table.from_batches([batch]) if isinstance(batch, pa.RecordBatch) else batch
            seconds = slice_seconds(rows)
            steps = np.diff(seconds, prepend=self._latest_s or seconds[0])
            start = 0
            for back in np.flatnonzero(steps < 0).tolist():
                # The clock went back, as in captures joined end to end: a new capture begins.
                self._waiting.append(bare_slices(rows[start:back]))
                alerts += self.finish()
                self._recorder, self._earlier, start = SeriesRecorder(), None, back
            self._waiting.append(bare_slices(rows[start:] if start else rows))
            self._latest_s = int(seconds[-1])
        return alerts + self._release(clock_s) + self._incidents.advance(clock_s)

    def finish(self) -> list[Alert]:
        """Judge what is left, and close every incident when it would have fallen quiet."""
        return self.feed(None, math.inf)

    def _release(self, clock_s: float) -> list[Alert]:
        """Judge the seconds that are whole. One too big for memory goes in pieces of a set size."""
        if not self._waiting:
            return []
        slices, alerts, done = _joined(self._waiting), [], 0
        seconds = slice_seconds(slices.rows)
        while left := len(slices) - done:
            unfinished = seconds[done + _MOST_ROWS] if left > _MOST_ROWS else np.floor(clock_s)
            count = int(np.searchsorted(seconds[done:], unfinished))
            if not count and left <= _MOST_ROWS:
                break
            start, done = done, done + (count or _MOST_ROWS)
            alerts += self._judge(slices.take(np.arange(start, done)))
        self._waiting = [slices.take(np.arange(done, len(slices)))] if left else []
        return alerts

    def _judge(self, slices: Table) -> list[Alert]:
        table = with_series(slices, self._recorder)
        earlier = 0
        if self._model.card.settings.context == "flows":
            table = self._after_earlier_flows(table)
            earlier = len(table) - len(slices)
        judged = self._model.judge(table)
        verdicts = Verdicts(
            judged.classes, judged.probabilities[earlier:], judged.flagged[earlier:]
        )

        def explain(row: int) -> tuple[str, ...]:
            return reasons(self._model, table, earlier + row, int(verdicts.predicted[row]))

        return self._incidents.observe(slices.rows, verdicts, explain)

    def _after_earlier_flows(self, table: Table) -> Table:
        both = _joined([table] if self._earlier is None else [self._earlier, table])
        self._earlier = both.take(np.arange(len(both))[1 - FLOW_STEPS :])
        return Table(with_columns(both.rows, follows=np.arange(len(both)) > 0), both.numbers)


def _joined(tables: list[Table]) -> Table:
    if len(tables) == 1:
        return tables[0]
    rows = pa.concat_tables(table.rows for table in tables)
    return Table(rows, Matrix.merge([table.numbers for table in tables]))
