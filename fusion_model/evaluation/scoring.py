"""Score alerts against what really happened in a run."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from ipaddress import ip_address
from statistics import fmean, median
from typing import Any, Final

from pydantic import BaseModel, computed_field

from capture.truth.words import ANOMALY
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
    why_missed: str | None = None
    site: str = ""
    called: list[str] = []
    """The labels of the incidents that caught it, those raised in its time first."""


class Score(BaseModel):
    """A detector's record over one or more runs. Benign time is time outside every attack."""

    attacks: list[AttackScore] = []
    false_alerts: int = 0
    benign_s: float = 0
    benign_alarm_s: float = 0
    alerts_outside: int = 0
    """Incidents raised before or after the run, which count for nothing."""
    warnings: list[str] = []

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

    @computed_field  # type: ignore[prop-decorator]
    @property
    def catch_rate(self) -> float | None:
        """The share of successful attacks caught, as the mean over each site's labels."""
        return _mean_over_labels((each, each.caught) for each in self.attacks if each.succeeded)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def right_label_rate(self) -> float | None:
        """The share of caught attacks whose first incident had their label, as the same mean."""
        caught = (each for each in self.attacks if each.caught)
        return _mean_over_labels((each, each.called[:1] == [each.label]) for each in caught)

    @property
    def missed(self) -> list[AttackScore]:
        """The attacks that succeeded unnoticed."""
        return [attack for attack in self.attacks if attack.succeeded and not attack.caught]

    def __add__(self, other: "Score") -> "Score":
        fields = Score.model_fields
        return Score(**{name: getattr(self, name) + getattr(other, name) for name in fields})


def _mean_over_labels(outcomes: Iterable[tuple[AttackScore, bool]]) -> float | None:
    """So that neither a large site nor a common label decides it."""
    groups = defaultdict(list)
    for attack, outcome in outcomes:
        groups[attack.site, attack.label].append(outcome)
    return fmean(map(fmean, groups.values())) if groups else None


@dataclass
class Incident:
    """Alerts that belong together."""

    raised: float
    closes: float
    label: str
    addresses: frozenset[str]
    """Those named when it was raised."""
    later: set[str]
    """All that it ever named."""
    is_closed: bool = False


def score_alerts(
    alerts: Iterable[Alert],
    attacks: Sequence[Mapping[str, Any]],
    *,
    start: float,
    duration_s: float,
    any_label: bool = False,
) -> Score:
    """Match incidents to a manifest's `attacks`, by label, device and time of raising.

    `any_label` waives the label, for tools that do not give ours. `anomaly` fits any attack.
    """
    everything = gathered(alerts)
    incidents = [
        each for each in everything if start <= each.raised <= start + duration_s + GRACE_S
    ]
    scores, true, naming = [], set(), []
    for attack in attacks:
        devices = _devices(attack)
        near = [
            number
            for number, incident in enumerate(incidents)
            if incident.addresses & devices
            and attack["start"] <= incident.raised <= attack["end"] + GRACE_S
        ]
        matching = [
            n for n in near if any_label or incidents[n].label in (attack["label"], ANOMALY)
        ]
        naming.append([] if matching else near)
        true.update(matching)
        delay = round(incidents[matching[0]].raised - attack["start"], 3) if matching else None
        facts = {name: attack[name] for name in ("id", "kind", "label", "succeeded")}
        called = list(dict.fromkeys(incidents[n].label for n in matching))
        scores.append(AttackScore(**facts, caught=bool(matching), delay_s=delay, called=called))
    for score, attack, near in zip(scores, attacks, naming, strict=True):
        score.mistaken_for = next((incidents[n].label for n in near if n not in true), None)
        if not score.caught:
            score.why_missed = _why_missed(
                attack, everything, [incidents[n] for n in near], any_label
            )
    run = (start, start + duration_s)
    attacked = [(attack["start"], attack["end"] + GRACE_S) for attack in attacks]
    alarmed = [(incident.raised, incident.closes) for incident in incidents]
    return Score(
        attacks=scores,
        false_alerts=len(incidents) - len(true),
        benign_s=round(duration_s - covered(attacked, run), 3),
        benign_alarm_s=round(covered(attacked + alarmed, run) - covered(attacked, run), 3),
        alerts_outside=len(everything) - len(incidents),
    )


