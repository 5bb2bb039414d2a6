"""Rows from any source, in one feature space and one label space."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from capture.dataset.index import Split
from capture.truth.words import ANOMALY as ANOMALY
from fusion_model.inputs.matrix import Matrix
from fusion_model.inputs.series import NO_SERIES, Summaries

if TYPE_CHECKING:
    from capture.truth.sites import Trial

Source = Literal["testbed", "nsl-kdd", "cic", "unsw-nb15"]


@dataclass(frozen=True)
class Table:
    """The numeric features, and in `rows` the categorical ones and these, which are not features:

    `label` (null if unknown); `kind`, the source's own name for the attack; `source`; and for
    slices `role`, `series_key` and `follows`, true if the row above came just before in time.
    Rows that are `context_only` are there to fill windows and raise alerts, and are not scored.
    """

    rows: pa.Table
    numbers: Matrix
    summaries: Summaries = field(default_factory=Summaries.empty)

    def __len__(self) -> int:
        return len(self.rows)

    @classmethod
    def of_records(cls, numbers: dict[str, NDArray[np.float32]], **columns: Any) -> "Table":
        """Rows that have no series."""
        matrix = Matrix(tuple(numbers), np.array(list(numbers.values()), np.float32))
        return cls(_table(columns, matrix.values.shape[1]), matrix)

    @property
    def scored(self) -> NDArray[np.bool_]:
        """The rows that are not only context."""
        return ~self.values("context_only", False)

    def text(self, name: str) -> NDArray[np.str_]:
        """A column of strings, with "" for null."""
        if name not in self.rows.column_names:
            return np.full(len(self), "")
        coded = self.rows[name].cast(pa.string()).fill_null("").combine_chunks().dictionary_encode()
        return np.take(np.array(coded.dictionary.to_pylist(), np.str_), np.asarray(coded.indices))

    def values(self, name: str, missing: bool | int) -> NDArray[Any]:
        """A column of flags or integers, with `missing` for null."""
        if name not in self.rows.column_names:
            return np.full(len(self), missing)
        return np.asarray(self.rows[name].fill_null(missing))

    def take(self, rows: NDArray[np.integer]) -> "Table":
        """The given rows. One that loses the row before it no longer follows any."""
        taken = self.rows.take(rows)
        if "follows" in taken.column_names:
            follows = self.values("follows", False)[rows] & (np.diff(rows, prepend=-2) == 1)
            taken = with_columns(taken, follows=follows)
        return Table(taken, self.numbers.take(rows), self.summaries)

    def span(self, start: int, end: int) -> "Table":
        """A view of neighbouring rows."""
        numbers = Matrix(self.numbers.names, self.numbers.values[:, start:end])
        return Table(self.rows[start:end], numbers, self.summaries)

    def blank(self, names: Iterable[str], rows: NDArray[np.bool_]) -> None:
        """Make these rows lack those of the features that the table has."""
        for name in set(names) & set(self.numbers.names):
            self.numbers.line(name)[rows] = np.nan


@dataclass(frozen=True)
class Part:
    """One run or one file, read only when needed, so that a large dataset is never held whole."""

    name: str
    source: Source
    load: Callable[[], Table]
    split: Split | None = None
    manifest: dict[str, Any] | None = None
    trial: "Trial | None" = None
    """For a user's own capture: its attacks. `site` is the name of its folder."""
    site: str = ""

    @property
    def scenario(self) -> str:
        """What the part is an instance of, for spreading like parts over splits."""
        return self.manifest["scenario"] if self.manifest else self.name


def with_columns(rows: pa.Table, **columns: Any) -> pa.Table:
    """`rows` with columns added or replaced. A string fills its column."""
    return _table(dict(zip(rows.column_names, rows.columns, strict=True)) | columns, len(rows))


def _table(columns: dict[str, Any], length: int) -> pa.Table:
    return pa.table(
        {
            name: pa.repeat(each, length) if isinstance(each, str) else each
            for name, each in columns.items()
        }
    )


def merge(tables: Sequence[Table]) -> Table:
    """One table of all the rows, each with null for the columns that its source lacks."""
    summaries, offsets = Summaries.merge([table.summaries for table in tables])
    pieces = []
    for table, offset in zip(tables, offsets, strict=True):
        keys = table.values("series_key", NO_SERIES)
        moved = np.where(keys == NO_SERIES, NO_SERIES, keys + offset)
        pieces.append(with_columns(table.rows, series_key=moved))
    rows = pa.concat_tables(pieces, promote_options="permissive")
    return Table(rows, Matrix.merge([table.numbers for table in tables]), summaries)
