"""The state estimator's residuals, from the readings that the sensor sees on the wire."""

from typing import Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from power_grid_model.errors import PowerGridError

from capture.errors import UserError
from fusion_model.inputs.matrix import Matrix
from fusion_model.inputs.schema import REPORT, RESIDUAL_FEATURES
from powergrid.estimation import Estimator
from powergrid.telemetry import Reading
from powergrid.wiring import Wiring

_NOBODY: Final = -1


class Residuals:
    """Estimates the state in each second that brings a reading, from the latest of each device."""

    def __init__(self, wiring: Wiring) -> None:
        try:
            self._estimator = Estimator(wiring.feeder)
        except PowerGridError as error:
            raise UserError(f"the wiring is no valid feeder: {str(error).strip()}") from None
        self._master, self._instruments = wiring.master, wiring.instruments
        self._ips = pa.array([each.ip for each in self._instruments])
        self._protocols = np.array([*(each.protocol for each in self._instruments), ""])
        index = self._estimator.circuit.index
        self._elements = np.array([index[each.element or ""] for each in self._instruments])
        self._told = np.full((len(index), len(Reading._fields)), np.nan)
        self._fresh_until = np.zeros(len(index))

    def add(
        self, rows: pa.Table, numbers: Matrix, seconds: NDArray[np.int64]
    ) -> NDArray[np.float32]:
        """One line for each of the `RESIDUAL_FEATURES`. Rows that carry no reading get zeros."""
        lines = np.zeros((len(RESIDUAL_FEATURES), len(rows)), np.float32)
        reporters, reports = self._reporters(rows), numbers.lines(REPORT)
        carrying = np.flatnonzero((reporters != _NOBODY) & (reports[0] > 0))
        for now in np.split(carrying, np.flatnonzero(np.diff(seconds[carrying])) + 1):
            if not len(now):
                continue
            second = int(seconds[now[0]])
            for reporter, report in zip(reporters[now], reports[:, now].T.tolist(), strict=True):
                self._hear(reporter, report[1 : 1 + int(report[0])], second)
            current = self._told.copy()
            current[self._fresh_until < second, :3] = np.nan  # A setting holds until it is changed.
            if estimate := self._estimator.estimate(current, None):
                own = estimate.squares[self._elements[reporters[now]]]
                lines[0, now] = estimate.misfit / estimate.threshold
                lines[1, now] = np.sqrt(own.max(axis=1))
                lines[2, now] = own.sum(axis=1) / (estimate.misfit + estimate.threshold)
        return lines

    def _reporters(self, rows: pa.Table) -> NDArray[np.int32]:
        """Each row's instrument, if the row is its own publishing or its talk with the master."""
        services = np.asarray(rows["service"])
        reporters = np.full(len(rows), _NOBODY, np.int32)
        for end, other in (("src_ip", "dst_ip"), ("dst_ip", "src_ip")):
            found = np.asarray(pc.index_in(rows[end], self._ips).fill_null(_NOBODY))
            trusted = np.asarray(pc.equal(rows[other], self._master).fill_null(False))
            own = (self._protocols[found] == services) & (trusted | (services == "mqtt"))
            reporters[own] = found[own]
        return reporters

    def _hear(self, reporter: int, numbers: list[float], second: int) -> None:
        instrument, element = self._instruments[reporter], self._elements[reporter]
        if reading := instrument.reading(numbers):
            self._told[element] = reading
            self._fresh_until[element] = second + 2 * instrument.period_s + 1