def score_run(
    alerts: Iterable[Alert], manifest: Mapping[str, Any], *, any_label: bool = False
) -> Score:
    """Score alerts against the run that `manifest` describes."""
    start, duration_s = manifest["start"], manifest["duration_s"]
    return score_alerts(
        alerts, manifest["attacks"], start=start, duration_s=duration_s, any_label=any_label
    )


def _why_missed(
    attack: Mapping[str, Any], incidents: list[Incident], near: list[Incident], any_label: bool
) -> str:
    """The nearest that any incident came. Those that are `near` have only the wrong label."""
    start, end, devices = attack["start"], attack["end"], _devices(attack)
    alike = [each for each in incidents if any_label or each.label in (attack["label"], ANOMALY)]
    own = [each for each in alike if each.later & devices]
    if earlier := [each for each in own if each.raised < start <= each.closes]:
        age_s = start - earlier[-1].raised
        return f"an incident about its devices was already open, raised {age_s:.0f} s before it"
    if near:
        return f"it was called {near[0].label or 'nothing'}, and not {attack['label']}"
    if any(start <= each.raised <= end + GRACE_S for each in alike):
        return f"the {attack['label']} alert of that time named none of its devices when raised"
    if late := [each for each in own if end < each.raised <= end + QUIET_S]:
        late_s = late[0].raised - end
        return f"its alert came {late_s:.0f} s after its end, and {GRACE_S} s are allowed"
    if attack.get("frames") == {}:
        return "it sent nothing that the sensor saw"
    return "no alert named its devices in its time"


def _devices(attack: Mapping[str, Any]) -> frozenset[str]:
    return canonical(each.get(key) for each in attack["devices"] for key in ("ip", "mac"))


def gathered(alerts: Iterable[Alert]) -> list[Incident]:
    """In order of raising. Alerts with no incident number are grouped by label and addresses.

    Numbers start again in each file, so among files joined together a number is not enough.
    """
    incidents: list[Incident] = []
    recent: dict[object, list[Incident]] = defaultdict(list)
    for alert in sorted(alerts, key=lambda alert: alert.time):
        addresses, numbered = canonical(alert.addresses), alert.incident is not None
        alike = recent[alert.incident if numbered else (alert.label, addresses)]
        if alert.status == "new":
            alike[:] = [each for each in alike if alert.time <= each.closes and not each.is_closed]
        same = (
            each
            for each in reversed(alike)
            if each.label == alert.label and (each.later & addresses or not each.later)
        )
        # An update may give its incident other addresses, or another label.
        incident = next(same, alike[-1] if alike and alert.status != "new" else None)
        if incident is None:
            incident = Incident(alert.time, alert.time, alert.label, addresses, set())
            alike.append(incident)
            incidents.append(incident)
        incident.later |= addresses
        incident.is_closed = alert.status == "closed"
        incident.closes = alert.time + (0 if incident.is_closed else QUIET_S)
    return incidents


def canonical(addresses: Iterable[str | None]) -> frozenset[str]:
    """One spelling for each address: Suricata writes IPv6 in full."""
    spelled = set()
    for address in filter(None, addresses):
        try:
            spelled.add(str(ip_address(address)))
        except ValueError:
            spelled.add(address.lower())
    return frozenset(spelled)


def covered(spans: list[Span], within: Span) -> float:
    """The seconds of `within` that lie in any of `spans`."""
    total, reached = 0.0, within[0]
    for start, end in sorted(spans):
        end = min(end, within[1])
        total += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    return total
