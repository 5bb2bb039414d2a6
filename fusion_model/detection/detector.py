"""The streaming detector: slices in, incidents out."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from fusion_model.alerts import Alert
from fusion_model.detection.drift import DriftWatch
from fusion_model.detection.explain import reasons
from fusion_model.detection.incidents import Incidents
from fusion_model.detection.planned import Planned
from fusion_model.detection.site.customs import Customs
from fusion_model.detection.site.first_minutes import LEARNING_S, FirstMinutes
from fusion_model.detection.site.watch import Watch
from fusion_model.inputs.feed import Feed, Slices, Step
from fusion_model.inputs.slices import slice_seconds
from fusion_model.models.model import Model
from fusion_model.progress import Say, silently
from powergrid.wiring import Wiring
from powergrid.work import Work


class SliceDetector(Protocol):
    """What `gridrange.run` needs of a detector."""

    def feed(self, batch: Slices | None, clock_s: float) -> list[Alert]:
        """Take unlabelled slices. All that end by `clock_s`, in epoch seconds, have now come."""

    def finish(self) -> list[Alert]:
        """The input has ended."""


class Detector:
    """Judges one-second slices by a trained model and by the site's profile, and makes incidents.

    A model that has no profile gets one from the first minutes, and `on_note` is told so.
    `on_drift` is told when the traffic is mostly unlike any that the model knows as normal.
    """

    def __init__(
        self,
        model: Model,
        tier: str = "both",
        wiring: Wiring | None = None,
        on_drift: Say = silently,
        *,
        planned: Sequence[Work] | None = None,
        on_note: Say = silently,
    ) -> None:
        self._model, self._profile, self._on_note = model.tier(tier), model.profile, on_note
        self._control_centre = wiring.master if wiring else None
        self._planned = None if planned is None else Planned(planned)
        self._customs = Customs(self._profile)
        self._feed = Feed(self._model, wiring, self._customs.clear)
        self._incidents = Incidents(self._model.card.alert_evidence, self._model.tier_name)
        self._drift = DriftWatch(self._model, on_drift)
        self._first_minutes: FirstMinutes | None = None
        self._watch = self._new_watch()

    def plan(self, work: Sequence[Work]) -> None:
        """Take the list of planned work, where its times were not known at first."""
        self._planned = Planned(work)
        self._watch = self._new_watch()

    def feed(self, batch: Slices | None, clock_s: float) -> list[Alert]:
        """Take slices in time order. All that end by `clock_s`, in epoch seconds, have now come."""
        if self._profile is not None:
            return self._take(batch, clock_s)
        seconds = np.empty(0, int) if batch is None else slice_seconds(batch)
        if self._first_minutes is None and len(seconds):
            self._first_minutes = FirstMinutes(int(seconds[0]))
            self._on_note(
                f"the model has no profile of this site, so it learns one from the first "
                f"{LEARNING_S // 60} minutes; `gridrange adapt` makes a better one"
            )
        learning = self._first_minutes
        if learning is None or (clock_s < learning.ends and not (seconds >= learning.ends).any()):
            return self._take(batch, clock_s)
        count = int(np.append(seconds >= learning.ends, True).argmax())
        alerts = self._take(None if batch is None else batch[:count], learning.ends)
        self._profile, self._first_minutes = learning.profile(), None
        self._customs.adopt(self._profile)
        self._watch = self._new_watch()
        return alerts + self._take(None if batch is None else batch[count:], clock_s)

    def finish(self) -> list[Alert]:
        """Judge what is left, and close every incident when it would have fallen quiet."""
        alerts = self._take(None, math.inf)
        self._drift.review()
        return alerts

    def _new_watch(self) -> Watch:
        return Watch(self._profile, self._planned, self._control_centre, self._customs.masters)

    def _take(self, batch: Slices | None, clock_s: float) -> list[Alert]:
        alerts = []
        for step in self._feed.add(batch, clock_s):
            if step is None:
                alerts += self._advance(math.inf)
                self._watch = self._new_watch()
            else:
                alerts += self._judge(step)
        return alerts + self._advance(clock_s)

    def _advance(self, clock_s: float) -> list[Alert]:
        return self._raised(self._incidents.advance(clock_s, self._watch.advance(clock_s)))

    def _judge(self, step: Step) -> list[Alert]:
        table = step.table
        verdicts = self._model.judge(table)
        verdicts = replace(verdicts, flagged=verdicts.flagged & table.scored)
        verdicts = self._watch.excuse(table, verdicts)
        if self._planned:
            verdicts = self._planned.excuse(table.rows, verdicts)
        self._drift.observe(table)
        if self._first_minutes:
            self._first_minutes.add(step.slices)

        def explain(row: int) -> tuple[str, ...]:
            return reasons(self._model, table, row, int(verdicts.predicted[row]))

        departures = self._watch.observe(step.slices)
        return self._raised(self._incidents.observe(table.rows, verdicts, explain, departures))

    def _raised(self, alerts: list[Alert]) -> list[Alert]:
        if self._first_minutes:
            self._first_minutes.leave_out(alerts)
        return alerts
