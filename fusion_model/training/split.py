"""Divide the data into training and validation rows before anything is fitted."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Final

import numpy as np
from numpy.typing import NDArray

from capture.errors import UserError
from capture.labels import LABELS
from fusion_model.inputs.schema import RESIDUAL_FEATURES
from fusion_model.inputs.table import ANOMALY, Part, Table, merge
from fusion_model.models.settings import Settings
from fusion_model.progress import Say
from fusion_model.training.thinning import sample_records, thin_slices

_VALIDATION_SHARE: Final = 0.15
_MOST_SLICES: Final = 300_000
_MOST_SLICES_A_RUN: Final = 10_000
_USUAL_DURATION_S: Final = 180
_PUBLISHED_SPLITS: Final = {
    "nsl-kdd": ("KDDTrain+", "kddtrain", "kddtest"),
    "unsw-nb15": ("UNSW-NB15", "training", "testing"),
}


@dataclass(frozen=True)
class TrainingData:
    """The two tables, the parts behind them, and the classes that training holds, benign first."""

    training: Table
    validation: Table
    training_parts: list[Part]
    validation_runs: list[Part]
    classes: list[str]

    def with_classes(self, others: Iterable[str] = ()) -> "TrainingData":
        """The same, for a model that also knows `others`. Together they must be learnable."""
        found = {*self.classes, *others}
        if "benign" not in found or len(found) < 2:
            raise UserError(
                f"training needs benign rows and attacks; the data has only {sorted(found)}"
            )
        if ANOMALY in found and len(found) > 2:
            unclassed = self.training.text("label") == ANOMALY
            if ANOMALY in others or (self.training.text("source")[unclassed] != "testbed").any():
                raise UserError(
                    "some attacks are labelled only `anomaly` and others by class; use one form"
                )
            found.remove(ANOMALY)  # Such slices are taught as attacks of no class in particular.
        return replace(self, classes=_in_order(found))


def split_data(parts: Sequence[Part], settings: Settings, report: Say) -> TrainingData:
    """Runs are held out whole, records by class. A dataset's test split is never read."""
    refuse_pooled_test_files(parts)
    random = np.random.default_rng(settings.seed)
    training, validation = [], []
    records = [part for part in parts if part.source != "testbed"]
    for source in dict.fromkeys(part.source for part in records):
        table = merge([labelled_table(part) for part in records if part.source == source])
        if settings.max_rows is not None and len(table) > settings.max_rows:
            report(f"using a sample of {settings.max_rows:,} of the {len(table):,} {source} rows")
            table = sample_records(table, settings.max_rows, random)
        held = _hold_out(table, random)
        training.append(table.take(np.flatnonzero(~held)))
        validation.append(table.take(np.flatnonzero(held)))
    learnt, held_runs = _split_runs([part for part in parts if part.source == "testbed"], random)
    if learnt:
        each = (settings.max_rows or _MOST_SLICES) / sum(map(_variety, learnt))
        if not held_runs:
            report("too few runs to hold one out: thresholds are chosen on the training runs")
            held_runs = learnt
        report(f"reading {len(learnt)} training and {len(held_runs)} validation runs")
        for tables, runs in ((training, learnt), (validation, held_runs)):
            for run in runs:
                most = min(_MOST_SLICES_A_RUN, math.ceil(each * _variety(run)))
                tables.append(thin_slices(labelled_table(run), most, settings.context, random))
    if not training:
        raise UserError("the data has no training split")
    table, held_table = merge(training), merge(validation)
    # Half the slices lose their residuals, so that the model also serves where no wiring is given.
    for rows in (table, held_table):
        rows.blank(RESIDUAL_FEATURES, random.random(len(rows)) < 0.5)
    classes = _in_order(set(table.text("label")[table.scored].tolist()))
    if not np.isin(held_table.text("label"), classes).any():
        raise UserError("there are too few rows to hold some out for validation")
    return TrainingData(table, held_table, records + learnt, held_runs, classes)


def refuse_pooled_test_files(parts: Sequence[Part]) -> None:
    """Refuse a public set's test files beside its training files."""
    for source, (whose, training, test) in _PUBLISHED_SPLITS.items():
        names = [part.name for part in parts if part.source == source]
        tests = [name for name in names if test in name.lower()]
        if tests and any(training in name.lower() for name in names):
            raise UserError(
                f"{tests[0]} is the test set of {whose}, and pooling them inflates every score; "
                "leave it out, and give it to `gridrange evaluate`"
            )


def labelled_table(part: Part) -> Table:
    """The part's rows, which must have labels."""
    table = part.load()
    if "label" not in table.rows.column_names:
        raise UserError(f"{part.name} has no labels, so it cannot be trained on")
    return table


def _variety(run: Part) -> float:
    """A run's claim on the rows that are kept. A long one has more kinds, but not in proportion."""
    if run.trial:
        return math.sqrt(max(run.trial.extent.end_us - run.trial.extent.start_us, 1e6) / 1e6)
    return math.sqrt(run.manifest["duration_s"] if run.manifest else _USUAL_DURATION_S)


def _hold_out(table: Table, random: np.random.Generator) -> NDArray[np.bool_]:
    labels = table.text("label")
    held = np.zeros(len(table), bool)
    for label in np.unique(labels):
        rows = random.permutation(np.flatnonzero(labels == label))
        held[rows[: round(len(rows) * _VALIDATION_SHARE)]] = True
    return held


def _split_runs(runs: list[Part], random: np.random.Generator) -> tuple[list[Part], list[Part]]:
    """A dataset's own splits stand. Of loose runs, each scenario that has several gives some up."""
    learnt = [run for run in runs if run.split == "train"]
    held = [run for run in runs if run.split == "validation"]
    by_scenario = defaultdict(list)
    for run in runs:
        if run.split is None:
            by_scenario[run.scenario].append(run)
    for alike in by_scenario.values():
        shuffled = [alike[place] for place in random.permutation(len(alike))]
        count = max(round(len(alike) * _VALIDATION_SHARE), len(alike) > 2)
        held += shuffled[:count]
        learnt += shuffled[count:]
    return learnt, held


def _in_order(labels: set[str]) -> list[str]:
    return [label for label in (*LABELS, ANOMALY) if label in labels]
