"""A few thousand training slices kept with a model, so that an update does not forget them.

They have no addresses, times or readings. Public records are not kept: they are other people's.
"""

from pathlib import Path
from typing import Final

import numpy as np
import pyarrow as pa

from fusion_model.inputs.matrix import Matrix
from fusion_model.inputs.schema import CATEGORICAL
from fusion_model.inputs.series import Summaries
from fusion_model.inputs.table import Table
from fusion_model.models.card import MEMORY

_TEXTS: Final = ("label", "source", *CATEGORICAL)
_THREE_DIGITS: Final = np.uint32(0xFFFFE000)
"""Keeps a float's top ten bits of precision, which halves the file."""


def write_memory(table: Table, folder: Path) -> None:
    """Store slices, with the seconds of their devices that their series need."""
    keys = table.values("series_key", -1)
    summaries = table.summaries.behind(keys)
    np.savez_compressed(
        folder / MEMORY,
        allow_pickle=False,
        names=np.array(table.numbers.names),
        numbers=(table.numbers.values.view(np.uint32) & _THREE_DIGITS).view(np.float32),
        summary_keys=summaries.keys,
        summaries=np.ascontiguousarray(summaries.values.T),
        series_key=keys,
        follows=table.values("follows", False),
        context_only=~table.scored,
        **{name: table.text(name) for name in _TEXTS},
    )


def read_memory(folder: Path) -> Table | None:
    """Undo `write_memory`. A model of public records alone has none."""
    if not (folder / MEMORY).exists():
        return None
    with np.load(folder / MEMORY) as stored:
        rows = {name: stored[name] for name in (*_TEXTS, "series_key", "follows", "context_only")}
        return Table(
            pa.table(rows | {"remembered": np.ones(len(rows["label"]), bool)}),
            Matrix(tuple(stored["names"].tolist()), stored["numbers"]),
            Summaries(stored["summary_keys"], stored["summaries"].T),
        )
