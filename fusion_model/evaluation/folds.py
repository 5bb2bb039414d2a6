"""Cross-validation folds. Each is cut before anything is fitted, windows included."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from capture.errors import UserError
from fusion_model.inputs.table import Part, Source, Table, merge
from fusion_model.training.split import labelled_table, refuse_pooled_test_files
from fusion_model.training.thinning import sample_records


class Fold(NamedTuple):
    """What is trained on, and what is then scored."""

    training: list[Part]
    test: list[Part]

    def only(self, *sources: Source) -> "Fold":
        """The same fold, of some of its sources."""
        return Fold(*([part for part in side if part.source in sources] for side in self))


def make_folds(parts: Sequence[Part], count: int, rows: int | None, seed: int) -> list[Fold]:
    """Records are stratified by class, and runs, kept whole, by scenario.

    At most `rows` records of each source are used. A dataset's test split is left out.
    """
    refuse_pooled_test_files(parts)
    random = np.random.default_rng(seed)
    folds = [Fold([], []) for _ in range(count)]
    for source in dict.fromkeys(part.source for part in parts if part.source != "testbed"):
        table = merge([labelled_table(part) for part in parts if part.source == source])
        if rows is not None and len(table) > rows:
            table = sample_records(table, rows, random)
        dealt = _deal(table.text("label"), count, random)
        for number, fold in enumerate(folds):
            fold.training.append(records_part("training", source, table, dealt != number))
            fold.test.append(records_part("test", source, table, dealt == number))
    runs = [replace(p, split=None) for p in parts if p.source == "testbed" and p.split != "test"]
    if 0 < len(runs) < count:
        raise UserError(f"{count} folds need at least {count} runs; there are {len(runs)}")
    scenarios = np.array([run.scenario for run in runs], np.str_)
    for run, held_in in zip(runs, _deal(scenarios, count, random), strict=True):
        for number, fold in enumerate(folds):
            (fold.test if number == held_in else fold.training).append(run)
    return folds


def records_part(side: str, source: Source, table: Table, chosen: NDArray[np.bool_]) -> Part:
    """The `chosen` rows of `table`."""
    return Part(f"{source} {side} rows", source, partial(table.take, np.flatnonzero(chosen)))


def _deal(strata: NDArray[np.str_], count: int, random: np.random.Generator) -> NDArray[np.intp]:
    """Deal each stratum's members round the folds like cards."""
    order = np.lexsort((random.random(len(strata)), strata))
    return np.argsort(order) % count
