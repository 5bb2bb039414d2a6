"""Numeric features as one array, because hundreds of Arrow columns cost milliseconds a batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Final

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

_CHUNK_ROWS: Final = 1024


@dataclass(frozen=True)
class Matrix:
    """One line of `values` for each of `names`, with NaN where a value is missing."""

    names: tuple[str, ...]
    values: NDArray[np.float32]

    @classmethod
    def of(cls, rows: pa.Table, names: Sequence[str]) -> "Matrix":
        """The named columns of `rows`."""
        values, start = np.empty((len(names), len(rows)), np.float32), 0
        for batch in filter(len, rows.select(names).to_batches(_CHUNK_ROWS)):
            lines = batch.to_tensor(null_to_nan=True, row_major=False).to_numpy().T
            values[:, start : start + len(batch)] = lines
            start += len(batch)
        return cls(tuple(names), values)

    @classmethod
    def merge(cls, many: Sequence["Matrix"]) -> "Matrix":
        """The rows of all, under every name that any has."""
        names = tuple(dict.fromkeys(name for each in many for name in each.names))
        lines = [each.values if each.names == names else each.lines(names) for each in many]
        return cls(names, np.hstack(lines))

    def lines(self, names: Sequence[str]) -> NDArray[np.float32]:
        """A copy of the named features. One that is not here is all NaN."""
        places = _places(self.names, tuple(names))
        lines = self.values[places]
        lines[places < 0] = np.nan
        return lines

    def line(self, name: str) -> NDArray[np.float32]:
        """A view of one feature."""
        return np.asarray(self.values[self.names.index(name)])

    def take(self, rows: NDArray[np.integer]) -> "Matrix":
        """A copy of the given rows."""
        return Matrix(self.names, self.values.take(rows, axis=1))


@lru_cache
def _places(available: tuple[str, ...], wanted: tuple[str, ...]) -> NDArray[np.intp]:
    return np.array([available.index(name) if name in available else -1 for name in wanted], int)
