"""Weighted least-squares state estimation, with the chi-squared test for bad data."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray
from power_grid_model import ComponentType, DatasetType, MeasuredTerminalType, PowerGridModel
from power_grid_model.errors import PowerGridError

from powergrid.circuit import OUTPUTS, Circuit, table
from powergrid.feeder import Feeder
from powergrid.profiles import Profiles

_VOLTAGE, _POWER = ComponentType.sym_voltage_sensor, ComponentType.sym_power_sensor
_FALSE_ALARM_RATE = 0.001
_ENERGISED_PU = 0.5


@dataclass(frozen=True)
class Estimate:
    """The state that best fits the readings, and how well it fits."""

    readings: NDArray[np.float64]
    squares: NDArray[np.float64]
    """Each element's three squared residuals, in units of their tolerances."""
    threshold: float
    suspect: str
    """The element whose reading fits worst."""

    @property
    def misfit(self) -> float:
        """The sum of the squares."""
        return float(self.squares.sum())

    @property
    def bad_data(self) -> bool:
        """Whether the readings contradict each other."""
        return self.misfit > self.threshold


def tolerances(readings: NDArray[np.float64], rated_kw: NDArray[np.float64]) -> NDArray[np.float64]:
    """The standard error allowed to each voltage, power and reactive power.

    It is wider than the instruments' noise, because readings are taken seconds apart.
    """
    power = 0.015 * np.hypot(readings[:, 1], readings[:, 2]) + 0.005 * rated_kw
    return np.column_stack([np.full_like(power, 0.003), power, power])


class Estimator:
    """Estimates a feeder's state from whichever readings have arrived."""

    def __init__(self, feeder: Feeder) -> None:
        self.circuit = circuit = Circuit(feeder)
        self._profiles = Profiles(circuit.appliances, seed=0)
        count = len(circuit.elements)
        ids = circuit.source_id + 1 + np.arange(count)
        terminals = np.full(count, MeasuredTerminalType.branch_to)
        terminals[circuit.loads] = MeasuredTerminalType.load
        self._sign = np.where(terminals == MeasuredTerminalType.load, 1e3, -1e3)
        self._voltages = table(DatasetType.update, _VOLTAGE, ids)
        self._powers = table(DatasetType.update, _POWER, ids + count)
        sensors = {
            _VOLTAGE: table(DatasetType.input, _VOLTAGE, ids, measured_object=circuit.bus_ids),
            _POWER: table(
                DatasetType.input, _POWER, ids + count,
                measured_object=np.arange(count), measured_terminal_type=terminals,
            ),
        }  # fmt: skip
        self._model = PowerGridModel(circuit.components() | sensors)

    def estimate(self, reported: NDArray[np.float64], clock_s: float | None) -> Estimate | None:
        """Fit a row of readings for each element, NaN where there is none.

        An appliance with no reading gets a loose guess from its daily profile, or without the time
        of day from that profile's mean. Returns None if the readings do not determine the state.
        """
        circuit = self.circuit
        settings = np.where(np.isnan(reported[:, 3]), circuit.initial_settings(), reported[:, 3])
        known = reported[:, 0] > _ENERGISED_PU
        values = np.where(known[:, None], reported[:, :3], [1.0, 0.0, 0.0])
        sigma = np.where(known[:, None], tolerances(values, circuit.rated_kw), np.inf)
        guess = circuit.demand_va(self._profiles.typical(clock_s), settings) / 1e3
        unknown = ~known[circuit.loads]
        guessed = circuit.loads[unknown]
        values[guessed, 1], values[guessed, 2] = guess.real[unknown], guess.imag[unknown]
        sigma[guessed, 1:] = 0.3 * circuit.rated_kw[guessed, None]

        self._voltages["u_measured"] = values[:, 0] * circuit.bus_volts
        self._voltages["u_sigma"] = sigma[:, 0] * circuit.bus_volts
        self._powers["p_measured"], self._powers["q_measured"] = values[:, 1:].T * self._sign
        self._powers["p_sigma"] = self._powers["q_sigma"] = sigma[:, 1] * 1e3
        sensors = {_VOLTAGE: self._voltages, _POWER: self._powers}
        try:
            self._model.update(update_data=circuit.switching(settings) | sensors)
            solved = self._model.calculate_state_estimation(
                output_component_types=OUTPUTS, error_tolerance=1e-6, max_iterations=50
            )
        except PowerGridError:
            return None
        fitted = circuit.readings(solved, settings)
        live = fitted[:, :1] > _ENERGISED_PU
        squares = np.where(live, ((values - fitted[:, :3]) / sigma) ** 2, 0)
        # The unknowns are each appliance's two powers and the supply's voltage.
        used = np.count_nonzero(np.isfinite(sigma) & live)
        spare = max(int(used - 2 * np.count_nonzero(live[circuit.loads]) - 1), 1)
        suspect = circuit.elements[int(squares.max(axis=1).argmax())].name
        return Estimate(fitted, squares, _chi_squared_limit(spare), suspect)


def _chi_squared_limit(degrees: int) -> float:
    """The Wilson-Hilferty quantile, which spares the emulation an import of SciPy."""
    spread = 2 / (9 * degrees)
    z = NormalDist().inv_cdf(1 - _FALSE_ALARM_RATE)
    return float(degrees * (1 - spread + z * spread**0.5) ** 3)
