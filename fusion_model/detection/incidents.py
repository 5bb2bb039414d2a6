"""Gather flagged slices into incidents, so that a flood is one alert with updates.

Each second, an incident gains the weight of its surest slice, -ln(1 - p). It is raised once the
last ten seconds add up to the model's `alert_evidence`: at once if sure, and later if in doubt.
"""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count, groupby
from typing import Any, Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fusion_model.alerts import Alert, Flow, Status
from fusion_model.evaluation.scoring import QUIET_S
from fusion_model.inputs.slices import ADDRESS_COLUMNS, FLOW_COLUMNS, slice_seconds
from fusion_model.models.model import Verdicts

MOST_WEIGHT: Final = 7.0
"""What one second can add: a probability of 0.999."""
EVIDENCE_S: Final = 10
_UPDATE_S: Final = 10
_MOST_ADDRESSES: Final = 64
_MOST_OPEN: Final = 256
_NOBODY: Final = ("0.0.0.0", "::", "255.255.255.255", "00:00:00:00:00:00", "ff:ff:ff:ff:ff:ff")


@dataclass(eq=False)
class _Incident:
    label: str
    serial: int
    addresses: dict[str, None] = field(default_factory=dict)
    weights: deque[tuple[int, float]] = field(default_factory=lambda: deque(maxlen=EVIDENCE_S))
    slices: int = 0
    confidence: float = 0.0
    number: int | None = None
    told: int = 0
    only_echoes: bool = True
    reasons: tuple[str, ...] = ()
    flow: Flow = field(default_factory=Flow)

    @property
    def last_seen(self) -> int:
        return self.weights[-1][0]

    @property
    def closes(self) -> int:
        return self.last_seen + (EVIDENCE_S if self.number is None else QUIET_S)

    @property
    def evidence(self) -> float:
        return sum(weight for time, weight in self.weights if time > self.last_seen - EVIDENCE_S)


class Incidents:
    """The open incidents of one capture. Times are the ends of slices."""

    def __init__(self, alert_evidence: float, tier: str, *, has_wire: bool = False) -> None:
        self._alert_evidence, self._tier = alert_evidence, tier
        self._open: dict[str, list[_Incident]] = defaultdict(list)
        self._naming: dict[tuple[str, str], set[_Incident]] = {}
        """The open incidents of a label that name an address."""
        self._serials, self._numbers = count(), count(1)
        self._wire_from = -math.inf if has_wire else math.inf
        """When the capture first showed an IP flow."""

    def observe(
        self,
        rows: pa.Table,
        verdicts: Verdicts,
        explain: Callable[[int], tuple[str, ...]] = lambda _: (),
    ) -> list[Alert]:
        """Take in judged rows. `explain` gives the reasons for the verdict on a row."""
        if self._wire_from == math.inf and (is_ip := ip_rows(rows)).any():
            self._wire_from = int(slice_seconds(rows)[is_ip.argmax()]) + 1
        alerts = []
        for time, sightings in groupby(_sightings(rows, verdicts), key=lambda each: each["time"]):
            alerts += self.advance(time - 1)
            seen: dict[_Incident, list[dict[str, Any]]] = defaultdict(list)
            for sighting in sightings:
                seen[self._join(sighting)].append(sighting)
            for incident, own in seen.items():
                confidence = max(each["confidence"] for each in own)
                weight = -math.log(max(1 - confidence, math.exp(-MOST_WEIGHT)))
                if incident.weights and incident.last_seen == time:
                    weight = max(weight, incident.weights.pop()[1])
                incident.weights.append((time, weight))
                incident.confidence = max(incident.confidence, confidence)
                if incident.number is None and self._is_news(incident):
                    incident.number = next(self._numbers)
                    # A flood also shows on the air, but its IP flow tells an operator more.
                    shown = next((each for each in own if each["protocol"] > 0), own[0])
                    incident.flow, incident.reasons = _flow(shown), explain(shown["row"])
                    alerts.append(self._tell(incident, "new", time))
                elif incident.number is not None and time >= incident.told + _UPDATE_S:
                    alerts.append(self._tell(incident, "update", time))
        return alerts

    def advance(self, clock_s: float) -> list[Alert]:
        """Close the incidents that have been quiet for long enough by `clock_s`."""
        over = [each for alike in self._open.values() for each in alike if each.closes <= clock_s]
        over.sort(key=lambda each: (each.closes, each.serial))
        for incident in over:
            self._open[incident.label].remove(incident)
            for key in ((incident.label, address) for address in incident.addresses):
                self._naming[key].remove(incident)
                if not self._naming[key]:
                    del self._naming[key]
        return [self._tell(each, "closed", each.closes) for each in over if each.number]

    def _is_news(self, incident: _Incident) -> bool:
        """Whether it has the evidence, and is more than an echo.

        An echo is the air's encrypted copy of what the wire carries, and shows only how much there
        is. Where the wire is seen, that decides. Otherwise echoes can raise a flood, one at a time:
        they name only radios, such as a far access point that repeats a broadcast.
        """
        if incident.evidence < self._alert_evidence:
            return False
        if incident.only_echoes and (
            self._wire_from <= incident.last_seen or incident.label != "dos"
        ):
            return False
        since = incident.last_seen - EVIDENCE_S
        raised = (each for each in self._open[incident.label] if each.number)
        return not (incident.only_echoes and any(each.last_seen > since for each in raised))

    def _join(self, sighting: dict[str, Any]) -> _Incident:
        """The open incident of this label that shares an address, or a new one."""
        label, addresses = sighting["label"], [sighting[name] for name in ADDRESS_COLUMNS]
        addresses = [each for each in addresses if each and each not in _NOBODY]
        alike = self._open[label]
        sharing = [each for address in addresses for each in self._naming.get((label, address), ())]
        if sharing:
            incident = min(sharing, key=lambda each: (each.number is None, each.serial))
        elif alike and (len(alike) >= _MOST_OPEN or not addresses):
            incident = alike[-1]
        else:
            alike.append(incident := _Incident(label, next(self._serials)))
        incident.only_echoes &= sighting["echo"]
        if len(incident.addresses) < _MOST_ADDRESSES:
            for address in addresses:
                incident.addresses[address] = None
                self._naming.setdefault((label, address), set()).add(incident)
        incident.slices += sighting["slices"]
        return incident

    def _tell(self, incident: _Incident, status: Status, time: int) -> Alert:
        incident.told = time
        return Alert(
            time=time,
            label=incident.label,
            addresses=tuple(incident.addresses),
            status=status,
            incident=incident.number,
            confidence=round(incident.confidence, 3),
            tier=self._tier,
            slices=incident.slices,
            reasons=incident.reasons,
            flow=incident.flow,
        )


