"""The physical grid, as the field devices touch it."""

import mmap
from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray

from powergrid.flow import PowerFlow
from powergrid.telemetry import MeterReport, Reading
from testbed.planning.plan import Device, Plan

_VOLTAGE_NOISE_PU, _POWER_NOISE = 0.0007, 0.004


def _shared(shape: tuple[int, ...], dtype: type) -> NDArray[Any]:
    memory = mmap.mmap(-1, int(np.prod(shape)) * np.dtype(dtype).itemsize)
    return np.ndarray(shape, dtype, buffer=memory)


class Plant:
    """The true state of every element, in memory that the attacks' process shares after a fork."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._flow = PowerFlow(plan.feeder, plan.seed)
        self._time_s = 0.0
        self.index = self._flow.circuit.index
        self.state = _shared((len(self.index), 4), float)
        self.taken_over = _shared((len(self.index),), bool)
        """Whether an attack is making the reports of each element's meter."""
        self.advance(0)

    def row(self, device: Device) -> int:
        """Where a field device's element is in the arrays."""
        assert device.element
        return self.index[device.element]

    def advance(self, time_s: float) -> None:
        """Solve the power flow for a time of the scenario."""
        self._time_s = time_s
        self.state[:] = self._flow.at(self._plan.clock_s + time_s)

    def command(self, device: Device, setting: int) -> None:
        """Move a controller. Raises ValueError if it cannot do that."""
        assert device.element
        self._flow.command(device.element, setting)
        self.advance(self._time_s)

    def true_reading(self, device: Device) -> Reading:
        """The state at a device, with no instrument's error."""
        return Reading(*self.state[self.row(device)].tolist())

    def measure(self, device: Device, rng: Random) -> Reading:
        """What a device's instruments read."""
        voltage, power, reactive, setting = self.true_reading(device)
        return Reading(
            voltage * rng.gauss(1, _VOLTAGE_NOISE_PU),
            power * rng.gauss(1, _POWER_NOISE),
            reactive * rng.gauss(1, _POWER_NOISE),
            setting,
        )

    def angle_rad(self, device: Device) -> float:
        """The voltage's angle at a device."""
        return float(self._flow.angles_rad[self.row(device)])

    def report(self, device: Device, epoch_s: float, rng: Random) -> MeterReport:
        """The message that a meter there would send."""
        assert device.element
        site = self._plan.feeder.elements[device.element].bus
        return MeterReport(device.name, site, epoch_s, self.measure(device, rng))
