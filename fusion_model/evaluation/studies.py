"""The CNN-LSTM paper's studies, and two that fusion and unseen attacks call for.

A study is a function that returns one record of figures for each line of its table.
"""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Final

import numpy as np
from lightgbm import LGBMClassifier
from numpy.typing import NDArray
from sklearn.metrics import balanced_accuracy_score

from fusion_model.evaluation.evaluate import evaluate_model
from fusion_model.evaluation.folds import Fold, records_part
from fusion_model.evaluation.result import Evaluation
from fusion_model.evaluation.trials import Trials, scores_of
from fusion_model.inputs.schema import NUMERIC_GROUPS
from fusion_model.inputs.table import Part, Source
from fusion_model.models.model import Model
from fusion_model.models.settings import NETWORKS

Record = dict[str, str | float | None]
Study = Callable[[Trials, Sequence[str]], Iterator[Record]]
_PUBLISHED_ACCURACY: Final[dict[str, dict[str, float]]] = {
    "nsl-kdd": {
        "svm": 0.908,
        "random-forest": 0.927,
        "cnn": 0.952,
        "lstm": 0.964,
        "cnn-lstm": 0.982,
    },
    "cic": {
        "knn": 0.897,
        "svm": 0.912,
        "random-forest": 0.935,
        "cnn": 0.958,
        "lstm": 0.961,
        "cnn-lstm": 0.987,
    },
}
_ABLATIONS: Final[dict[str, tuple[dict[str, Any], float]]] = {
    "no-smote": ({"balance": "none"}, 0.037),
    "one-convolution-block": ({"conv_blocks": 1}, 0.015),
    "no-batch-normalisation": ({"batch_norm": False}, 0.012),
    "64-lstm-units": ({"units": 64}, 0.010),
    "no-feature-selection": ({"selection": "none"}, 0.008),
    "no-dropout": ({"dropout": 0.0}, 0.007),
}
"""Each change, and the F1 that the paper lost by it."""
_KIND_GROUPS: Final = 3
_ORIGIN_ROWS: Final = 20_000


def comparison(trials: Trials, archs: Sequence[str]) -> Iterator[Record]:
    """Every architecture, as means over the folds."""
    sources = _sources(trials.folds[0].test)
    published = _PUBLISHED_ACCURACY.get(sources[0], {}) if len(sources) == 1 else {}
    for arch in archs:
        folds = [
            _figures(trials.run(f"{arch}-fold-{number}", fold, arch))
            for number, fold in enumerate(trials.folds)
        ]
        means = {name: _mean([fold[name] for fold in folds]) for name in folds[0]}
        spread = float(np.std([fold["accuracy"] or 0 for fold in folds], ddof=1))
        yield {"model": arch, **means, "accuracy_std": spread, "published": published.get(arch)}


def learning_rate(trials: Trials, _: Sequence[str]) -> Iterator[Record]:
    """The CNN-LSTM on the first fold, at each rate."""
    for rate in (1e-4, 3e-4, 1e-3, 3e-3, 1e-2):
        name = "cnn-lstm-fold-0" if rate == 1e-3 else f"cnn-lstm-rate-{rate:g}"
        evaluation = trials.run(name, trials.folds[0], "cnn-lstm", learning_rate=rate)
        yield {"learning_rate": f"{rate:g}", **_figures(evaluation)}


def ablations(trials: Trials, _: Sequence[str]) -> Iterator[Record]:
    """The CNN-LSTM on the first fold, less one thing at a time."""
    whole = _figures(trials.run("cnn-lstm-fold-0", trials.folds[0], "cnn-lstm"))
    yield {"change": "none", **whole, "f1_lost": None, "published": None}
    for name, (choices, published) in _ABLATIONS.items():
        figures = _figures(trials.run(f"cnn-lstm-{name}", trials.folds[0], "cnn-lstm", **choices))
        lost = (whole["macro_f1"] or 0) - (figures["macro_f1"] or 0)
        yield {"change": name, **figures, "f1_lost": lost, "published": published}


def throughput(trials: Trials, archs: Sequence[str]) -> Iterator[Record]:
    """Rows scored in a CPU second by each model of the first fold, and what INT8 changes."""
    from fusion_model.training.export import export_again

    fold = trials.folds[0]
    for arch in archs:
        model = trials.model(f"{arch}-fold-0", fold.training, arch).tier("full")
        if arch not in NETWORKS:
            yield _speed(arch, model, fold.test)
            continue
        for int8 in (False, True):
            with tempfile.TemporaryDirectory() as folder:
                exported = export_again(model, Path(folder), int8=int8)
            yield _speed(f"{arch} {'int8' if int8 else 'float'}", exported, fold.test)


