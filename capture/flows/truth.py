"""Carry the labels of frames through the engine, as one integer mark a frame."""

import re
from os import PathLike
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from capture.compiled.frames import HEARTBEAT
from capture.compiled.state import ROLE_SHIFT
from capture.errors import UserError
from capture.labels import LABELS, ROLES

_LABEL_SHIFT = 32
_PLAIN_TEXT = re.compile(r'\w[^,"\r\n]*')  # Safe in a CSV file, and no formula in a spreadsheet.
_COLUMNS = ["frame", "label", "role", "attack_id"]


class Truth:
    """The labels of the frames of each source. A mark packs the role, the label and the attack."""

    def __init__(self, sources: list[str], tables: list[Any]) -> None:
        if len(tables) != len(sources):
            raise UserError(
                f"give one label file for each capture, not {len(tables)} for {len(sources)}"
            )
        self._sources = sources
        self._attacks: list[str | None] = [None]
        self._marks = [
            None if table is None else self._pack(source, table)
            for source, table in zip(sources, tables, strict=True)
        ]
        self._used = [0] * len(sources)

    def mark(self, source: int, frames: Any) -> None:
        """Give the next frames of a source their marks."""
        if (marks := self._marks[source]) is None:
            return
        packets = np.flatnonzero(frames["link_type"] != HEARTBEAT)
        start, self._used[source] = self._used[source], self._used[source] + len(packets)
        if self._used[source] > len(marks):
            self.check_end(source)
        frames["mark"][packets] = marks[start : self._used[source]]

    def check_end(self, source: int) -> None:
        """Refuse labels that belong to a capture of another length."""
        marks, used = self._marks[source], self._used[source]
        if marks is not None and used != len(marks):
            raise UserError(
                f"{self._sources[source]} has {'more' if used > len(marks) else 'fewer'} frames"
                f" than its {len(marks):,} labels, so they are not its labels"
            )

    def columns(self, marks: Any) -> dict[str, pa.Array]:
        """The `label`, `role` and `attack_id` of rows."""
        return {
            name: pa.array(values, pa.string()).take(indices)
            for name, values, indices in (
                ("label", LABELS, marks >> _LABEL_SHIFT & 0xFF),
                ("role", ROLES, marks >> ROLE_SHIFT),
                ("attack_id", self._attacks, marks & (1 << _LABEL_SHIFT) - 1),
            )
        }

    def _pack(self, source: str, table: Any) -> Any:
        try:
            if isinstance(table, str | PathLike):
                table = pq.ParquetFile(table).read()
            table = pa.table(table).select(_COLUMNS).sort_by("frame")
            label, role, attack = (table[name].cast(pa.string()) for name in _COLUMNS[1:])
        except (pa.ArrowException, KeyError) as error:
            raise UserError(
                f"the labels of {source} must be a Parquet table of {', '.join(_COLUMNS)}: {error}"
            ) from None
        if not np.array_equal(table["frame"].to_numpy(), np.arange(1, len(table) + 1)):
            raise UserError(f"the labels of {source} must have one row for each frame, from 1")
        ids = attack.unique().drop_null().to_pylist()
        if odd := [id_ for id_ in ids if not _PLAIN_TEXT.fullmatch(id_)]:
            raise UserError(
                f"the labels of {source} hold the attack id {odd[0]!r}; an id starts with a letter"
                " or digit, and has no comma, quote or line break"
            )
        self._attacks = list(dict.fromkeys(self._attacks + ids))
        labels, roles, attacks = (
            _indices(source, column, known)
            for column, known in ((label, LABELS), (role, ROLES), (attack, self._attacks))
        )
        if np.any((labels == LABELS.index("benign")) != (roles == ROLES.index("normal"))):
            raise UserError(f"in the labels of {source}, `benign` and `normal` must go together")
        return roles << ROLE_SHIFT | labels << _LABEL_SHIFT | attacks


def _indices(source: str, column: pa.ChunkedArray, known: Any) -> Any:
    indices = pc.index_in(column, pa.array(known, pa.string()))
    if indices.null_count:
        unknown = column.filter(indices.is_null())[0].as_py()
        raise UserError(f"the labels of {source} hold {unknown!r}; use one of {', '.join(known)}")
    return indices.to_numpy().astype(np.int64)
