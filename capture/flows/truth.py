"""Carry the labels of frames through the engine, as one integer mark a frame."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from capture.compiled.frames import HEARTBEAT
from capture.compiled.state import ROLE_SHIFT
from capture.errors import UserError
from capture.labels import ROLES
from capture.tables.sheet import Sheet, read_parquet_sheet
from capture.truth.frames import FrameLabels, frames_in
from capture.truth.words import FRAME_LABELS

_LABEL_SHIFT = 32


class Truth:
    """The labels of the frames of each source. A mark packs the role, the label and the attack."""

    def __init__(self, sources: list[str], tables: list[Any]) -> None:
        if len(tables) != len(sources):
            raise UserError(
                f"give one label file for each capture, not {len(tables)} for {len(sources)}"
            )
        self._sources = sources
        self._labels = [_read(*each) for each in zip(sources, tables, strict=True)]
        self._attacks = list(dict.fromkeys([None, *(id_ for f in self._labels for id_ in f.ids)]))
        self._marks = [self._pack(each) for each in self._labels]
        self._used = [0] * len(sources)

    def mark(self, source: int, frames: Any) -> None:
        """Give the next frames of a source their marks."""
        labels, packets = self._labels[source], np.flatnonzero(frames["link_type"] != HEARTBEAT)
        start, self._used[source] = self._used[source], self._used[source] + len(packets)
        labels.check_count(self._sources[source], self._used[source], is_all=False)
        own = slice(*np.searchsorted(labels.numbers, [start, self._used[source]]))
        frames["mark"][packets[labels.numbers[own] - start]] = self._marks[source][own]

    def check_end(self, source: int) -> None:
        """Refuse labels that belong to a capture of another length."""
        self._labels[source].check_count(self._sources[source], self._used[source])

    def columns(self, marks: Any) -> dict[str, pa.Array]:
        """The `label`, `role` and `attack_id` of rows."""
        return {
            name: pa.array(values, pa.string()).take(indices)
            for name, values, indices in (
                ("label", FRAME_LABELS, marks >> _LABEL_SHIFT & 0xFF),
                ("role", ROLES, marks >> ROLE_SHIFT),
                ("attack_id", self._attacks, marks & (1 << _LABEL_SHIFT) - 1),
            )
        }

    def _pack(self, found: FrameLabels) -> Any:
        places = {id_: place for place, id_ in enumerate(self._attacks)}
        attacks = np.array([places[id_] for id_ in found.ids], np.int64)[found.attacks]
        roles, labels = found.roles.astype(np.int64), found.labels.astype(np.int64)
        return roles << ROLE_SHIFT | labels << _LABEL_SHIFT | attacks


def _read(source: str, table: Any) -> FrameLabels:
    if table is None or isinstance(table, FrameLabels):
        return table or FrameLabels.none()
    if isinstance(table, str | PathLike):
        return frames_in(read_parquet_sheet(Path(table), may_be_empty=True))
    try:
        table = pa.table(table)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise UserError(f"the labels of {source} are not a table: {error}") from None
    name, rows = Path(f"the labels of {source}"), np.arange(1, len(table) + 1)
    return frames_in(Sheet(name, table.column_names, table.columns, rows, "row"))
