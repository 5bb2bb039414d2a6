"""An operator's corrections of alerts, as labelled slices of the capture that raised them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from capture.errors import UserError
from capture.labels import LABELS
from capture.paths import File
from capture.tables.delimited import read_sheet
from capture.tables.sheet import simplified
from fusion_model.alerts import Alert, read_eve
from fusion_model.detection.incidents import spans_of
from fusion_model.inputs.feed import Feed
from fusion_model.inputs.slices import ADDRESS_COLUMNS, slice_seconds
from fusion_model.inputs.table import Part, merge, with_columns
from fusion_model.inputs.windows import FLOW_STEPS
from fusion_model.models.model import Model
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


def corrections_part(
    path: Path, eve: Path, captures: Sequence[File], model: Model, wiring: Wiring | None, warn: Say
) -> Part:
    """The slices behind the reviewed incidents. No other traffic gets a label."""
    corrections, alerts = read_corrections(path), read_eve(eve, warn)
    latest = {alert.incident: alert for alert in alerts}
    if unknown := set(corrections) - set(latest):
        raise UserError(f"{path} names incident {min(unknown)}, which is not in {eve}")
    if sum(alert.status == "new" for alert in alerts) > len(latest):
        raise UserError(f"{eve} repeats incident numbers; give the alerts of one `detect` alone")
    spans, pieces, found = spans_of(alerts), [], set()
    for table in Feed(model, wiring).read(captures, warn):
        seconds, labels = slice_seconds(table.rows), np.full(len(table), "benign", object)
        current = [
            n for n in corrections if spans[n][0] <= seconds[-1] and seconds[0] <= spans[n][1]
        ]
        if not current:
            continue
        verdicts = model.tier(latest[current[0]].tier.replace("full", "both")).judge(table)
        called, reviewed = (
            np.array(verdicts.classes)[verdicts.predicted],
            np.zeros(len(table), bool),
        )
        for number in current:
            during = (spans[number][0] <= seconds) & (seconds <= spans[number][1])
            rows = during & (called == latest[number].label) & _involve(table.rows, latest[number])
            labels[rows] = corrections[number]
            reviewed |= rows & table.scored
            found |= {number} if rows.any() else set()
        table = replace(table, rows=with_columns(table.rows, label=labels, context_only=~reviewed))
        windows = np.flatnonzero(reviewed)[:, None] - np.arange(FLOW_STEPS)
        pieces.append(table.take(np.unique(windows.clip(0))))
    if missing := set(corrections) - found:
        raise UserError(
            f"the model flags nothing in the captures for incident {min(missing)}; give the "
            "captures, the model and the wiring that raised it"
        )
    return Part(path.name, "testbed", lambda: merge(pieces))


def _involve(rows: pa.Table, alert: Alert) -> np.typing.NDArray[np.bool_]:
    addresses = pa.array(alert.addresses, pa.string())
    return np.asarray(np.any([pc.is_in(rows[end], addresses) for end in ADDRESS_COLUMNS], axis=0))
