"""The bundled model against the attacks and false alerts of a grid that it never saw.

    python -m benchmarks.accuracy WORK

It needs `iot` from `benchmarks.commands`. It builds `rare`, and makes 24 benign hours.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

import gridrange
from benchmarks.stock import IOT, print_table, stocked
from capture.dataset.index import INDEX
from fusion_model.evaluation.evaluate import evaluate_model
from fusion_model.models.card import CARD_FILE
from fusion_model.models.model import load_model
from fusion_model.sources.parts import open_data

DAY_SEEDS, EACH_S = range(7100, 7108), 3 * 3600


def rows(work: Path) -> Iterator[list[object]]:
    rare = work / "rare"
    if not (rare / INDEX).exists():
        gridrange.dataset("rare", rare, network="hwsim")
    hours = [stocked(work, "benign", "substation", seed, duration=EACH_S) for seed in DAY_SEEDS]
    if not (work / "lightgbm" / CARD_FILE).exists():
        gridrange.train([work / IOT, rare], work / "lightgbm", arch="lightgbm")
    bundled, trees = load_model(), load_model(work / "lightgbm")
    test, day = (
        [replace(part, load=cache(part.load)) for part in open_data(data)] for data in (rare, hours)
    )
    # Without wiring comes last, because it blanks the residuals of the tables that are kept.
    for name, model, tier, wiring in (
        ("Both tiers", bundled, "both", True),
        ("The full tier alone", bundled, "full", True),
        ("The edge tier alone", bundled, "edge", True),
        ("LightGBM", trees, "both", True),
        ("Both tiers, without wiring", bundled, "both", False),
    ):
        split = evaluate_model(model, test, tier=tier, wiring=wiring)
        score = split.detection
        quiet = evaluate_model(model, day, tier=tier, wiring=wiring).detection
        succeeded = sum(attack.succeeded for attack in score.attacks)
        yield [
            name,
            f"{split.scores.macro_f1:.3f}",
            f"{split.scores.binary.false_positive_rate:.3%}",
            f"{succeeded - len(score.missed)} of {succeeded}",
            f"{score.median_delay_s:.1f} s",
            f"{quiet.false_alerts} in {quiet.benign_s / 3600:.0f} h",
            score.false_alerts,
            " ".join(attack.id for attack in score.missed),
        ]


if __name__ == "__main__":
    print_table(
        "Model | Macro-F1 | Benign rows flagged | Attacks caught | Median delay "
        "| False alerts, benign runs | False alerts, other runs | Missed",
        rows(Path(sys.argv[1])),
    )