def incidents_of(
    rows: pa.Table,
    verdicts: Verdicts,
    alert_evidence: float,
    tier: str = "",
    *,
    has_wire: bool = False,
) -> list[Alert]:
    """The alerts of a whole capture that has been judged, without their reasons.

    `has_wire` says that the capture has IP flows, for when `rows` are only its suspect ones.
    """
    incidents = Incidents(alert_evidence, tier, has_wire=has_wire)
    return incidents.observe(rows, verdicts) + incidents.advance(math.inf)


def ip_rows(rows: pa.Table) -> NDArray[np.bool_]:
    """Which rows are of IP flows."""
    return np.asarray(rows["protocol"]) > 0


def spans_of(alerts: Iterable[Alert]) -> dict[int | None, tuple[float, float]]:
    """For each incident, the first and last second in which a slice of its evidence can start."""
    spans: dict[int | None, tuple[float, float]] = {}
    for alert in alerts:
        start = spans.get(alert.incident, (alert.time - EVIDENCE_S,))[0]
        spans[alert.incident] = (start, alert.time - 1 - QUIET_S * (alert.status == "closed"))
    return spans


def _sightings(rows: pa.Table, verdicts: Verdicts) -> Iterator[dict[str, Any]]:
    """The surest flagged row, with IP and without, for each second, label and pair of devices.

    They come by time, with echoes last, and then surest first.
    """
    flagged = np.flatnonzero(verdicts.flagged)
    if not len(flagged):
        return
    predicted = verdicts.predicted[flagged]
    confidence = verdicts.probabilities[flagged, predicted]
    times = slice_seconds(rows)[flagged] + 1
    echoes = np.asarray(pc.equal(rows["service"].take(flagged), "wifi_data"))
    order = np.lexsort((-confidence, echoes, times))
    found = rows.select(FLOW_COLUMNS).take(flagged[order])
    ends = (pc.coalesce(found[f"{end}_mac"], found[f"{end}_ip"], "") for end in ("src", "dst"))
    devices = [end.combine_chunks().dictionary_encode().indices.to_numpy() for end in ends]
    has_ip = ip_rows(found)
    keys = [times[order], predicted[order], has_ip, echoes[order], *devices]
    # Not Arrow's `group_by`, whose engine takes a tenth of a second to load in the first attack.
    _, firsts, counts = np.unique(np.stack(keys), axis=1, return_index=True, return_counts=True)
    places, counts = np.sort(firsts), counts[np.argsort(firsts)]
    columns = {
        **found.take(places).to_pydict(),
        "time": times[order[places]].tolist(),
        "label": [verdicts.classes[each] for each in predicted[order[places]]],
        "echo": echoes[order[places]].tolist(),
        "slices": counts.tolist(),
        "row": flagged[order[places]].tolist(),
        "confidence": confidence[order[places]].tolist(),
    }
    for values in zip(*columns.values(), strict=True):
        yield dict(zip(columns, values, strict=True))


def _flow(sighting: dict[str, Any]) -> Flow:
    return Flow(
        src_ip=sighting["src_ip"],
        dest_ip=sighting["dst_ip"],
        src_port=sighting["src_port"],
        dest_port=sighting["dst_port"],
        protocol=sighting["protocol"] if sighting["protocol"] > 0 else None,
        src_mac=sighting["src_mac"],
        dest_mac=sighting["dst_mac"],
        community_id=sighting["community_id"],
    )
