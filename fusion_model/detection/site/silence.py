"""Notice when messages that came regularly stop."""

import math
from typing import Final

import numpy as np

from fusion_model.detection.sightings import Sighting
from fusion_model.detection.site.facts import Facts, key_of
from fusion_model.inputs.table import ANOMALY
from fusion_model.models.profile import Profile

_SHORTEST_S: Final = 90
"""Longer than a device takes to restart, and its master to call again."""
_GAPS: Final = 4


class Silence:
    """Each silence is told once, at the time when it has lasted too long."""

    def __init__(self, profile: Profile, start: int) -> None:
        watched = [
            (fact, habit, limit)
            for fact, habit in profile.of("messages")
            if habit.is_regular(profile.seconds)
            and not habit.may_stop
            and profile.seconds - habit.last
            < (limit := max(_SHORTEST_S, _GAPS * habit.longest_gap_s))
        ]
        self._watched = [each[:2] for each in watched]
        self._places = {key_of(fact): place for place, (fact, _) in enumerate(self._watched)}
        self._limits = np.array([limit for *_, limit in watched], float)
        self._due = start + self._limits
        self._first_heard = np.full(len(watched), math.inf)
        self._found: list[tuple[int, int]] = []

    def hear(self, facts: Facts) -> None:
        """Take in the next facts of the kind `messages`."""
        places = np.array([self._places.get(key, -1) for key in facts.keys])[
            facts.codes[facts.order]
        ]
        places, times = places[places >= 0], facts.seconds[facts.order][places >= 0] + 1
        firsts = np.diff(places, prepend=-1) != 0
        np.minimum.at(self._first_heard, places[firsts], times[firsts])
        due = np.where(firsts, self._due[places], np.roll(times, 1) + self._limits[places])
        late = due < times
        self._found += zip(due[late].astype(int).tolist(), places[late].tolist(), strict=True)
        self._due[places] = times + self._limits[places]  # Of each place's times, the last stays.

    def advance(self, clock_s: float) -> list[Sighting]:
        """The silences that began to be too long by `clock_s`, up to which all has been heard."""
        for place in np.flatnonzero(self._due <= clock_s).tolist():
            self._found.append((int(self._due[place]), place))
            self._due[place] = math.inf
        over = sorted(each for each in self._found if each[0] <= clock_s)
        self._found = [each for each in self._found if each[0] > clock_s]
        return [self._sighting(*each) for each in over if self._is_in_sight(*each)]

    def _is_in_sight(self, time: int, place: int) -> bool:
        """What was never heard is missed only where most of the site is heard."""
        heard = self._first_heard <= time
        return bool(heard[place] or heard.mean() > 0.5)

    def _sighting(self, time: int, place: int) -> Sighting:
        fact, habit = self._watched[place]
        words = (
            f"{fact.who} has sent {fact.whom} no {fact.service} message for "
            f"{self._limits[place]:.0f} s, and never paused for over {habit.longest_gap_s} s before"
        )
        return Sighting(time, ANOMALY, 1.0, (), (fact.who, fact.whom), reasons=(words,))
