"""The streaming detector: slices in, incidents out."""

import math
from dataclasses import replace
from typing import Protocol

from fusion_model.alerts import Alert
from fusion_model.detection.drift import DriftWatch
from fusion_model.detection.explain import reasons
from fusion_model.detection.incidents import Incidents
from fusion_model.inputs.feed import Feed, Slices
from fusion_model.inputs.table import Table
from fusion_model.models.model import Model
from fusion_model.progress import Say, silently
from powergrid.wiring import Wiring


class SliceDetector(Protocol):
    """What `gridrange.run` needs of a detector."""

    def feed(self, batch: Slices | None, clock_s: float) -> list[Alert]:
        """Take unlabelled slices. All that end by `clock_s`, in epoch seconds, have now come."""

    def finish(self) -> list[Alert]:
        """The input has ended."""


class Detector:
    """Judges one-second slices with a trained model, and gathers its verdicts into incidents.

    `on_drift` is told when the traffic is mostly unlike any that the model knows as normal.
    """

    def __init__(
        self,
        model: Model,
        tier: str = "both",
        wiring: Wiring | None = None,
        on_drift: Say = silently,
    ) -> None:
        self._model = model.tier(tier)
        self._feed = Feed(self._model, wiring)
        self._incidents = Incidents(self._model.card.alert_evidence, self._model.tier_name)
        self._drift = DriftWatch(self._model, on_drift)

    def feed(self, batch: Slices | None, clock_s: float) -> list[Alert]:
        """Take slices in time order. All that end by `clock_s`, in epoch seconds, have now come."""
        alerts = []
        for table in self._feed.add(batch, clock_s):
            alerts += self._incidents.advance(math.inf) if table is None else self._judge(table)
        return alerts + self._incidents.advance(clock_s)

    def finish(self) -> list[Alert]:
        """Judge what is left, and close every incident when it would have fallen quiet."""
        alerts = self.feed(None, math.inf)
        self._drift.review()
        return alerts

    def _judge(self, table: Table) -> list[Alert]:
        verdicts = self._model.judge(table)
        verdicts = replace(verdicts, flagged=verdicts.flagged & table.scored)
        self._drift.observe(table)

        def explain(row: int) -> tuple[str, ...]:
            return reasons(self._model, table, row, int(verdicts.predicted[row]))

        return self._incidents.observe(table.rows, verdicts, explain)
