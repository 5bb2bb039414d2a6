"""Score alerts against what really happened in a run."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from ipaddress import ip_address
from statistics import median
from typing import Any, Final

from pydantic import BaseModel, computed_field

from fusion_model.alerts import Alert

GRACE_S: Final = 10
"""An alert raised this long after an attack's end still matches it."""
QUIET_S: Final = 60
"""An incident closes after this long without evidence."""
Span = tuple[float, float]


class AttackScore(BaseModel):
    """Whether one attack was caught, and how long after its start."""

    id: str
    kind: str
    label: str
    succeeded: bool
    caught: bool
    delay_s: float | None
    mistaken_for: str | None = None
    """If it was not caught, the label of the first false alert that named its devices meanwhile."""


class Score(BaseModel):
    """A detector's record over one or more runs. Benign time is time outside every attack."""

    attacks: list[AttackScore] = []
    false_alerts: int = 0
    benign_s: float = 0
    benign_alarm_s: float = 0

    @computed_field  # type: ignore[prop-decorator]
    @property
    def false_alerts_per_day(self) -> float | None:
        """False alerts, those during attacks too, for each day of benign time."""
        return self.false_alerts * 86_400 / self.benign_s if self.benign_s else None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def median_delay_s(self) -> float | None:
        """Over the attacks that were caught."""
        delays = [attack.delay_s for attack in self.attacks if attack.delay_s is not None]
        return median(delays) if delays else None

    @property
    def missed(self) -> list[AttackScore]:
        """The attacks that succeeded unnoticed."""
        return [attack for attack in self.attacks if attack.succeeded and not attack.caught]

    def __add__(self, other: "Score") -> "Score":
        fields = Score.model_fields
        return Score(**{name: getattr(self, name) + getattr(other, name) for name in fields})


@dataclass
class _Incident:
    raised: float
    closes: float
    label: str
    addresses: frozenset[str]


def score_alerts(
    alerts: Iterable[Alert],
    attacks: Sequence[Mapping[str, Any]],
    *,
    start: float,
    duration_s: float,
    any_label: bool = False,
) -> Score:
    """Match incidents to a manifest's `attacks`, by label, device and time of raising.

    `any_label` waives the label, for tools that do not give ours.
    """
    incidents = _incidents(alerts)
    scores, true, naming = [], set(), []
    for attack in attacks:
        devices = _canonical(each.get(key) for each in attack["devices"] for key in ("ip", "mac"))
        near = [
            number
            for number, incident in enumerate(incidents)
            if incident.addresses & devices
            and attack["start"] <= incident.raised <= attack["end"] + GRACE_S
        ]
        matching = [n for n in near if any_label or incidents[n].label == attack["label"]]
        naming.append([] if matching else near)
        true.update(matching)
        delay = round(incidents[matching[0]].raised - attack["start"], 3) if matching else None
        facts = {name: attack[name] for name in ("id", "kind", "label", "succeeded")}
        scores.append(AttackScore(**facts, caught=bool(matching), delay_s=delay))
    for score, near in zip(scores, naming, strict=True):
        score.mistaken_for = next((incidents[n].label for n in near if n not in true), None)
    run = (start, start + duration_s)
    attacked = [(attack["start"], attack["end"] + GRACE_S) for attack in attacks]
    alarmed = [(incident.raised, incident.closes) for incident in incidents]
    return Score(
        attacks=scores,
        false_alerts=len(incidents) - len(true),
        benign_s=round(duration_s - _covered(attacked, run), 3),
        benign_alarm_s=round(_covered(attacked + alarmed, run) - _covered(attacked, run), 3),
    )


def score_run(
    alerts: Iterable[Alert], manifest: Mapping[str, Any], *, any_label: bool = False
) -> Score:
    """Score alerts against the run that `manifest` describes."""
    start, duration_s = manifest["start"], manifest["duration_s"]
    return score_alerts(
        alerts, manifest["attacks"], start=start, duration_s=duration_s, any_label=any_label
    )


def _incidents(alerts: Iterable[Alert]) -> list[_Incident]:
    """In order of raising. Alerts with no incident number are grouped by label and addresses."""
    incidents: list[_Incident] = []
    latest: dict[object, _Incident] = {}
    for alert in sorted(alerts, key=lambda alert: alert.time):
        addresses = _canonical(alert.addresses)
        key = (alert.label, addresses) if alert.incident is None else alert.incident
        incident = latest.get(key)
        if incident is None or (alert.incident is None and alert.time > incident.closes):
            incident = latest[key] = _Incident(alert.time, alert.time, alert.label, addresses)
            incidents.append(incident)
        incident.closes = alert.time + (0 if alert.status == "closed" else QUIET_S)
    return incidents


def _canonical(addresses: Iterable[str | None]) -> frozenset[str]:
    """One spelling for each address: Suricata writes IPv6 in full."""
    spelled = set()
    for address in filter(None, addresses):
        try:
            spelled.add(str(ip_address(address)))
        except ValueError:
            spelled.add(address.lower())
    return frozenset(spelled)


def _covered(spans: list[Span], within: Span) -> float:
    total, reached = 0.0, within[0]
    for start, end in sorted(spans):
        end = min(end, within[1])
        total += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    return total
