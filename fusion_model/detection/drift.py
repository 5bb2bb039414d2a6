"""Notice when traffic is mostly unlike any that a model knows as normal. Nothing is learnt."""

from collections import Counter
from datetime import UTC, datetime
from typing import Final

import numpy as np

from fusion_model.inputs.schema import NUMERIC_GROUPS
from fusion_model.inputs.slices import slice_seconds
from fusion_model.inputs.table import Table
from fusion_model.models.model import Model
from fusion_model.progress import Say

_REVIEW_SAMPLES, _FEWEST_SAMPLES = 600, 20
_UNFAMILIAR_EXCESS: Final = 0.25
_DRIFTING_SHARE: Final = 0.5


class DriftWatch:
    """Samples one slice a second, so that a flood counts for no more than the time it lasts."""

    def __init__(self, model: Model, report: Say) -> None:
        self._model, self._report = model, report
        self._from_the_start = np.isin(model.card.preprocessing.names, NUMERIC_GROUPS["kdd"])
        self._samples, self._second, self._told = 0, 0, False
        self._services: Counter[str] = Counter()

    def observe(self, table: Table) -> None:
        """Take in slices, and review every ten minutes of them."""
        seconds, starts, counts = np.unique(
            slice_seconds(table.rows), return_index=True, return_counts=True
        )
        new = seconds != self._second
        sample = table.take((starts + seconds % counts)[new])
        services = sample.text("service")
        excess = self._model.normal.excess(self._model.card.preprocessing(sample), services)
        # The KDD group counts from a connection's start, which a capture may have missed.
        excess[np.ix_(sample.text("flag") == "OTH", self._from_the_start)] = 0
        unfamiliar = np.abs(excess).sum(axis=1) > _UNFAMILIAR_EXCESS
        for second, service, odd in zip(seconds[new].tolist(), services, unfamiliar, strict=True):
            self._samples, self._second = self._samples + 1, second
            if odd:
                self._services[service] += 1
            if self._samples == _REVIEW_SAMPLES:
                self.review()

    def review(self) -> None:
        """Report drift when it begins, and start a new period."""
        if self._samples >= _FEWEST_SAMPLES:
            share = self._services.total() / self._samples
            if share > _DRIFTING_SHARE and not self._told:
                until = datetime.fromtimestamp(self._second + 1, UTC)
                mostly = ", ".join(service for service, _ in self._services.most_common(3))
                self._report(
                    f"drift: in the {self._samples} s of traffic up to {until:%F %T} UTC, "
                    f"{share:.0%} was unlike any that the model knows as normal (mostly {mostly}); "
                    "if it is normal here, run `gridrange adapt` on a capture of it"
                )
            self._told = share > _DRIFTING_SHARE
        self._samples, self._services = 0, Counter()
