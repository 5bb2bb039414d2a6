"""Turn the flow engine's one-second slices into a table, the same way in training and detection."""

from typing import Final

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fusion_model.schema import AGES
from fusion_model.series import SeriesRecorder
from fusion_model.table import Table, with_columns

_OLDEST_S: Final = 30


def slice_seconds(rows: pa.Table) -> NDArray[np.int64]:
    """The epoch second that each row covers."""
    return np.asarray(rows["slice_start"].cast(pa.int64()), np.int64) // 1_000_000_000


def slice_table(rows: pa.Table, recorder: SeriesRecorder) -> Table:
    """`rows`, which are in time order, with their series."""
    summaries, keys = recorder.add(rows, slice_seconds(rows))
    follows = np.arange(len(rows)) > 0
    features = _ageless(rows) | summaries.totals(keys)
    rows = with_columns(rows, **features, source="testbed", series_key=keys, follows=follows)
    return Table(rows, summaries)


def _ageless(rows: pa.Table) -> dict[str, NDArray[np.float32]]:
    """Ages and totals as they would be at 30 s, so that no model can tell the time into a run."""

    def column(name: str) -> NDArray[np.float32]:
        return np.asarray(rows[name], np.float32)

    share = _OLDEST_S / np.maximum(column("duration"), _OLDEST_S)
    return {
        **{name: np.minimum(column(name), _OLDEST_S) for name in (*AGES, "duration")},
        **{name: column(name) * share for name in ("src_bytes", "dst_bytes")},
        "connection_age_us": np.minimum(column("connection_age_us"), _OLDEST_S * 1e6),
    }
