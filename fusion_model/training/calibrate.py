"""Choose a fitted model's thresholds, on validation data alone."""

from typing import Final

import numpy as np

from fusion_model.incidents import incidents_of
from fusion_model.model import Model
from fusion_model.scoring import score_run
from fusion_model.table import Part, Table

_NSL_KDD_FALSE_POSITIVES: Final = 0.015
"""NSL-KDD is built to be tested on attacks that training lacks, and those score low. With kinds of
attack left out of KDDTrain+, this is the least budget that keeps 95% of the recall at 3%."""
_EVIDENCE_CHOICES: Final = (3.0, 4.0, 5.0, 6.0, 6.9, 9.0, 12.0, 16.0, 20.0)
_USUAL_EVIDENCE: Final = 9.0
"""Breaks ties. No single second reaches it, so one stray verdict raises nothing."""
_SCREEN_RANGE: Final = (0.002, 0.05)


def row_thresholds(model: Model, validation: Table) -> dict[str, float]:
    """For each source with a budget of false positives, the lowest score that keeps within it."""
    sources, thresholds = validation.text("source"), {}
    benign = (validation.text("label") == "benign") & ~validation.values("context_only", False)
    asked = model.card.settings.false_positives
    for source in np.unique(sources[benign]).tolist():
        budget = asked or (_NSL_KDD_FALSE_POSITIVES if source == "nsl-kdd" else None)
        if budget is not None:
            rows = np.flatnonzero(sources == source)
            scores = model.judge(validation.take(rows)).scores[benign[rows]]
            highest_passed = np.quantile(scores, 1 - budget, method="higher")
            thresholds[source] = float(np.nextafter(highest_passed, np.float32(2)))
    return thresholds


def screen_threshold(full: Model, edge: Model, validation: Table) -> float:
    """The edge score that lets through 99.9% of the attack slices that the full model flags."""
    attacks = (validation.text("source") == "testbed") & (validation.text("label") != "benign")
    table = validation.take(np.flatnonzero(attacks))
    scores = edge.judge(table).scores[full.judge(table).flagged]
    return float(np.clip(np.quantile(scores, 0.001) if len(scores) else 0, *_SCREEN_RANGE))


def alert_evidence(models: list[Model], runs: list[Part]) -> list[float]:
    """For each model, the evidence at which missed attacks and false alerts are fewest in sum."""
    errors = np.zeros((len(models), len(_EVIDENCE_CHOICES)), int)
    for run in runs:
        if run.manifest is None:
            continue
        table = run.load()
        for model, counts in zip(models, errors, strict=True):
            verdicts = model.judge(table)
            for place, evidence in enumerate(_EVIDENCE_CHOICES):
                score = score_run(incidents_of(table.rows, verdicts, evidence), run.manifest)
                counts[place] += score.false_alerts + len(score.missed)
    distance = np.abs(np.array(_EVIDENCE_CHOICES) - _USUAL_EVIDENCE)
    return [_EVIDENCE_CHOICES[np.lexsort((distance, counts))[0]] for counts in errors]
