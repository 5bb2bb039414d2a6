"""Gather sightings into incidents, by suspect and by deed, so that a flood is one alert.

Each second, an incident gains the weight of its surest slice, -ln(1 - p). It is raised once the
last ten seconds add up to the model's `alert_evidence`: at once if sure, and later if in doubt.
A sighting from the site's profile has been weighed already, and raises it at once.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from heapq import merge
from itertools import count, groupby
from typing import Final

import pyarrow as pa

from fusion_model.alerts import Alert, Flow, Status
from fusion_model.detection.sightings import Sighting, ip_rows, sightings_of
from fusion_model.evaluation.scoring import QUIET_S
from fusion_model.inputs.slices import slice_seconds
from fusion_model.inputs.table import ANOMALY
from fusion_model.models.model import Verdicts

EVIDENCE_S: Final = 10
PROFILE_TIER: Final = "profile"
_MOST_WEIGHT: Final = 14.0
"""A probability is known no closer to 1 than about a millionth."""
_UPDATE_S: Final = 10
_PAUSE_S, _LONG_PAUSE_S = 5, 20
_MOST_ADDRESSES: Final = 64
_MOST_OPEN: Final = 1024
_CROWD: Final = 8
"""With this many incidents about one victim at once, further suspects join the latest."""
_MOST_REASONS: Final = 3
_COMMANDING: Final = ("injection", "replay", "dos")
"""The attacks that a command can be a part of."""


@dataclass(eq=False)
class _Incident:
    label: str
    serial: int
    first_gap_s: int
    """The pause since the same suspect's last incident, which may be this one's rhythm."""
    suspects: dict[str, None] = field(default_factory=dict)
    harmed: dict[str, None] = field(default_factory=dict)
    services: set[tuple[int | None, int | None]] = field(default_factory=set)
    weights: deque[tuple[int, float]] = field(default_factory=lambda: deque(maxlen=EVIDENCE_S))
    last_seen: int = 0
    longest_gap_s: int = 0
    slices: int = 0
    confidence: float = 0.0
    number: int | None = None
    told: int = 0
    only_echoes: bool = True
    tier: str = ""
    reasons: tuple[str, ...] = ()
    flow: Flow = field(default_factory=Flow)

    @property
    def closes(self) -> int:
        return self.last_seen + (EVIDENCE_S if self.number is None else QUIET_S)

    @property
    def evidence(self) -> float:
        return sum(weight for time, weight in self.weights if time > self.last_seen - EVIDENCE_S)

    def goes_on_in(self, sighting: Sighting) -> bool:
        """Whether a sighting of its suspect is the same deed: after a pause, it must be alike."""
        pause_s = sighting.time - self.last_seen
        rhythm_s = 2 * max(self.longest_gap_s, self.first_gap_s)
        if self.number is None or pause_s <= max(_PAUSE_S, rhythm_s):
            return True
        is_alike = _service(sighting) in self.services and _shares(self.harmed, sighting.harmed)
        return is_alike and pause_s <= _LONG_PAUSE_S


class Incidents:
    """The open incidents of one capture. Times are the ends of slices."""

    def __init__(self, alert_evidence: float, tier: str, *, has_wire: bool = False) -> None:
        self._alert_evidence, self._tier = alert_evidence, tier
        self._open: dict[int, _Incident] = {}
        self._naming: dict[str, dict[int, _Incident]] = {}
        """The open incidents that name an address."""
        self._serials, self._numbers = count(), count(1)
        self._wire_from = -math.inf if has_wire else math.inf
        """When the capture first showed an IP flow."""

    def observe(
        self,
        rows: pa.Table,
        verdicts: Verdicts,
        explain: Callable[[int], tuple[str, ...]] = lambda _: (),
        departures: Sequence[Sighting] = (),
    ) -> list[Alert]:
        """Take in judged rows. `explain` gives the reasons for the verdict on a row."""
        if self._wire_from == math.inf and (is_ip := ip_rows(rows)).any():
            self._wire_from = int(slice_seconds(rows)[is_ip.argmax()]) + 1
        return self._take(merge(sightings_of(rows, verdicts), departures, key=_turn), explain)

    def advance(self, clock_s: float, departures: Sequence[Sighting] = ()) -> list[Alert]:
        """Take in departures, and close what has been quiet for long enough by `clock_s`."""
        return self._take(departures, lambda _: ()) + self._close(clock_s)

    def _take(
        self, sightings: Iterable[Sighting], explain: Callable[[int], tuple[str, ...]]
    ) -> list[Alert]:
        alerts = []
        for (time, is_profiles), group in groupby(sightings, key=_turn):
            alerts += self._close(time - 1)
            seen: dict[_Incident, list[Sighting]] = {}
            for sighting in group:
                seen.setdefault(self._join(sighting), []).append(sighting)
            for incident, own in seen.items():
                if is_profiles:
                    reasons = dict.fromkeys((*own[0].reasons, *incident.reasons))
                    incident.reasons = tuple(reasons)[:_MOST_REASONS]
                else:
                    _weigh(incident, time, max(map(_weight, own)))
                if incident.number is None and (is_profiles or self._is_news(incident)):
                    incident.number = next(self._numbers)
                    incident.tier = PROFILE_TIER if is_profiles else self._tier
                    # A flood also shows on the air, but its IP flow tells an operator more.
                    shown = next((each for each in own if each.flow.protocol), own[0])
                    incident.flow = shown.flow
                    if shown.row is not None:
                        incident.reasons = explain(shown.row)
                    alerts.append(self._tell(incident, "new", time))
                elif incident.number is not None and time >= incident.told + _UPDATE_S:
                    alerts.append(self._tell(incident, "update", time))
        return alerts

    def _close(self, clock_s: float) -> list[Alert]:
        over = [each for each in self._open.values() if each.closes <= clock_s]
        over.sort(key=lambda each: (each.closes, each.serial))
        for incident in over:
            del self._open[incident.serial]
            for address in incident.suspects | incident.harmed:
                del self._naming[address][incident.serial]
                if not self._naming[address]:
                    del self._naming[address]
        return [self._tell(each, "closed", each.closes) for each in over if each.number]

    def _is_news(self, incident: _Incident) -> bool:
        """Whether it has the evidence, and is more than an echo.

        An echo shows only how much traffic there is. Where the wire is seen, that decides.
        Otherwise echoes can raise a flood, one at a time: they name only radios, such as a far
        access point that repeats a broadcast.
        """
        if incident.evidence < self._alert_evidence:
            return False
        if not incident.only_echoes:
            return True
        if self._wire_from <= incident.last_seen or incident.label != "dos":
            return False
        since = incident.last_seen - EVIDENCE_S
        return not any(
            each.number and each.label == "dos" and each.last_seen > since
            for each in self._open.values()
        )

    def _join(self, sighting: Sighting) -> _Incident:
        """Add a sighting to the incident that it belongs to, or to a new one."""
        near = {
            serial: each
            for address in (*sighting.suspects, *sighting.harmed)
            for serial, each in self._naming.get(address, {}).items()
        }
        ranked = sorted(
            near.values(), key=lambda each: (each.number is None, -each.last_seen, each.serial)
        )
        own = [each for each in ranked if _has_suspect(each, sighting) and _fits(each, sighting)]
        incident = next((each for each in own if each.goes_on_in(sighting)), None)
        is_own = incident is not None
        incident = incident or next((each for each in ranked if _is_effect(each, sighting)), None)
        if incident is None:
            incident = self._shared(sighting, ranked)
        is_own |= incident is not None and not incident.suspects
        if incident is None:
            gap_s = sighting.time - own[0].last_seen if own else 0
            incident = _Incident(
                sighting.label, next(self._serials), gap_s, last_seen=sighting.time
            )
            self._open[incident.serial], is_own = incident, True
        self._add(incident, sighting, is_own)
        return incident

    def _shared(self, sighting: Sighting, near: list[_Incident]) -> _Incident | None:
        """The incident for a sighting that is not to have its own, such as of a forged address."""
        is_full = len(self._open) >= _MOST_OPEN
        crowd = [
            each
            for each in near
            if each.label == sighting.label or sighting.row is None
            if _shares(each.harmed, sighting.harmed)
        ]
        if len(crowd) >= _CROWD and not sighting.is_command:
            return crowd[0]
        if sighting.suspects and not is_full:
            return None
        alike = (each for each in reversed(self._open.values()) if each.label == sighting.label)
        return next((each for each in alike if is_full or not each.suspects), None)

    def _add(self, incident: _Incident, sighting: Sighting, is_own: bool) -> None:
        incident.longest_gap_s = max(incident.longest_gap_s, sighting.time - incident.last_seen)
        incident.last_seen = sighting.time
        incident.only_echoes &= sighting.is_echo
        incident.slices += sighting.slices
        incident.confidence = max(incident.confidence, sighting.confidence)
        if len(incident.services) < _MOST_ADDRESSES:
            incident.services.add(_service(sighting))
        for address in (*sighting.suspects, *sighting.harmed):
            is_suspect = address in incident.suspects or (is_own and address in sighting.suspects)
            named = incident.suspects if is_suspect else incident.harmed
            if len(named) < _MOST_ADDRESSES // 2:
                named[address] = None
                self._naming.setdefault(address, {})[incident.serial] = incident

    def _tell(self, incident: _Incident, status: Status, time: int) -> Alert:
        incident.told = time
        return Alert(
            time=time,
            label=incident.label,
            addresses=tuple(incident.suspects | incident.harmed),
            status=status,
            incident=incident.number,
            confidence=round(incident.confidence, 3),
            tier=incident.tier,
            slices=incident.slices,
            reasons=incident.reasons,
            flow=incident.flow,
            suspects=tuple(incident.suspects),
            harmed=tuple(each for each in incident.harmed if each not in incident.suspects),
        )


def _turn(sighting: Sighting) -> tuple[int, bool]:
    """In each second, the model speaks before the profile."""
    return sighting.time, sighting.row is None


def _weight(sighting: Sighting) -> float:
    """One slice is enough only if it shows who is harmed, which the next may well add."""
    most = _MOST_WEIGHT if sighting.harmed else _MOST_WEIGHT / 2
    return -math.log(max(1 - sighting.confidence, math.exp(-most)))


def _weigh(incident: _Incident, time: int, weight: float) -> None:
    if incident.weights and incident.weights[-1][0] == time:
        weight = max(weight, incident.weights.pop()[1])
    incident.weights.append((time, weight))


def _service(sighting: Sighting) -> tuple[int | None, int | None]:
    flow = sighting.flow
    return flow.protocol, min(flow.src_port or 0, flow.dest_port or 0)


def _shares(named: dict[str, None], addresses: Iterable[str]) -> bool:
    return not named.keys().isdisjoint(addresses)


def _has_suspect(incident: _Incident, sighting: Sighting) -> bool:
    """A MAC address alone may be a router's: with another IP address, the victim must be shared."""
    if not _shares(incident.suspects, sighting.suspects):
        return False
    is_same = sighting.suspects[0] in incident.suspects or len(incident.suspects) == 1
    return is_same or _shares(incident.harmed, sighting.harmed[:1])


