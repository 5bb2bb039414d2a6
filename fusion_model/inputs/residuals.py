"""The state estimator's residuals, from the readings that the sensor sees on the wire."""

from typing import Any, Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from power_grid_model.errors import PowerGridError

from capture.errors import UserError
from capture.flows.readings import entries
from fusion_model.inputs.schema import RESIDUAL_FEATURES
from powergrid.estimation import Estimator
from powergrid.lookup import PointIndex
from powergrid.telemetry import Reading
from powergrid.wiring import Wiring

_PUBLISHED: Final = ("mqtt", "goose")  # Whoever subscribes receives these, the master among them.
_LARGEST: Final = 1e12
_SETTING: Final = Reading._fields.index("setting")


class Residuals:
    """Estimates the state in each second that brings a reading, from the latest of each point.

    It takes what the control centre received: a relay's altered copy comes after its original.
    """

    def __init__(self, wiring: Wiring) -> None:
        try:
            self._estimator = Estimator(wiring.feeder)
        except PowerGridError as error:
            raise UserError(f"the wiring is no valid feeder: {str(error).strip()}") from None
        index = self._estimator.circuit.index
        points = [each for each in wiring.points if each.quantity in Reading._fields]
        self._master, self._points = wiring.master, PointIndex(points) if points else None
        self._elements = np.array([index[each.element] for each in points], int)
        self._quantities = np.array([Reading._fields.index(each.quantity) for each in points], int)
        self._published = np.array([each.protocol in _PUBLISHED for each in points], bool)
        self._ips = pa.array([each.ip for each in points], pa.string())
        self._lasts_s = np.array([2 * wiring.period_s(each) + 1 for each in points])
        self._lasts_s[self._quantities == _SETTING] = np.inf  # It holds until it is changed.
        self._told = np.full((len(index), len(Reading._fields)), np.nan)
        self._fresh_until = np.zeros_like(self._told)

    def add(self, slices: pa.Table, seconds: NDArray[np.int64]) -> NDArray[np.float32]:
        """One line for each of the `RESIDUAL_FEATURES`. Rows that carry no reading get zeros."""
        lines = np.zeros((len(RESIDUAL_FEATURES), len(slices)), np.float32)
        rows, points, values, is_own = self._received(slices)
        for now in np.split(np.arange(len(rows)), np.flatnonzero(np.diff(seconds[rows])) + 1):
            if not len(now):
                continue
            second = int(seconds[rows[now[0]]])
            places = self._elements[points[now]], self._quantities[points[now]]
            self._told[places] = values[now]
            self._fresh_until[places] = second + self._lasts_s[points[now]]
            current = np.where(self._fresh_until < second, np.nan, self._told)
            own = now[is_own[now]]
            if len(own) and (estimate := self._estimator.estimate(current, None)):
                pairs = np.unique(rows[own] * len(current) + self._elements[points[own]])
                carriers, squares = pairs // len(current), estimate.squares[pairs % len(current)]
                lines[0, carriers] = estimate.misfit / estimate.threshold
                np.maximum.at(lines[1], carriers, np.sqrt(squares.max(axis=1)))
                shares = squares.sum(axis=1) / (estimate.misfit + estimate.threshold)
                np.add.at(lines[2], carriers, shares)
        return lines

    def _received(self, slices: pa.Table) -> tuple[NDArray[Any], ...]:
        """Each mapped report in order: its row, point and value, and if the device sent it."""
        if self._points is None or "readings" not in slices.column_names:
            return (np.empty(0, int),) * 4
        readings, rows = entries(slices, "readings")
        found = self._points.find(readings)
        known = readings.select(["time", "src_ip", "dst_ip", "kind"]).take(found.rows)
        to_master = np.asarray(pc.equal(known["dst_ip"], self._master).fill_null(False))
        is_report = np.asarray(pc.equal(known["kind"], "report"))
        is_own = np.asarray(pc.equal(known["src_ip"], self._ips.take(found.points)).fill_null(True))
        counts = is_report & (to_master | self._published[found.points])
        # Not NaN or infinite, and not so large that its square is.
        kept = np.flatnonzero(counts & (np.abs(found.scaled) < _LARGEST))
        rows, times = rows[found.rows], np.asarray(known["time"])
        kept = kept[np.lexsort((times[kept], np.asarray(slices["slice_start"])[rows[kept]]))]
        return rows[kept], found.points[kept], found.scaled[kept], is_own[kept]
