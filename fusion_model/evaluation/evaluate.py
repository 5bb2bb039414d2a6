"""Score a model on data: row by row, and for runs and labelled captures attack by attack."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Final

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from capture.errors import UserError
from capture.labels import LABELS
from fusion_model.alerts import Alert
from fusion_model.detection.incidents import incidents_of
from fusion_model.evaluation.metrics import row_scores
from fusion_model.evaluation.result import Evaluation, Subset
from fusion_model.evaluation.scoring import Score, score_run
from fusion_model.evaluation.site_scoring import score_trial
from fusion_model.inputs.schema import RESIDUAL_FEATURES
from fusion_model.inputs.table import ANOMALY, Part, Table, merge, with_columns
from fusion_model.models.model import Model, Verdicts

_NAMES: Final = [*LABELS, ANOMALY]
_SUBSETS: Final = ("source", "kind", "role")


def evaluate_model(
    model: Model,
    parts: Sequence[Part],
    *,
    tier: str = "both",
    wiring: bool = True,
    on_predictions: Callable[[pa.Table], None] = lambda _: None,
) -> Evaluation:
    """Score `model`. Of a dataset's folder, only the test split is read.

    Without `wiring`, the model gets no residuals even from runs that have their wiring.
    `on_predictions` gets one row for each row of the data, in order, in one or more tables.
    """
    model = model.tier(tier)
    parts = [part for part in parts if part.split in (None, "test")]
    if not parts:
        raise UserError("the dataset's test split is empty")
    notes = dict.fromkeys(_overlap_notes(model, parts))
    outcomes, detection = [], None
    for part in _records_together(parts):
        table = part.load()
        table.blank(() if wiring else RESIDUAL_FEATURES, np.ones(len(table), bool))
        notes |= dict.fromkeys(_fit_notes(model, part, table))
        verdicts = model.judge(table)
        outcomes.append(_outcome(table, verdicts).filter(table.scored))
        on_predictions(_predictions(table, verdicts).filter(table.scored))
        if part.manifest is not None or part.trial is not None:
            alerts = incidents_of(table.rows, verdicts, model.card.alert_evidence)
            score = score_part(alerts, part)
            for attack in score.attacks:
                attack.id = f"{part.name}/{attack.id}"
            detection = (detection or Score()) + score
    outcome = pa.concat_tables(outcomes)
    truth, predicted, likeliest, scores = (
        outcome[name].to_numpy() for name in ("truth", "predicted", "likeliest", "score")
    )
    counts = Counter({_NAMES[place]: int(n) for place, n in enumerate(np.bincount(predicted))})
    if (labelled := bool((truth >= 0).any())) and (truth < 0).any():
        raise UserError("some of the data has labels and some has none; evaluate them apart")
    if ANOMALY in model.card.classes or (truth == _NAMES.index(ANOMALY)).any():
        notes["The data or the model knows no attack classes, so scores are binary."] = None
        truth, predicted, likeliest = (
            np.where(each > 0, _NAMES.index(ANOMALY), 0) for each in (truth, predicted, likeliest)
        )
    return Evaluation(
        arch=model.card.settings.arch,
        tier="both" if model.screen else model.tier_name,
        data=[part.name for part in parts],
        rows=len(outcome),
        predicted=+counts,
        scores=row_scores(_NAMES, truth, predicted, likeliest, scores) if labelled else None,
        subsets=_subsets(outcome, predicted > 0, truth == predicted) if labelled else {},
        detection=detection,
        history=model.card.history,
        notes=list(notes),
    )


def score_part(alerts: list[Alert], part: Part) -> Score:
    """Score the alerts of a run or of a labelled capture, each by its own rule."""
    if part.trial is not None:
        return score_trial(alerts, part.trial, part.site)
    return score_run(alerts, part.manifest) if part.manifest else Score()


def _records_together(parts: Sequence[Part]) -> list[Part]:
    """Join neighbouring files of records: a window within a file of one class would leak it."""
    joined = []
    for source, alike in groupby(parts, key=lambda part: part.source):
        if source == "testbed":
            joined += list(alike)
        else:
            files = list(alike)
            table = merge([part.load() for part in files])
            name = files[0].name + (" and others" if files[1:] else "")
            joined.append(Part(name, source, partial(replace, table)))
    return joined


def _outcome(table: Table, verdicts: Verdicts) -> pa.Table:
    places = np.array([_NAMES.index(name) for name in verdicts.classes], np.int8)
    found, inverse = np.unique(table.text("label"), return_inverse=True)
    truth = np.array([_NAMES.index(name) if name else -1 for name in found], np.int8)[inverse]
    return pa.table(
        {
            "truth": truth,
            "predicted": places[verdicts.predicted],
            "likeliest": places[verdicts.probabilities.argmax(axis=1)],
            "score": verdicts.scores,
            **{name: pa.array(table.text(name)) for name in _SUBSETS},
        }
    )


def _predictions(table: Table, verdicts: Verdicts) -> pa.Table:
    classes = np.array(verdicts.classes)
    return pa.table(
        {
            "label": table.text("label"),
            "predicted": classes[verdicts.predicted],
            "likeliest": classes[verdicts.probabilities.argmax(axis=1)],
            "score": verdicts.scores,
        }
    )


def _subsets(
    outcome: pa.Table, flagged: NDArray[np.bool_], right: NDArray[np.bool_]
) -> dict[str, dict[str, Subset]]:
    marked = with_columns(outcome, flagged=flagged, right=right)
    sums = [("flagged", "count"), ("flagged", "mean"), ("right", "mean")]
    subsets = {
        name: {
            each[name]: Subset(
                rows=each["flagged_count"], flagged=each["flagged_mean"], right=each["right_mean"]
            )
            for each in marked.group_by(name).aggregate(sums).sort_by(name).to_pylist()
            if each[name]
        }
        for name in _SUBSETS
    }
    return {name: groups for name, groups in subsets.items() if len(groups) > (name == "source")}


def _overlap_notes(model: Model, parts: Sequence[Part]) -> list[str]:
    seen = {*model.card.training_data, *model.card.validation_data}
    again = [part.name for part in parts if part.name in seen]
    note = f"The model was trained or tuned on data named {', '.join(again[:3])}: if that is "
    return [note + "this data, the scores flatter it."] if again else []


def _fit_notes(model: Model, part: Part, table: Table) -> list[str]:
    """How well the model suits the data. With nothing in common, it is refused."""
    wanted = [name for name in model.card.preprocessing.features if name not in RESIDUAL_FEATURES]
    had = [name for name in wanted if name in (*table.rows.column_names, *table.numbers.names)]
    if not had:
        trained = ", ".join(model.card.training_rows)
        raise UserError(f"{part.name} has none of the features of a model trained on {trained}")
    notes = []
    if part.source not in model.card.training_rows:
        notes.append(f"The model was never trained on {part.source} data.")
    if len(had) < len(wanted):
        notes.append(f"{part.source} data has {len(had)} of the model's {len(wanted)} features.")
    if part.source != "testbed" and model.card.settings.context == "flows":
        notes.append("Public records have no time order: each window holds shuffled rows.")
    if part.source != "testbed" and model.card.settings.arch == "mcdfn":
        notes.append("Public records have no series: only the MCDFN's record channel reads them.")
    return notes
