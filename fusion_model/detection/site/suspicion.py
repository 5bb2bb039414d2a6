"""Add up each host's departures, and tell when they are enough for an incident."""

import math
from dataclasses import dataclass, field
from typing import Final

from fusion_model.alerts import Flow
from fusion_model.detection.sightings import Sighting
from fusion_model.detection.site.departures import SURE, Departure
from fusion_model.inputs.table import ANOMALY

_MEMORY_S: Final = 60
_HOLD_S: Final = 3
"""Time for the model to give a name to anything but a command."""
_MOST_SUSPECTS, _MOST_DEPARTURES, _MOST_ACCEPTED = 1024, 256, 100_000
_REASONS: Final = 3


@dataclass(frozen=True)
class Deed:
    """One departure at one time. Those with the same `key` are the same news."""

    time: int
    key: object
    departure: Departure
    suspect: str
    suspects: tuple[str, ...]
    harmed: tuple[str, ...]
    flow: Flow


@dataclass
class _Case:
    deeds: dict[object, Deed] = field(default_factory=dict)
    latest: int = 0
    due: int | None = None
    is_raised: bool = False

    def by_deed(self) -> list[tuple[float, Deed]]:
        """The evidence of each kind of deed, with its heaviest instance. The most comes first."""
        alike: dict[str, list[Deed]] = {}
        for deed in self.deeds.values():
            alike.setdefault(deed.departure.deed, []).append(deed)
        weighed = []
        for deeds in alike.values():
            top = max(deeds, key=lambda deed: deed.departure.weight)
            spread = 1 + math.log(len(deeds)) * top.departure.spreads
            weighed.append((top.departure.weight * spread, top))
        return sorted(weighed, key=lambda each: -each[0])


class Suspicion:
    """What is too little for an incident within a minute is accepted, and is no news after that.

    What was part of an incident is never accepted, so the same attack is raised again.
    """

    def __init__(self) -> None:
        self._cases: dict[str, _Case] = {}
        self._accepted: set[object] = set()
        self._raised: set[object] = set()

    def accept(self, key: object) -> None:
        """Take something for normal from now on."""
        if len(self._accepted) < _MOST_ACCEPTED and key not in self._raised:
            self._accepted.add(key)

    def has_accepted(self, key: object) -> bool:
        """Whether something is no news any more."""
        return key in self._accepted

    def add(self, time: int, deeds: list[Deed]) -> list[Sighting]:
        """Take in the deeds of one second."""
        found = self.advance(time - 1)
        touched: dict[str, list[Deed]] = {}
        for deed in deeds:
            if deed.key not in self._accepted:
                has_room = deed.suspect in self._cases or len(self._cases) < _MOST_SUSPECTS
                suspect = deed.suspect if has_room else ""
                self._cases.setdefault(suspect, _Case())
                touched.setdefault(suspect, []).append(deed)
        for suspect, own in touched.items():
            case = self._cases[suspect]
            self._forget(case, time)
            commands = [deed for deed in own if deed.departure.deed == "command"]
            for deed in own:
                if deed.key not in self._accepted and (
                    len(case.deeds) < _MOST_DEPARTURES or commands
                ):
                    case.deeds.setdefault(deed.key, deed)
            case.latest = time
            if case.is_raised:
                found.append(self._sighting(_Case({deed.key: deed for deed in own}), time))
            elif sum(evidence for evidence, _ in case.by_deed()) >= SURE:
                case.due = min(case.due or time + _HOLD_S, time + _HOLD_S * (not commands))
        return found + self.advance(time)

    def advance(self, clock_s: float) -> list[Sighting]:
        """Raise what has been held for long enough, and drop what has gone quiet."""
        found = []
        for suspect, case in list(self._cases.items()):
            if case.due is not None and case.due <= clock_s:
                found.append(self._sighting(case, case.due))
                case.due, case.is_raised = None, True
            if case.latest + _MEMORY_S <= clock_s:
                self._forget(case, math.inf)
                del self._cases[suspect]
        return sorted(found, key=lambda each: each.time)

    def _forget(self, case: _Case, time: float) -> None:
        for deed in [each for each in case.deeds.values() if each.time + _MEMORY_S <= time]:
            del case.deeds[deed.key]
            if not case.is_raised and case.due is None and deed.departure.deed != "command":
                self.accept(deed.key)

    def _sighting(self, case: _Case, time: int) -> Sighting:
        if len(self._raised) < _MOST_ACCEPTED:
            self._raised.update(case.deeds)
        weighed = case.by_deed()
        deeds = sorted((deed for _, deed in weighed), key=lambda d: d.departure.deed != "command")
        top, evidence = deeds[0], {deed.departure.deed: each for each, deed in weighed}
        label = next((d.departure.label for d in deeds if d.departure.label != ANOMALY), ANOMALY)
        if label == ANOMALY and evidence.get("search", 0) > SURE:
            label = "probe"
        return Sighting(
            time=time,
            label=label,
            confidence=1 - math.exp(-max(sum(evidence.values()), SURE)),
            suspects=top.suspects,
            harmed=tuple(
                dict.fromkeys(host for deed in case.deeds.values() for host in deed.harmed)
            ),
            flow=top.flow,
            reasons=tuple(deed.departure.words for deed in deeds[:_REASONS]),
            is_command=top.departure.deed == "command",
        )
