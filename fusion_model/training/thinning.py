"""Under-sample long runs and floods without losing what is rare in them."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fusion_model.schema import CATEGORICAL, SIGNS
from fusion_model.settings import Context
from fusion_model.slices import FLOW_COLUMNS
from fusion_model.table import Table, with_columns
from fusion_model.windows import FLOW_STEPS


def thin_slices(table: Table, most: int, context: Context, random: np.random.Generator) -> Table:
    """At most `most` slices, taken from the commonest kinds of row first.

    The series were made from all rows, and a window of flows keeps the rows that it covers.
    """
    candidates = np.flatnonzero(~table.values("context_only", False))
    kept = candidates[_level(_strata(table)[candidates], most, random)]
    steps = FLOW_STEPS if context == "flows" else 1
    needed = np.unique(np.maximum(kept[:, None] - np.arange(steps), 0))
    table = table.take(needed)
    rows = table.rows.drop_columns(FLOW_COLUMNS)
    return replace(table, rows=with_columns(rows, context_only=~np.isin(needed, kept)))


def sample_records(table: Table, most: int, random: np.random.Generator) -> Table:
    """About `most` records in their classes' proportions, keeping some of every class."""
    labels = table.text("label")
    kept = [
        random.permutation(rows)[: max(20, round(len(rows) * most / len(table)))]
        for rows in (np.flatnonzero(labels == label) for label in np.unique(labels))
    ]
    return table.take(np.sort(np.concatenate(kept)))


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
