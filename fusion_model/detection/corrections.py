"""An operator's corrections of alerts: slices for the model to learn, and an amended profile."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Final, NamedTuple

import numpy as np
import pyarrow.compute as pc

from capture.errors import UserError
from capture.labels import LABELS
from capture.paths import File
from capture.tables.delimited import read_sheet
from capture.tables.sheet import simplified
from fusion_model.alerts import Alert, read_eve
from fusion_model.detection.incidents import PROFILE_TIER, spans_of
from fusion_model.detection.site.customs import Customs
from fusion_model.detection.site.facts import naming
from fusion_model.detection.site.learning import Learner
from fusion_model.inputs.feed import Feed
from fusion_model.inputs.slices import slice_seconds
from fusion_model.inputs.table import Part, Table, merge, with_columns
from fusion_model.inputs.windows import FLOW_STEPS
from fusion_model.models.model import Model
from fusion_model.models.profile import Profile
from fusion_model.progress import Say
from powergrid.wiring import Wiring

_COLUMNS: Final = ("incident", "label")


def read_corrections(path: Path) -> dict[int, str]:
    """The true label of each reviewed incident, by its number. A blank one is unreviewed."""
    sheet = read_sheet(path, _COLUMNS)
    assert sheet.header
    numbers, labels = ([*map(simplified, sheet.header)].index(name) for name in _COLUMNS)
    sheet = sheet.rows(np.asarray(pc.not_equal(sheet.text(labels), "")))
    if not len(sheet.lines):
        raise UserError(f"{path} gives no incident a label yet")
    corrections: dict[int, str] = {}
    truths = sheet.mapped(labels, {label: label for label in LABELS}, "label").to_pylist()
    for row, number in enumerate(sheet.numbers({"incident": numbers})["incident"].tolist()):
        if not number.is_integer():
            sheet.fail(row, "the incident must be its number, from `gridrange.incident`")
        if corrections.setdefault(int(number), truths[row]) != truths[row]:
            sheet.fail(row, f"incident {number:.0f} already has another label")
    return corrections


class Lessons(NamedTuple):
    """Either is None if the corrections have nothing for it."""

    slices: Part | None
    profile: Profile | None


def lessons_of(
    path: Path, eve: Path, captures: Sequence[File], model: Model, wiring: Wiring | None, warn: Say
) -> Lessons:
    """What lies behind the reviewed incidents. No other traffic gets a label."""
    corrections, alerts = read_corrections(path), read_eve(eve, warn)
    latest = {alert.incident: alert for alert in alerts}
    if unknown := set(corrections) - set(latest):
        raise UserError(f"{path} names incident {min(unknown)}, which is not in {eve}")
    if sum(alert.status == "new" for alert in alerts) > len(latest):
        raise UserError(f"{eve} repeats incident numbers; give the alerts of one `detect` alone")
    by_profile = {number for number in corrections if latest[number].tier == PROFILE_TIER}
    if model.profile is None and by_profile == set(corrections):
        raise UserError(
            f"the reviewed incidents come from a profile that `detect` learnt for itself, and "
            f"{model.folder} has none to amend; run `gridrange adapt` first"
        )
    spans, pieces, found = spans_of(alerts), [], set[int | None]()
    learner = Learner(model.profile) if model.profile else None
    for slices, table in Feed(model, wiring, Customs(model.profile).clear).read(captures, warn):
        seconds = slice_seconds(slices.rows)
        current = [
            n for n in corrections if spans[n][0] <= seconds[-1] and seconds[0] <= spans[n][1]
        ]
        for number in current:
            alert, (start, end) = latest[number], spans[number]
            rows = (start <= seconds) & (seconds <= end) & naming(slices, alert.suspects)
            if alert.harmed:
                rows &= naming(slices, alert.harmed)
            if learner and corrections[number] == "benign":
                learner.amend(slices, rows)
            found |= {number} if number in by_profile and rows.any() else set()
        if taught := [number for number in current if number not in by_profile]:
            reviews = [(latest[number], spans[number], corrections[number]) for number in taught]
            piece, shown = _labelled(table, model, reviews)
            pieces.append(piece)
            found |= shown
    silences = {number for number in by_profile if not latest[number].suspects}
    if missing := [number for number in corrections if number not in found | silences]:
        raise UserError(
            f"the model flags nothing in the captures for incident {missing[0]}; give the "
            "captures, the model and the wiring that raised it"
        )
    if learner:
        for number, label in corrections.items():
            _amend_by_name(learner.profile, latest[number], label)
    part = Part(path.name, "testbed", lambda: merge(pieces)) if pieces else None
    return Lessons(part, learner.profile if learner else None)


def _labelled(
    table: Table, model: Model, reviews: list[tuple[Alert, tuple[float, float], str]]
) -> tuple[Table, set[int | None]]:
    """The slices that the model flagged for these incidents, and which of them had any."""
    seconds, labels = slice_seconds(table.rows), np.full(len(table), "benign", object)
    verdicts = model.tier(reviews[0][0].tier.replace("full", "both")).judge(table)
    called, reviewed = np.array(verdicts.classes)[verdicts.predicted], np.zeros(len(table), bool)
    shown = set()
    for alert, (start, end), label in reviews:
        during = (start <= seconds) & (seconds <= end)
        rows = during & (called == alert.label) & naming(table, alert.addresses)
        labels[rows] = label
        reviewed |= rows & table.scored
        shown |= {alert.incident} if rows.any() else set()
    table = replace(table, rows=with_columns(table.rows, label=labels, context_only=~reviewed))
    windows = np.flatnonzero(reviewed)[:, None] - np.arange(FLOW_STEPS)
    return table.take(np.unique(windows.clip(0))), shown


def _amend_by_name(profile: Profile, alert: Alert, label: str) -> None:
    """Stop expecting what may fall silent, and forget what a real attacker was seen to do."""
    if label == "benign" and alert.suspects:
        return
    for fact, habit in list(profile.habits.items()):
        if fact.whom not in alert.harmed:
            continue
        if label == "benign" and fact.kind == "messages" and fact.who in alert.harmed:
            habit.may_stop = True
        elif fact.who in alert.suspects and not habit.is_regular(profile.seconds):
            del profile.habits[fact]
