"""The power flow: the true state of a feeder, given its profiles and its controllers' settings."""

import numpy as np
from numpy.typing import NDArray
from power_grid_model import DatasetType, PowerGridModel

from powergrid.circuit import LOAD, NODE, OUTPUTS, SOURCE, Circuit, table
from powergrid.feeder import SETTINGS, Feeder
from powergrid.profiles import Profiles


class PowerFlow:
    """A balanced AC power flow. Results have one row for each element, in the feeder's order."""

    def __init__(self, feeder: Feeder, seed: int) -> None:
        self.circuit = Circuit(feeder)
        self.profiles = Profiles(self.circuit.appliances, seed)
        self.settings = self.circuit.initial_settings()
        self.angles_rad = np.zeros(len(self.settings))
        self._model = PowerGridModel(self.circuit.components())
        self._loads = table(DatasetType.update, LOAD, self.circuit.loads)
        self._source = table(DatasetType.update, SOURCE, [self.circuit.source_id])

    def command(self, element: str, setting: int) -> None:
        """Move a breaker, tap or set-point. Raises ValueError if the element cannot do that."""
        number = self.circuit.index[element]
        limits = SETTINGS.get(self.circuit.elements[number].kind)
        if limits is None or not limits[0] <= setting <= limits[2]:
            raise ValueError(f"{element} cannot be set to {setting}")
        self.settings[number] = setting
        self._model.update(update_data=self.circuit.switching(self.settings))

    def at(self, clock_s: float) -> NDArray[np.float64]:
        """Solve for a time, in seconds from a midnight."""
        shares, supply_pu = self.profiles.at(clock_s)
        return self.solve(self.circuit.demand_va(shares, self.settings), supply_pu)

    def solve(self, demand_va: NDArray[np.complex128], supply_pu: float) -> NDArray[np.float64]:
        """Solve for the given complex power of each appliance."""
        self._loads["p_specified"], self._loads["q_specified"] = demand_va.real, demand_va.imag
        self._source["u_ref"] = supply_pu
        self._model.update(update_data={LOAD: self._loads, SOURCE: self._source})
        solved = self._model.calculate_power_flow(output_component_types=OUTPUTS)
        self.angles_rad = solved[NODE]["u_angle"][self.circuit.bus_ids - len(self.settings)]
        return self.circuit.readings(solved, self.settings)
