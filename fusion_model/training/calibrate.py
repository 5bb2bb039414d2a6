"""Choose a fitted model's thresholds, on validation data alone."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Final

import numpy as np
from sklearn.metrics import f1_score

from fusion_model.detection.incidents import incidents_of
from fusion_model.detection.sightings import ip_rows
from fusion_model.evaluation.evaluate import score_part
from fusion_model.inputs.table import Part, Table
from fusion_model.models.model import Model, Verdicts
from fusion_model.progress import Say

_NSL_KDD_FALSE_POSITIVES: Final = 0.015
"""NSL-KDD is built to be tested on attacks that training lacks, and those score low. With kinds of
attack left out of KDDTrain+, this is the least budget that keeps 95% of the recall at 3%."""
_ROW_CHOICES: Final = (0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95)
_EVIDENCE_CHOICES: Final = (3.0, 4.0, 5.0, 6.0, 6.9, 9.0, 12.0, 16.0, 20.0)
_USUAL_EVIDENCE: Final = 9.0
"""Breaks ties. No single second reaches it, so one stray verdict raises nothing."""
_SCREEN_RANGE: Final = (0.002, 0.05)


def row_thresholds(model: Model, validation: Table) -> dict[str, float]:
    """For each source with a budget of false positives, the lowest score that keeps within it."""
    sources, thresholds = validation.text("source"), {}
    benign = (validation.text("label") == "benign") & validation.scored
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
    if not attacks.any():
        return _SCREEN_RANGE[0]
    table = validation.take(np.flatnonzero(attacks))
    scores = edge.judge(table).scores[full.judge(table).flagged]
    return float(np.clip(np.quantile(scores, 0.001) if len(scores) else 0, *_SCREEN_RANGE))


def slice_thresholds(models: list[Model], runs: list[Part], report: Say) -> None:
    """Set each model's row threshold and alert evidence on whole runs, where attacks are rare.

    Training repeats attack rows, so its probabilities overstate them. Unless a budget of false
    positives has set it, the row threshold is the one with the best macro-F1. The evidence is then
    that at which missed attacks and false alerts are fewest in sum.
    """
    report("choosing the thresholds on the validation runs")
    suspects: list[list[_Suspects]] = [[] for _ in models]
    for run in runs:
        table = run.load()
        for model, found in zip(models, suspects, strict=True):
            found.append(_Suspects.of(run, table, model.judge(table)))
    for model, found in zip(models, suspects, strict=True):
        card = model.card
        if "testbed" not in card.thresholds:
            card.thresholds["testbed"] = max(_ROW_CHOICES, key=partial(_macro_f1, found))
        errors = partial(_errors, found, card.thresholds["testbed"])
        card.alert_evidence = min(_EVIDENCE_CHOICES, key=errors)


@dataclass(frozen=True)
class _Suspects:
    """The rows of a run that are attacks or are flagged. All others are right at any threshold."""

    part: Part
    table: Table
    verdicts: Verdicts
    has_wire: bool

    @classmethod
    def of(cls, run: Part, table: Table, verdicts: Verdicts) -> "_Suspects":
        rows = np.flatnonzero(verdicts.flagged | (table.text("label") != "benign"))
        kept = Verdicts(verdicts.classes, verdicts.probabilities[rows], verdicts.flagged[rows])
        return cls(run, table.take(rows), kept, bool(ip_rows(table.rows).any()))

    def at(self, threshold: float) -> Verdicts:
        flagged = self.verdicts.flagged & (self.verdicts.scores >= threshold)
        return replace(self.verdicts, flagged=flagged)


def _macro_f1(found: list[_Suspects], threshold: float) -> float:
    classes = np.array(found[0].verdicts.classes)
    truth = np.concatenate([each.table.text("label")[each.table.scored] for each in found])
    called = np.concatenate([classes[e.at(threshold).predicted][e.table.scored] for e in found])
    attacks = sorted({*truth} - {"benign"})
    return float(f1_score(truth, called, labels=attacks, average="macro")) if attacks else 0.0


def _errors(found: list[_Suspects], threshold: float, evidence: float) -> tuple[int, float]:
    scores = [
        score_part(
            incidents_of(each.table.rows, each.at(threshold), evidence, has_wire=each.has_wire),
            each.part,
        )
        for each in found
        if each.part.manifest or each.part.trial
    ]
    errors = sum(score.false_alerts + len(score.missed) for score in scores)
    return errors, abs(evidence - _USUAL_EVIDENCE)
