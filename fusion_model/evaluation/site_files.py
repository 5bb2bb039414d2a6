"""Score a file of alerts against a user's ground truth, over the captures that can be found."""

import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from capture.errors import UserError
from capture.paths import File
from capture.sources.files import Input, find_inputs
from capture.truth.attacks import Attack, is_named
from capture.truth.frames import FrameLabels
from capture.truth.labelling import read_truth
from capture.truth.sites import (
    Trial,
    capture_beside,
    captures_in,
    read_site,
    trial_of_frames,
    trials_of,
)
from capture.truth.times import spelt
from capture.truth.words import FRAME_LABELS
from fusion_model.alerts import Alert
from fusion_model.evaluation.alert_files import read_alerts
from fusion_model.evaluation.scoring import GRACE_S, Score, gathered
from fusion_model.evaluation.site_scoring import AFTERMATH_S, score_listed, span_of
from fusion_model.progress import Say


def score_files(
    truth: Path, alerts: File | None, captures: Sequence[File], zone: str, warn: Say
) -> Score:
    """`truth` is a file of either form, or a site. With `captures`, only their time is scored."""
    if not alerts:
        raise UserError(f"name the file of alerts to score against {truth}")
    attacks, trials = _ground(truth, find_inputs(captures) if captures else [])
    if own := sorted({each.label for each in attacks} - set(FRAME_LABELS)):
        warn(f"{truth} has labels that are not gridrange's, each counted apart: {', '.join(own)}")
    starts_us = [each.start_us for each in attacks] or [each.extent.start_us for each in trials]
    near_s = median(starts_us) / 1e6 if starts_us else time.time()
    found, outside = read_alerts(Path(alerts), near_s, zone, warn), list[Alert]()
    if captures:
        outside = [alert for alert in found if not _is_during(alert, trials)]
        found = [alert for alert in found if _is_during(alert, trials)]
        if outside:
            warn(f"{alerts} has alerts from before or after the captures, which do not count")
    else:
        _check_coverage(found, attacks, trials, warn)
    result = score_listed(found, attacks, [span_of(trial) for trial in trials])
    return result.model_copy(update={"alerts_outside": len(gathered(outside))})


def _ground(path: Path, captures: list[Input]) -> tuple[list[Attack], list[Trial]]:
    """The attacks to be caught, and those of the captures that are known."""
    if path.is_dir():
        chosen = {Path(each.name).resolve() for each in captures}
        trials = read_site(path)
        if strange := chosen - {Path(each.capture.name).resolve() for each in trials}:
            raise UserError(f"{strange.pop()} is not a capture of {path}")
        trials = [one for one in trials if not chosen or Path(one.capture.name).resolve() in chosen]
    elif isinstance(truth := read_truth(path), FrameLabels):
        if captures[1:] or not (capture := captures[0] if captures else capture_beside(path)):
            raise UserError(f"{path} labels the frames of one capture; name it with --capture")
        trials = [trial_of_frames(capture, truth)]
    elif captures:
        trials = trials_of(captures, truth, are_all=False)
    else:
        return truth, trials_of(_beside(path, truth), truth)
    return list(dict.fromkeys(each for trial in trials for each in trial.attacks)), trials


def _beside(listed: Path, attacks: list[Attack]) -> list[Input]:
    """The captures that a list names, if all of them are in its folder."""
    found = {}
    for name in dict.fromkeys(each.capture for each in attacks):
        folder = (listed.parent / name.replace("\\", "/")).parent
        files = sorted(folder.iterdir()) if name and folder.is_dir() else []
        named = (one for file in files if is_named(str(file), name) for one in captures_in(file))
        if not (capture := next(named, None)):
            return []
        found[capture.name] = capture
    return list(found.values())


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
