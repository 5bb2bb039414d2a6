"""The bundled model against the attacks and false alerts of a grid that it never saw.

    python -m benchmarks.accuracy WORK

It needs `iot` from `benchmarks.commands`, and makes benign runs to bring its 6.5 test hours to 24.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

import gridrange
from benchmarks.stock import IOT, print_table, stocked
from fusion_model.card import CARD_FILE
from fusion_model.evaluation.evaluate import evaluate_model
from fusion_model.model import load_model
from fusion_model.sources.parts import open_data

MORE_SEEDS, MORE_S = range(7000, 7007), 9000


def more_hours(work: Path) -> list[Path]:
    return [stocked(work, "benign", "substation", seed, duration=MORE_S) for seed in MORE_SEEDS]


def rows(work: Path) -> Iterator[list[object]]:
    if not (work / "lightgbm" / CARD_FILE).exists():
        gridrange.train(work / IOT, work / "lightgbm", arch="lightgbm")
    bundled, trees = load_model(), load_model(work / "lightgbm")
    test, more = (
        [replace(part, load=cache(part.load)) for part in open_data(data)]
        for data in (work / IOT, more_hours(work))
    )
    # Without wiring comes last, because it blanks the residuals of the tables that are kept.
    for name, model, tier, wiring in (
        ("Both tiers", bundled, "both", True),
        ("The full tier alone", bundled, "full", True),
        ("The edge tier alone", bundled, "edge", True),
        ("LightGBM", trees, "both", True),
        ("Both tiers, without wiring", bundled, "both", False),
    ):
        split, quiet = (
            evaluate_model(model, each, tier=tier, wiring=wiring) for each in (test, more)
        )
        score = split.detection + quiet.detection
        succeeded = sum(attack.succeeded for attack in score.attacks)
        long = [
            part for part in test if part.split == "test" and part.manifest["duration_s"] > 3600
        ]
        day = evaluate_model(model, long, tier=tier, wiring=wiring).detection + quiet.detection
        yield [
            name,
            f"{split.scores.macro_f1:.3f}",
            f"{split.scores.binary.false_positive_rate:.3%}",
            f"{succeeded - len(score.missed)} of {succeeded}",
            f"{score.median_delay_s:.1f} s",
            f"{day.false_alerts} in {day.benign_s / 3600:.0f} h",
            score.false_alerts - day.false_alerts,
            " ".join(attack.id for attack in score.missed),
        ]


if __name__ == "__main__":
    print_table(
        "Model | Macro-F1 | Benign rows flagged | Attacks caught | Median delay "
        "| False alerts, benign runs | False alerts, other runs | Missed",
        rows(Path(sys.argv[1])),
    )
