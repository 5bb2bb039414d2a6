"""The grid's spooled states, as columns of grid.parquet and as each device's history."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from powergrid.telemetry import Reading
from testbed.planning.plan import Plan
from testbed.world.capacities import TIMELY_S
from testbed.world.states import STATE

WARM_UP_S = 8
"""How long devices take to connect."""
_ROWS_PER_GROUP = 1 << 17


def columns(rows: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """Views of the records' fields, under the names that grid.parquet gives them."""
    found = {}
    for field in STATE.names or ():
        if rows[field].ndim == 1:
            found[field] = rows[field]
            continue
        prefix = "" if field == "true" else f"{field}_"
        for quantity, values in zip(Reading._fields, rows[field].T, strict=False):
            found[prefix + quantity] = values
    return found


def write_states(plan: Plan, source: Path, target: Path) -> None:
    """Write grid.parquet."""
    names = [device.name for device in plan.field_devices]
    rows_at_once = max(_ROWS_PER_GROUP // len(names), 1) * len(names)

    def table(rows: NDArray[Any]) -> Any:
        values = {name: np.ascontiguousarray(column) for name, column in columns(rows).items()}
        keys = {
            "time": pa.array(values.pop("time") * 1000, pa.timestamp("ms", "UTC")),
            "device": pa.array(names).take(np.arange(len(rows)) % len(names)),
        }
        return pa.table(keys | values)

    schema = table(np.empty(0, STATE)).schema
    with source.open("rb") as file, pq.ParquetWriter(target, schema, compression="zstd") as writer:
        while len(rows := np.fromfile(file, STATE, rows_at_once)):
            writer.write_table(table(rows))


def due_readings(rows: NDArray[Any], period_s: float) -> tuple[NDArray[Any], NDArray[Any]]:
    """From one device's rows: when each reading came on time, and when each lost one was due.

    A reading is lost where the gap between two that came has room for it.
    """
    if not len(rows):
        return np.empty(0), np.empty(0)
    timely = rows[rows["readings"] > 0]
    counts = timely["readings"].astype(int)
    taken = timely["time"] - np.clip(timely["reported_age_s"].astype(float), 0, TIMELY_S + 1)
    first, last = float(rows["time"][0]), float(rows["time"][-1])
    # The rows' two ends stand in for readings, so that a silence which reaches one is counted.
    since = np.append(first, taken)
    gaps = np.append(taken, last - min(period_s, TIMELY_S)) - since
    lost = np.maximum(np.round(gaps / period_s).astype(int) - np.append(counts, 1), 0)
    return (
        np.repeat(taken, counts) - _ranks(counts) * min(period_s, 1 / counts.max(initial=1)),
        np.repeat(since, lost) + (_ranks(lost) + 1) * period_s,
    )


def _ranks(counts: NDArray[Any]) -> NDArray[Any]:
    """0, 1, 2, 0, 1 for the counts 3 and 2."""
    return np.asarray(np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts))
