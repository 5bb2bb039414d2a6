"""Score a file of alerts against an attacks.csv, over the captures that can be found."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from capture.errors import UserError
from capture.paths import File
from capture.runs import MANIFEST
from capture.sources.files import Input, find_inputs, is_capture
from capture.truth.attacks import Attack, read_attacks
from capture.truth.sites import ATTACKS, Trial, attacks_file, is_named, read_site, trials_of
from capture.truth.times import spelt
from capture.truth.words import FRAME_LABELS
from fusion_model.alerts import Alert, read_eve
from fusion_model.evaluation.scoring import GRACE_S, Score, gathered
from fusion_model.evaluation.site_scoring import AFTERMATH_S, score_listed, span_of
from fusion_model.progress import Say


def score_files(truth: Path, alerts: File | None, captures: Sequence[File], warn: Say) -> Score:
    """`truth` is the list or its folder. With `captures`, only their time is scored."""
    listed = attacks_file(truth) if truth.is_dir() else truth
    if not listed:
        raise UserError(
            f"{truth} is not a finished run or a site: it has no {MANIFEST} or {ATTACKS}"
        )
    if not alerts:
        raise UserError(f"name the file of alerts to score against {listed}")
    attacks, found = read_attacks(listed), read_eve(Path(alerts), warn)
    if own := sorted({each.label for each in attacks} - set(FRAME_LABELS)):
        warn(f"{listed} has labels that are not gridrange's, each counted apart: {', '.join(own)}")
    outside: list[Alert] = []
    if captures:
        trials = trials_of(find_inputs(captures), attacks)
        attacks = list(dict.fromkeys(each for trial in trials for each in trial.attacks))
        outside = [alert for alert in found if not _is_during(alert, trials)]
        found = [alert for alert in found if _is_during(alert, trials)]
        if outside:
            warn(f"{alerts} has alerts from before or after the captures, which do not count")
    else:
        trials = read_site(truth) if truth.is_dir() else trials_of(_beside(truth, attacks), attacks)
        _check_coverage(found, attacks, trials, warn)
    result = score_listed(found, attacks, [span_of(trial) for trial in trials])
    return result.model_copy(update={"alerts_outside": len(gathered(outside))})


def _beside(listed: Path, attacks: list[Attack]) -> list[Input]:
    """The captures that a list names, if all of them are in its folder."""
    naming, found = {each.capture: each for each in attacks}, []
    for name, attack in naming.items():
        folder = (listed.parent / name.replace("\\", "/")).parent
        files = sorted(folder.iterdir()) if name and folder.is_dir() else []
        named = [each for each in files if is_named(Input(str(each), each), attack)]
        if not (captures := [each for file in named for each in _captures_in(file)]):
            return []
        found.append(captures[0])
    return list({each.name: each for each in found}.values())


def _captures_in(file: Path) -> list[Input]:
    with suppress(UserError):
        return [each for each in find_inputs([file]) if is_capture(each)]
    return []


def _is_during(alert: Alert, trials: list[Trial]) -> bool:
    """An incident is closed a quiet minute after the last packet."""
    slack_s = GRACE_S + AFTERMATH_S * (alert.status == "closed")
    return any(start <= alert.time <= end + slack_s for start, end in map(span_of, trials))


def _check_coverage(
    alerts: list[Alert], attacks: list[Attack], trials: list[Trial], warn: Say
) -> None:
    """Say where the alerts and the list may not be about the same traffic."""
    if not trials:
        warn("benign time is not known without the captures; name them with --capture")
    elif not all(_is_during(alert, trials) for alert in alerts):
        warn(
            "some alerts are from outside the listed captures: they count as false, but their "
            "time does not count as benign; name the captures that were read with --capture"
        )
    if not alerts or not attacks:
        return
    first, last = (round(pick(alert.time for alert in alerts) * 1e6) for pick in (min, max))
    if all(each.end_us + GRACE_S * 10**6 < first or last < each.start_us for each in attacks):
        warn(
            f"the alerts are from {spelt(first)} to {spelt(last)}, and no attack is; the first "
            f"starts at {spelt(min(each.start_us for each in attacks))}. Check the time zone"
        )
    elif silent := [
        trial.capture.name
        for trial in trials
        if trial.attacks and not any(_is_during(alert, [trial]) for alert in alerts)
    ]:
        warn(
            f"no alert is from the time of {', '.join(silent)}, whose attacks count as missed; "
            "if the detector read only some captures, name those with --capture"
        )
