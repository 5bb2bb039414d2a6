"""The bundled model's tiers, slice by slice, on a grid that it never saw.

    python -m benchmarks.accuracy WORK

It shares its runs with `benchmarks.profiles`. LightGBM is trained beside it if
`benchmarks.commands` has built `iot`.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

import gridrange
from benchmarks.profiles import catalogue
from benchmarks.stock import IOT, print_table
from capture.dataset.index import INDEX
from fusion_model.evaluation.evaluate import evaluate_model
from fusion_model.models.card import CARD_FILE
from fusion_model.models.model import Model, load_model
from fusion_model.sources.parts import open_data


def trees(work: Path) -> Model:
    if not (work / "lightgbm" / CARD_FILE).exists():
        rare = gridrange.dataset("rare", work / "rare", network="hwsim")
        gridrange.train([work / IOT, rare], work / "lightgbm", arch="lightgbm")
    return load_model(work / "lightgbm")


def rows(work: Path) -> Iterator[list[object]]:
    parts = [replace(part, load=cache(part.load)) for part in open_data(catalogue(work))]
    bundled = load_model()
    # Without wiring comes last, because it blanks the residuals of the tables that are kept.
    for name, model, tier, wiring in (
        ("Both tiers", bundled, "both", True),
        ("The full tier alone", bundled, "full", True),
        ("The edge tier alone", bundled, "edge", True),
        *([("LightGBM", trees(work), "both", True)] if (work / IOT / INDEX).exists() else []),
        ("Both tiers, without wiring", bundled, "both", False),
    ):
        scores = evaluate_model(model, parts, tier=tier, wiring=wiring).scores
        label, weakest = min(scores.classes.items(), key=lambda each: each[1].f1)
        yield [
            name,
            f"{scores.macro_f1:.3f}",
            f"{scores.binary.false_positive_rate:.2%}",
            f"`{label}`, {weakest.f1:.2f}",
        ]


if __name__ == "__main__":
    print_table("Model | Macro-F1 | Benign rows flagged | Lowest F1", rows(Path(sys.argv[1])))
