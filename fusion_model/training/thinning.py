"""Under-sample long runs and floods without losing what is rare in them."""

from dataclasses import replace
from typing import Final

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from capture.features import SIGNS
from fusion_model.inputs.schema import CATEGORICAL
from fusion_model.inputs.slices import FLOW_COLUMNS
from fusion_model.inputs.table import Table, with_columns
from fusion_model.inputs.windows import FLOW_STEPS
from fusion_model.models.settings import Context

_BENIGN_EXEMPLARS: Final = 2500
_EXEMPLARS_AN_ATTACK_CLASS: Final = 300


def thin_slices(table: Table, most: int, context: Context, random: np.random.Generator) -> Table:
    """At most `most` slices, taken from the commonest kinds of row first.

    The series were made from all rows, and a window of flows keeps the rows that it covers.
    """
    candidates = np.flatnonzero(table.scored)
    table = _with_context(
        table, candidates[_level(_strata(table)[candidates], most, random)], context
    )
    return replace(table, rows=table.rows.drop_columns(FLOW_COLUMNS))


def exemplars(
    table: Table, losses: NDArray[np.float32], context: Context, random: np.random.Generator
) -> Table:
    """A few slices of each class: a third with the highest `losses`, and the rest varied."""
    labels, strata, kept = table.text("label"), _strata(table), []
    for label in np.unique(labels[table.scored]):
        most = _BENIGN_EXEMPLARS if label == "benign" else _EXEMPLARS_AN_ATTACK_CLASS
        rows = np.flatnonzero(table.scored & (labels == label))
        hardest, rest = np.split(rows[np.argsort(-losses[rows], kind="stable")], [most // 3])
        kept += [hardest, rest[_level(strata[rest], most - len(hardest), random)]]
    return _with_context(table, np.sort(np.concatenate(kept)), context)


def sample_records(table: Table, most: int, random: np.random.Generator) -> Table:
    """About `most` records in their classes' proportions, keeping some of every class."""
    labels = table.text("label")
    kept = [
        random.permutation(rows)[: max(20, round(len(rows) * most / len(table)))]
        for rows in (np.flatnonzero(labels == label) for label in np.unique(labels))
    ]
    return table.take(np.sort(np.concatenate(kept)))


def _with_context(table: Table, kept: NDArray[np.intp], context: Context) -> Table:
    steps = FLOW_STEPS if context == "flows" else 1
    needed = np.unique(np.maximum(kept[:, None] - np.arange(steps), 0))
    table = table.take(needed)
    return replace(table, rows=with_columns(table.rows, context_only=~np.isin(needed, kept)))


def _strata(table: Table) -> NDArray[np.intp]:
    """Rows are of a kind if they share their label and service, and show the same signs."""
    signs = np.packbits(table.numbers.lines(SIGNS) > 0, axis=0)
    frame = pd.DataFrame(signs.T).join(table.rows.select(["label", *CATEGORICAL]).to_pandas())
    return np.unique(pd.util.hash_pandas_object(frame, index=False), return_inverse=True)[1]


def _level(strata: NDArray[np.intp], most: int, random: np.random.Generator) -> NDArray[np.intp]:
    """Take one row of each stratum, then a second of each, and so on up to `most`."""
    shuffled = random.permutation(len(strata))
    turn = pd.Series(shuffled).groupby(strata[shuffled]).cumcount().to_numpy()
    return np.sort(shuffled[np.argsort(turn, kind="stable")[:most]])
