"""Score alerts against a list of attacks, whose times, labels and addresses are less exact than
a run's: any label catches, an update catches, and the minute after an attack is not held against.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Final

import numpy as np

from capture.truth.attacks import Attack
from capture.truth.sites import Trial
from fusion_model.alerts import Alert
from fusion_model.evaluation.scoring import (
    GRACE_S,
    QUIET_S,
    AttackScore,
    Incident,
    Score,
    Span,
    covered,
    gathered,
)

AFTERMATH_S: Final = 60
"""An incident raised this long after an attack's end is not false."""


def score_trial(alerts: Iterable[Alert], trial: Trial, site: str = "") -> Score:
    """Score the alerts of one capture."""
    return score_listed(alerts, trial.attacks, [span_of(trial)], site)


def span_of(trial: Trial) -> Span:
    """A capture's time, in epoch seconds."""
    return trial.extent.start_us / 1e6, trial.extent.end_us / 1e6


def score_listed(
    alerts: Iterable[Alert], attacks: Sequence[Attack], watched: Sequence[Span], site: str = ""
) -> Score:
    """Score alerts against `attacks`. Benign time is counted within the spans `watched`."""
    alerts = sorted(alerts, key=lambda alert: alert.time)
    news = [alert for alert in alerts if alert.status != "closed"]
    times = [alert.time for alert in news]
    attacked = [(each.start_us / 1e6, each.end_us / 1e6 + AFTERMATH_S) for each in attacks]
    incidents = gathered(alerts)
    alarmed = attacked + [(incident.raised, incident.closes) for incident in incidents]
    watched = _joined(watched)
    attacked_s = sum(covered(attacked, span) for span in watched)
    return Score(
        attacks=[_attack_score(attack, news, times, site) for attack in attacks],
        false_alerts=len(false_incidents(incidents, attacks)),
        benign_s=round(sum(end - start for start, end in watched) - attacked_s, 3),
        benign_alarm_s=round(sum(covered(alarmed, span) for span in watched) - attacked_s, 3),
    )


def false_incidents(incidents: Sequence[Incident], attacks: Sequence[Attack]) -> list[Incident]:
    """Those raised outside every attack and the minute after it."""
    raised = [incident.raised for incident in incidents]
    starts = np.sort([each.start_us / 1e6 for each in attacks])
    ends = np.sort([each.end_us / 1e6 + AFTERMATH_S for each in attacks])
    running = np.searchsorted(starts, raised, "right") - np.searchsorted(ends, raised, "left")
    return [incident for incident, count in zip(incidents, running, strict=True) if not count]


def _attack_score(attack: Attack, news: list[Alert], times: list[float], site: str) -> AttackScore:
    @cache
    def names_it(addresses: tuple[str, ...]) -> bool:
        return not (attack.attackers or attack.victims) or any(
            each in attack.attackers or each in attack.victims for each in addresses
        )

    start, end = attack.start_us / 1e6, attack.end_us / 1e6
    first, last = bisect_left(times, start), bisect_right(times, end + GRACE_S)
    catching = [alert for alert in news[first:last] if names_it(alert.addresses)]
    raised_first = sorted(catching, key=lambda alert: alert.status != "new")
    why = None
    if not catching:
        after = news[last : bisect_right(times, end + QUIET_S)]
        if late := next((alert for alert in after if names_it(alert.addresses)), None):
            why = f"its alert came {late.time - end:.0f} s after its end; {GRACE_S} s are allowed"
        elif first < last:
            why = "the alerts of its time named neither its attacker nor its victim"
        else:
            why = "no alert came in its time"
    return AttackScore(
        id=attack.id,
        kind=attack.kind,
        label=attack.label,
        succeeded=True,
        caught=bool(catching),
        delay_s=round(catching[0].time - start, 3) if catching else None,
        why_missed=why,
        site=site,
        called=list(dict.fromkeys(alert.label for alert in raised_first)),
    )


def _joined(spans: Iterable[Span]) -> list[Span]:
    """Captures from two sensors may be of the same time, which then counts once."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            start, end = joined[-1][0], max(end, joined.pop()[1])
        joined.append((start, end))
    return joined
