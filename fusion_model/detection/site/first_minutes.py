"""Learn a profile from the start of the capture that is being judged."""

import math
from collections import deque
from typing import Final

import numpy as np

from fusion_model.alerts import Alert
from fusion_model.detection.incidents import EVIDENCE_S
from fusion_model.detection.site.facts import essentials, naming
from fusion_model.detection.site.learning import Learner
from fusion_model.inputs.slices import slice_seconds
from fusion_model.inputs.table import Table
from fusion_model.models.profile import Profile

LEARNING_S: Final = 300


class FirstMinutes:
    """Slices wait until they can raise nothing more. Those of a suspect are left out."""

    def __init__(self, start: int) -> None:
        self.ends = start + LEARNING_S
        self._learner = Learner()
        self._waiting: deque[Table] = deque()
        self._incidents: dict[int | None, tuple[float, float, tuple[str, ...]]] = {}

    def add(self, slices: Table) -> None:
        """Take in the next bare slices, before their alerts."""
        self._learn(until=int(slice_seconds(slices.rows)[0]) - EVIDENCE_S - 1)
        self._waiting.append(essentials(slices))

    def leave_out(self, alerts: list[Alert]) -> None:
        """Take in the latest alerts."""
        for alert in alerts:
            start = self._incidents.get(alert.incident, (alert.time - EVIDENCE_S - 1,))[0]
            end = alert.time if alert.status == "closed" else math.inf
            self._incidents[alert.incident] = (start, end, alert.suspects)

    def profile(self) -> Profile:
        """End the learning."""
        self._learn(until=math.inf)
        return self._learner.profile

    def _learn(self, until: float) -> None:
        while self._waiting and (seconds := slice_seconds(self._waiting[0].rows))[-1] < until:
            slices, kept = self._waiting.popleft(), np.ones(len(seconds), bool)
            for start, end, suspects in self._incidents.values():
                if start <= seconds[-1] and seconds[0] <= end:
                    kept &= (seconds < start) | (seconds > end) | ~naming(slices, suspects)
            self._learner.add(slices, kept)