def _fits(incident: _Incident, sighting: Sighting) -> bool:
    """A departure takes the name that the model is giving to what its suspect does."""
    if incident.label == sighting.label:
        return True
    if sighting.row is not None or incident.only_echoes:
        return False
    if sighting.label == ANOMALY and incident.number:
        return True
    is_named = bool(incident.weights) and sighting.time - incident.last_seen <= _PAUSE_S
    return is_named and (not sighting.is_command or incident.label in _COMMANDING)


def _is_effect(incident: _Incident, sighting: Sighting) -> bool:
    """Whether it is a victim's answer, its usual traffic in distress, its silence, or an echo."""
    if sighting.row is None and not sighting.suspects:
        return incident.number is not None
    is_answer = _shares(incident.suspects, sighting.harmed)
    is_victims = _shares(incident.harmed, sighting.suspects[:1])
    # A flooded host also looks for the forged addresses that it is to answer.
    is_looking = (incident.label, sighting.label) == ("dos", "probe")
    if (
        is_victims
        and not sighting.is_command
        and (is_looking or (is_answer and sighting.row is None))
    ):
        return True
    if incident.label != sighting.label or (sighting.is_command and sighting.label == "injection"):
        return False
    if not sighting.suspects or is_victims:
        return sighting.time - incident.last_seen <= _LONG_PAUSE_S
    is_knock_on = is_answer or sighting.is_usual_pair or sighting.flow.src_ip is None
    return is_knock_on and sighting.time - incident.last_seen <= EVIDENCE_S


def incidents_of(
    rows: pa.Table,
    verdicts: Verdicts,
    alert_evidence: float,
    tier: str = "",
    *,
    has_wire: bool = False,
) -> list[Alert]:
    """The model's alerts on a whole capture that has been judged, without their reasons.

    `has_wire` says that the capture has IP flows, for when `rows` are only its suspect ones.
    """
    incidents = Incidents(alert_evidence, tier, has_wire=has_wire)
    return incidents.observe(rows, verdicts) + incidents.advance(math.inf)


def spans_of(alerts: Iterable[Alert]) -> dict[int | None, tuple[float, float]]:
    """For each incident, the first and last second in which a slice of its evidence can start."""
    spans: dict[int | None, tuple[float, float]] = {}
    for alert in alerts:
        reach_s = QUIET_S + EVIDENCE_S if alert.tier == PROFILE_TIER else EVIDENCE_S
        start = spans.get(alert.incident, (alert.time - reach_s,))[0]
        spans[alert.incident] = (start, alert.time - 1 - QUIET_S * (alert.status == "closed"))
    return spans
