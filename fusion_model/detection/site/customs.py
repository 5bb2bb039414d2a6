"""Signs of an attack that are only this site's way: clear them before the model reads them.

The model learnt on grids with one master to a device, one meter to a topic, and no office chatter.
"""

from typing import Final

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from fusion_model.detection.site.facts import facts_in
from fusion_model.inputs.slices import slice_seconds
from fusion_model.inputs.table import Table
from fusion_model.models.profile import Fact, Profile

_COPIES: Final = ("other_connection_payloads", "other_host_payloads", "copied_payload_age_s")
_REPEATS: Final = (*_COPIES, "repeated_frames", "repeated_frame_age_s", "repeated_payloads")
_SECOND_MASTER: Final = ("grid_second_master", "second_master_writes_per_min")
_SHARED_TOPIC: Final = (*_COPIES, "mqtt_borrowed_names", "mqtt_other_words")
_MASTERS_S, _PUBLISHERS_S, _MIDWAY_S = 5, 15, 120
"""For how long after the first grid message a second master or publisher was simply there, and for
how long one whose connection is older than the capture."""
_MOST: Final = 10_000


class Customs:
    """They come from the `profile`. Without one, it is what goes on as the capture begins."""

    def __init__(self, profile: Profile | None) -> None:
        self.masters: set[tuple[str, str]] = set()
        """Pairs that talk regularly, both ways round."""
        self._topics: set[Fact] = set()
        self._start: int | None = None
        self._is_learning = profile is None
        if profile:
            self.adopt(profile)

    def adopt(self, profile: Profile) -> None:
        """Add what is regular in a profile."""
        for fact, habit in profile.habits.items():
            if fact.kind == "messages" and habit.is_regular(profile.seconds):
                self.masters |= {(fact.who, fact.whom), (fact.whom, fact.who)}
            elif (
                fact.kind == "point"
                and fact.detail == "report"
                and habit.is_regular(profile.seconds)
            ):
                self._topics.add(fact)

    def clear(self, slices: Table) -> None:
        """Change the next bare slices in place."""
        number, seconds = slices.numbers.line, slice_seconds(slices.rows)
        _zero(slices, _REPEATS, np.flatnonzero(slices.rows["is_announcement"]))
        if self._start is None and (spoken := number("grid_messages") > 0).any():
            self._start = int(seconds[spoken.argmax()])
        age_s = seconds - (self._start or 0) if self._is_learning else np.full(len(seconds), np.inf)
        midway = np.asarray(pc.equal(slices.rows["flag"], "OTH")) & (age_s < _MIDWAY_S)
        if len(rows := np.flatnonzero(number(_SECOND_MASTER[0]) + number(_SECOND_MASTER[1]))):
            self._clear_masters(slices, rows, (midway | (age_s < _MASTERS_S))[rows])
        if len(rows := np.flatnonzero(number("mqtt_borrowed_names"))):
            self._clear_topics(slices, rows, (midway | (age_s < _PUBLISHERS_S))[rows])

    def _clear_masters(
        self, slices: Table, rows: NDArray[np.intp], early: NDArray[np.bool_]
    ) -> None:
        ends = (slices.rows[end].take(rows).to_pylist() for end in ("src_ip", "dst_ip"))
        known = []
        for client, device, is_early in zip(*ends, early, strict=True):
            if is_early and len(self.masters) < _MOST:
                self.masters |= {(client, device), (device, client)}
            known.append((client, device) in self.masters)
        _zero(slices, _SECOND_MASTER, rows[known])

    def _clear_topics(
        self, slices: Table, rows: NDArray[np.intp], early: NDArray[np.bool_]
    ) -> None:
        known = early.copy()
        for facts in facts_in(slices.take(rows), kinds=["point"]):
            known[facts.rows] = True
            for code, row in zip(facts.codes.tolist(), facts.rows.tolist(), strict=True):
                fact = facts.fact(code)
                if early[row] and len(self._topics) < _MOST:
                    self._topics.add(fact)
                known[row] &= fact in self._topics
        _zero(slices, _SHARED_TOPIC, rows[known])


def _zero(slices: Table, names: tuple[str, ...], rows: NDArray[np.intp]) -> None:
    for name in names if len(rows) else ():
        slices.numbers.line(name)[rows] = 0