def fusion(trials: Trials, _: Sequence[str]) -> Iterator[Record]:
    """The MCDFN trained on each source alone and on all, and scored on each."""
    fold = trials.folds[0]
    sources = _sources(fold.test)
    for trained in [*([source] for source in sources), sources] if len(sources) > 1 else []:
        name = "mcdfn-fold-0" if trained == sources else f"mcdfn-{trained[0]}-only"
        model = partial(trials.model, name, fold.only(*trained).training, "mcdfn")
        for source in sources:
            if {source, *trained} != {"nsl-kdd", "cic"} or source in trained:
                evaluation = trials.scored(f"{name}-on-{source}", model, fold.only(source).test)
                yield {
                    "trained_on": " + ".join(trained),
                    "scored_on": source,
                    **_figures(evaluation),
                }


def origin(trials: Trials, _: Sequence[str]) -> Iterator[Record]:
    """How well LightGBM tells a benign slice from a benign NSL-KDD record by the KDD numbers."""
    if not {"testbed", "nsl-kdd"} <= set(_sources(trials.folds[0].test)):
        return
    training, test = (_benign_numbers(side) for side in trials.folds[0].only("testbed", "nsl-kdd"))
    names = NUMERIC_GROUPS["kdd"]
    choices = {"all": list(range(len(names)))} | {name: [n] for n, name in enumerate(names)}
    for name, columns in choices.items():
        trees = LGBMClassifier(n_estimators=30, class_weight="balanced", verbose=-1)
        guesses = trees.fit(training[:, columns], training[:, -1]).predict(test[:, columns])
        yield {"features": name, "balanced_accuracy": balanced_accuracy_score(test[:, -1], guesses)}


def unseen_attacks(trials: Trials, _: Sequence[str]) -> Iterator[Record]:
    """The mean share flagged of each kind of NSL-KDD attack, when training lacks that kind."""
    fold = trials.folds[0].only("nsl-kdd")
    if not fold.test:
        return
    table = fold.training[0].load()
    kinds, labels = table.text("kind"), table.text("label")
    pairs = sorted(set(zip(labels.tolist(), kinds.tolist(), strict=True)))
    attacks = [kind for label, kind in pairs if label != "benign"]
    if len(attacks) < _KIND_GROUPS:
        return
    candidates: dict[str, tuple[str, dict[str, Any]]] = {
        "mcdfn": ("mcdfn", {}),
        "mcdfn-without-outliers": ("mcdfn", {"outlier_share": 0.0}),
        "lightgbm": ("lightgbm", {}),
    }
    for name, (arch, choices) in candidates.items():
        recalls, false_positives = [], []
        for group in range(_KIND_GROUPS):
            left_out = attacks[group::_KIND_GROUPS]
            unseen = np.isin(kinds, left_out)
            without = Fold(
                [records_part("known", "nsl-kdd", table, ~unseen)],
                [records_part("unseen", "nsl-kdd", table, unseen), *fold.test],
            )
            evaluation = trials.run(f"{name}-unseen-{group}", without, arch, **choices)
            recalls += [evaluation.subsets["kind"][kind].flagged for kind in left_out]
            false_positives.append(scores_of(evaluation).binary.false_positive_rate)
        yield {"model": name, "recall": _mean(recalls), "false_positives": _mean(false_positives)}


STUDIES: Final[dict[str, Study]] = {
    study.__name__.replace("_", "-"): study
    for study in (comparison, learning_rate, ablations, throughput, fusion, origin, unseen_attacks)
}


def _sources(parts: list[Part]) -> list[Source]:
    return list(dict.fromkeys(part.source for part in parts))


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None


def _figures(evaluation: Evaluation) -> dict[str, float | None]:
    """As in the paper, accuracy and F1 are those of the likeliest class."""
    scores = scores_of(evaluation)
    return {
        "accuracy": scores.likeliest_accuracy,
        "macro_f1": scores.likeliest_macro_f1,
        "auc": scores.binary.auc,
        "alarm_accuracy": scores.accuracy,
        "alarm_false_positives": scores.binary.false_positive_rate,
    }


def _speed(name: str, model: Model, test: list[Part]) -> Record:
    inputs = model.inputs(test[0].load())
    start, rows = time.process_time(), 0
    while (spent := time.process_time() - start) < 0.25:
        rows += len(model.probabilities(inputs))
    accuracy = scores_of(evaluate_model(model, test)).likeliest_accuracy
    return {"model": name, "rows_per_cpu_s": round(rows / spent), "accuracy": accuracy}


def _benign_numbers(parts: list[Part]) -> NDArray[np.float32]:
    """The KDD numbers of some benign IP rows of each part, and last whether it is a run."""
    pieces = []
    for part in parts:
        table = part.load()
        carries_ip = np.isin(table.text("protocol_type"), ("tcp", "udp", "icmp"))
        rows = np.flatnonzero((table.text("label") == "benign") & carries_ip)
        most = _ORIGIN_ROWS // sum(other.source == part.source for other in parts) + 1
        sample = np.random.default_rng(0).permutation(rows)[:most]
        numbers = table.numbers.take(sample).lines(NUMERIC_GROUPS["kdd"])
        pieces.append(np.vstack([numbers, np.full(len(sample), part.source == "testbed")]).T)
    return np.concatenate(pieces)
