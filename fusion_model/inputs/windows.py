"""A model's inputs, with each row's window built only when a batch asks for it.

A row stores one link, to the flow before it or to its device's series, so memory does not grow with
the window's length.
"""

from dataclasses import dataclass, replace
from typing import Final

import numpy as np
from numpy.typing import NDArray

from fusion_model.inputs.series import NO_SERIES, Summaries
from fusion_model.inputs.table import Table
from fusion_model.models.runtime import Batch
from fusion_model.models.settings import Context

FLOW_STEPS: Final = 10


@dataclass(frozen=True)
class Inputs:
    """Scaled features, and for each row a `link` to its context (-1 for none).

    Rows that are close in `rank` share most of their context, and are cheapest taken together.
    """

    features: NDArray[np.float32]
    context: Context
    link: NDArray[np.int64]
    rank: NDArray[np.int64]
    summaries: Summaries

    @classmethod
    def of(cls, table: Table, features: NDArray[np.float32], context: Context) -> "Inputs":
        """Link the rows of `table`, and so only to each other."""
        if context == "flows":
            link, rank = _chain(table)
        else:
            link = rank = table.values("series_key", NO_SERIES)
        return cls(features, context, link, rank, table.summaries)

    def extended(self, features: NDArray[np.float32], beside: NDArray[np.integer]) -> "Inputs":
        """Add made-up rows, each with the context of a real one. They enter no other's window."""
        return replace(
            self,
            features=np.concatenate([self.features, features]),
            link=np.concatenate([self.link, self.link[beside]]),
            rank=np.concatenate([self.rank, self.rank[beside]]),
        )

    def batch(self, rows: NDArray[np.integer]) -> Batch:
        """The rows' `record`s, their distinct context `items`, and each row's `index` of those."""
        batch: Batch = {"record": self.features[rows]}
        if self.context == "none":
            return batch
        wanted = self._flow_windows(rows) if self.context == "flows" else self.link[rows, None]
        distinct = np.unique(wanted[wanted >= 0])
        index = np.where(wanted >= 0, np.searchsorted(distinct, wanted), -1).astype(np.int32)
        if self.context == "flows":
            return batch | {"items": self.features[distinct], "index": index}
        return batch | {"items": self.summaries.windows(distinct), "index": index}

    def _flow_windows(self, rows: NDArray[np.integer]) -> NDArray[np.int64]:
        steps = [rows.astype(np.int64)]
        for _ in range(FLOW_STEPS - 1):
            steps.append(np.where(steps[-1] >= 0, self.link[steps[-1]], -1))
        return np.stack(steps[::-1], axis=1)


def _chain(table: Table) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each row's predecessor and its place in line.

    Slices keep their time order. Public records have none, and their files are often sorted by
    label, which a window would read off: they are chained in a shuffled order.
    """
    rank = np.arange(len(table))
    link = np.where(table.values("follows", False), rank - 1, -1)
    records = np.flatnonzero(table.values("series_key", NO_SERIES) == NO_SERIES)
    shuffled = np.random.default_rng(0).permutation(records)
    link[shuffled[1:]] = shuffled[:-1]
    rank[shuffled] = records
    return link, rank
