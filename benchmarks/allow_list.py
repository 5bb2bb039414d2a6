"""The simplest detector that holds on a quiet site: flag what its normal capture never showed."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from capture.flows.stream import FlowStream
from capture.sources.files import Capture
from fusion_model.alerts import Alert
from fusion_model.evaluation.scoring import QUIET_S
from fusion_model.inputs.slices import slice_seconds

_COLUMNS = ("src_ip", "dst_ip", "service", "grid_function_code", "src_mac")


class AllowList:
    """Knows each (source, destination, service), (..., function code) and (source, MAC)."""

    def __init__(self, normal: Capture) -> None:
        self._known = {
            key
            for batch in FlowStream(normal, slice_s=1.0)
            for _, _, keys in _slices(batch)
            for key in keys
        }
        self._open: dict[tuple[str, str], tuple[int, int]] = {}
        self._numbers = count(1)

    def feed(self, batch: pa.RecordBatch | None, clock_s: float) -> list[Alert]:
        """Flags of one source and destination within a minute of each other are one incident."""
        alerts = []
        for time, ends, keys in _slices(batch) if batch else ():
            if not self._known.issuperset(keys):
                last_s, number = self._open.get(ends, (0, 0))
                is_new = time - last_s > QUIET_S
                number = next(self._numbers) if is_new else number
                self._open[ends] = time, number
                alerts.append(Alert(time, "", ends, "new" if is_new else "update", number))
        return list(dict.fromkeys(alerts))

    def finish(self) -> list[Alert]:
        """Be ready for another capture."""
        self._open.clear()
        return []


def _slices(batch: pa.RecordBatch) -> Iterator[tuple[int, tuple[str, str], list[Any]]]:
    rows = pa.Table.from_batches([batch]).filter(pc.field("protocol") > 0)
    columns = [rows[name].cast(pa.string()).to_pylist() for name in _COLUMNS]
    for second, *cells in zip(slice_seconds(rows).tolist(), *columns, strict=True):
        source, destination, service, function, mac = cells
        keys = [(source, destination, service), (source, destination, function), (source, mac)]
        yield second + 1, (source, destination), keys
