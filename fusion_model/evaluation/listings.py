"""Scores as tables."""

from collections import defaultdict

from fusion_model.evaluation.metrics import RowScores
from fusion_model.evaluation.page import Listing, decimal, percent
from fusion_model.evaluation.scoring import Score


def detection_listings(score: Score) -> list[Listing]:
    """Alerts against the attacks that really happened."""
    by_kind = defaultdict(list)
    for attack in score.attacks:
        by_kind[attack.kind].append(attack)
    rows = []
    for kind, attacks in sorted(by_kind.items()):
        of_kind = Score(attacks=attacks)
        counts = (
            len(attacks),
            sum(each.succeeded for each in attacks),
            sum(each.caught for each in attacks),
        )
        rows.append((kind, *map(str, counts), decimal(of_kind.median_delay_s, 1)))
    totals = [
        ("Caught, as the mean over labels", percent(score.catch_rate)),
        ("Of those, first given the right label", percent(score.right_label_rate)),
        ("Succeeded and missed", _some([attack.id for attack in score.missed])),
        ("Median delay, s", decimal(score.median_delay_s, 1)),
        ("False alerts", str(score.false_alerts)),
        ("False alerts a day", decimal(score.false_alerts_per_day, 1)),
        ("Benign time, s", decimal(score.benign_s, 0)),
        ("Benign time under alarm, s", decimal(score.benign_alarm_s, 0)),
    ]
    if score.alerts_outside:
        totals.append(
            ("Alerts from outside the run's time, not counted", str(score.alerts_outside))
        )
    reasons = [
        (attack.id, attack.why_missed or "") for attack in score.attacks if not attack.caught
    ]
    header = ("Kind", "Attacks", "Succeeded", "Caught", "Median delay, s")
    attacks_listing = [Listing("Attacks", header, rows)] if rows else []
    attacks_listing += [Listing("Not caught", ("Attack", "Why"), reasons)] if reasons else []
    return [*attacks_listing, Listing("Alerts", ("Measure", "Value"), totals)]


def _some(ids: list[str]) -> str:
    return ", ".join(ids[:8] or ["none"]) + (f" and {len(ids) - 8} more" if ids[8:] else "")


def row_listings(scores: RowScores) -> list[Listing]:
    overall = [
        ("Accuracy", percent(scores.accuracy)),
        ("Macro precision", decimal(scores.macro_precision)),
        ("Macro recall", decimal(scores.macro_recall)),
        ("Macro F1", decimal(scores.macro_f1)),
        ("Accuracy of the likeliest class", percent(scores.likeliest_accuracy)),
        ("Binary accuracy", percent(scores.binary.accuracy)),
        ("Attack rows flagged", percent(scores.binary.detection_rate)),
        ("False positives", percent(scores.binary.false_positive_rate)),
        ("ROC AUC", decimal(scores.binary.auc)),
        ("Average precision", decimal(scores.binary.average_precision)),
    ]
    classes = [
        (
            name,
            f"{each.rows:,}",
            *map(decimal, (each.precision, each.recall, each.f1)),
            *map(percent, (each.false_positive_rate, each.false_negative_rate)),
        )
        for name, each in scores.classes.items()
    ]
    confusion = [
        (name, *(f"{count:,}" for count in counts))
        for name, counts in zip(scores.classes, scores.confusion, strict=True)
    ]
    header = ("Class", "Rows", "Precision", "Recall", "F1", "False positives", "False negatives")
    return [
        Listing(f"Scores on {scores.rows:,} rows", ("Measure", "Value"), overall),
        Listing("Classes", header, classes),
        Listing("Confusion", ("True, by predicted", *scores.classes), confusion),
    ]
