"""Per-row scores. They need only NumPy, so that a plain install can evaluate a model."""

from typing import Final

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

_CURVE_POINTS: Final = 200
_SWEEP: Final = np.arange(1, 100) / 100


class ClassScores(BaseModel):
    """One class against the rest. A class with no rows has no recall or F1."""

    rows: int
    precision: float
    recall: float | None
    f1: float | None
    false_positive_rate: float
    false_negative_rate: float | None


class Binary(BaseModel):
    """Any attack against benign. A figure that needs both is None where one is absent."""

    accuracy: float
    detection_rate: float | None
    false_positive_rate: float | None
    auc: float | None
    average_precision: float | None


class Curves(BaseModel):
    """Points along falling `thresholds`, which give the ROC and precision-recall curves."""

    thresholds: list[float]
    recall: list[float]
    false_positive_rate: list[float]
    precision: list[float]
    f1: list[float]


class RowScores(BaseModel):
    """Scores of the verdicts. Macro means are over the classes that the data holds.

    `likeliest_accuracy` takes each row's likeliest class instead, with no alarm threshold.
    """

    rows: int
    accuracy: float
    macro_precision: float
    macro_recall: float
    macro_f1: float
    likeliest_accuracy: float
    likeliest_macro_f1: float
    binary: Binary
    classes: dict[str, ClassScores]
    confusion: list[list[int]]
    """True class by predicted class, in the order of `classes`."""
    curves: Curves | None = Field(repr=False)
    sweep: Curves | None = Field(repr=False)


def row_scores(
    names: list[str],
    truth: NDArray[np.integer],
    predicted: NDArray[np.integer],
    likeliest: NDArray[np.integer],
    scores: NDArray[np.float32],
) -> RowScores:
    """Classes are places in `names`, where benign is first. `scores` rank the rows as attacks."""
    confusion = _confusion(truth, predicted, len(names))
    seen = np.flatnonzero(confusion.sum(axis=0) + confusion.sum(axis=1))
    precision, recall, f1 = _macro(confusion)
    attack, flagged = truth > 0, predicted > 0
    both = 0 < attack.sum() < len(attack)
    full = _curves(attack, scores, np.unique(scores)[::-1]) if both else None
    return RowScores(
        rows=len(truth),
        accuracy=(truth == predicted).mean(),
        macro_precision=precision,
        macro_recall=recall,
        macro_f1=f1,
        likeliest_accuracy=(truth == likeliest).mean(),
        likeliest_macro_f1=_macro(_confusion(truth, likeliest, len(names)))[2],
        binary=Binary(
            accuracy=(attack == flagged).mean(),
            detection_rate=flagged[attack].mean() if attack.any() else None,
            false_positive_rate=None if attack.all() else flagged[~attack].mean(),
            auc=None if full is None else _auc(full),
            average_precision=None if full is None else _average_precision(full),
        ),
        classes={names[place]: _one_class(confusion, int(place)) for place in seen},
        confusion=confusion[np.ix_(seen, seen)].tolist(),
        curves=None if full is None else _listed(_thinned(full)),
        sweep=_listed(_curves(attack, scores, _SWEEP[::-1])) if both else None,
    )


_Points = dict[str, NDArray[np.floating]]


def _confusion(
    truth: NDArray[np.integer], predicted: NDArray[np.integer], size: int
) -> NDArray[np.intp]:
    cells = truth.astype(np.intp) * size + predicted
    return np.bincount(cells, minlength=size * size).reshape(size, size)


def _one_class(confusion: NDArray[np.intp], place: int) -> ClassScores:
    right, rows, called = confusion[place, place], confusion[place].sum(), confusion[:, place].sum()
    return ClassScores(
        rows=rows,
        precision=right / max(called, 1),
        recall=right / rows if rows else None,
        f1=2 * right / (rows + called) if rows else None,
        false_positive_rate=(called - right) / max(confusion.sum() - rows, 1),
        false_negative_rate=1 - right / rows if rows else None,
    )


def _macro(confusion: NDArray[np.intp]) -> list[float]:
    held = [_one_class(confusion, int(place)) for place in np.flatnonzero(confusion.sum(axis=1))]
    scores = np.array([(each.precision, each.recall, each.f1) for each in held], float)
    return [float(mean) for mean in scores.mean(axis=0)]


def _curves(
    attack: NDArray[np.bool_], scores: NDArray[np.float32], thresholds: NDArray[np.floating]
) -> _Points:
    true, false = (
        len(group) - np.searchsorted(np.sort(group), thresholds)
        for group in (scores[attack], scores[~attack])
    )
    return {
        "thresholds": thresholds,
        "recall": true / attack.sum(),
        "false_positive_rate": false / (~attack).sum(),
        "precision": np.where(true + false, true / np.maximum(true + false, 1), 1.0),
        "f1": 2 * true / (attack.sum() + true + false),
    }


def _auc(points: _Points) -> float:
    recall, rate = (np.append(0, points[name]) for name in ("recall", "false_positive_rate"))
    return float(np.trapezoid(recall, rate))


def _average_precision(points: _Points) -> float:
    return float(np.diff(points["recall"], prepend=0) @ points["precision"])


def _thinned(points: _Points) -> _Points:
    """Points spread evenly along the ROC curve, whose low false-positive end is stretched."""
    along = points["recall"] + np.sqrt(points["false_positive_rate"])
    kept = np.unique(np.searchsorted(along, np.linspace(0, along[-1], _CURVE_POINTS)))
    return {name: values[kept] for name, values in points.items()}


def _listed(points: _Points) -> Curves:
    return Curves(**{name: each.astype(float).round(6).tolist() for name, each in points.items()})
