"""Gather the facts of normal traffic into a profile."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Final

import numpy as np
from numpy.typing import NDArray

from fusion_model.detection.site.facts import Facts, facts_in
from fusion_model.inputs.slices import slice_seconds
from fusion_model.inputs.table import Table
from fusion_model.models.profile import MOST_FACTS, Habit, Profile

_LONGEST_PAUSE_S: Final = 300
"""A longer time with no traffic at all lies between two captures, and is not counted."""


class Learner:
    """Adds to a copy of `profile`, as if the new traffic followed what it was learnt from."""

    def __init__(self, profile: Profile | None = None) -> None:
        old = profile or Profile()
        self.profile = replace(old, habits={fact: replace(h) for fact, h in old.habits.items()})
        self._counts = Counter(fact.kind for fact in old.habits)
        self._latest: int | None = None

    def add(self, table: Table, chosen: NDArray[np.bool_] | None = None) -> None:
        """Learn the next bare slices, or the `chosen` ones. The time of the others passes too."""
        profile, heard = self.profile, np.unique(slice_seconds(table.rows))
        steps = np.diff(heard, prepend=heard[0] - 1 if self._latest is None else self._latest)
        clock = (
            profile.seconds + np.where((steps < 0) | (steps > _LONGEST_PAUSE_S), 1, steps).cumsum()
        )
        self._latest, profile.seconds = int(heard[-1]), int(clock[-1])
        for facts in facts_in(table, chosen):
            self._gather(
                replace(facts, seconds=clock[np.searchsorted(heard, facts.seconds)]), _extend
            )

    def amend(self, table: Table, chosen: NDArray[np.bool_]) -> None:
        """Accept what the `chosen` slices show, as if it had been seen once, at the start."""
        for facts in facts_in(table, chosen):
            self._gather(replace(facts, seconds=np.zeros_like(facts.seconds)), _widen)

    def _gather(self, facts: Facts, merge: Callable[[Habit, Habit], None]) -> None:
        habits = self.profile.habits
        for code, figures in enumerate(
            zip(*(each.tolist() for each in facts.summary()), strict=True)
        ):
            fact, new = facts.fact(code), Habit(*figures)
            if old := habits.get(fact):
                merge(old, new)
            elif self._counts[fact.kind] < MOST_FACTS:
                habits[fact] = new
                self._counts[fact.kind] += 1
            else:
                self.profile.is_full = True


def _extend(old: Habit, new: Habit) -> None:
    old.longest_gap_s = max(old.longest_gap_s, new.longest_gap_s, new.first - old.last)
    old.seconds += new.seconds - (new.first <= old.last)
    old.first, old.last = min(old.first, new.first), max(old.last, new.last)
    _widen(old, new)


def _widen(old: Habit, new: Habit) -> None:
    old.low, old.high = min(old.low, new.low), max(old.high, new.high)
