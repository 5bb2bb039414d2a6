"""A feeder in power-grid-model's terms, shared by the power flow and the state estimator."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from power_grid_model import BranchSide, ComponentType, DatasetType, WindingType, initialize_array

from powergrid.feeder import SETTINGS, Appliance, Feeder, Line, Transformer

Dataset = dict[Any, Any]
NODE, LINE, TRANSFORMER = ComponentType.node, ComponentType.line, ComponentType.transformer
LOAD, SOURCE = ComponentType.sym_load, ComponentType.source
OUTPUTS = [NODE, LINE, TRANSFORMER, LOAD]


def table(dataset: DatasetType, component: ComponentType, ids: Any, **columns: Any) -> Any:
    """Build one of the library's tables from columns."""
    rows = initialize_array(dataset, component, len(ids))
    for name, values in {"id": ids, **columns}.items():
        rows[name] = values
    return rows


class Circuit:
    """Numbers the feeder's elements from 0 in their order, then its buses, then the source."""

    def __init__(self, feeder: Feeder) -> None:
        self.elements = list(feeder.elements.values())
        self.index = {name: number for number, name in enumerate(feeder.elements)}
        self._buses_kv = feeder.buses_kv
        self._bus_ids = {bus: len(self.elements) + n for n, bus in enumerate(feeder.buses_kv)}
        self.source_id = len(self.elements) + len(self._bus_ids)
        self.bus_ids = np.array([self._bus_ids[element.bus] for element in self.elements])
        self.bus_volts = np.array([feeder.buses_kv[e.bus] * 1e3 for e in self.elements])
        self.rated_kw = np.array([element.rated_kw for element in self.elements])
        self.appliances = [e for e in self.elements if isinstance(e, Appliance)]
        self.rated_va = np.array([complex(a.rated_kw, a.rated_kvar) * 1e3 for a in self.appliances])
        self.lines, self.transformers, self.loads = (
            np.flatnonzero([isinstance(element, kind) for element in self.elements])
            for kind in (Line, Transformer, Appliance)
        )
        self._controlled = np.array([a.kind in SETTINGS for a in self.appliances], dtype=bool)
        self._switching = {
            LINE: table(DatasetType.update, LINE, self.lines),
            TRANSFORMER: table(DatasetType.update, TRANSFORMER, self.transformers),
        }

    def initial_settings(self) -> NDArray[np.float64]:
        """Every element's setting before any command."""
        return np.array([SETTINGS.get(e.kind, (0, 0, 0))[1] for e in self.elements], dtype=float)

    def demand_va(
        self, shares: NDArray[np.float64], settings: NDArray[np.float64]
    ) -> NDArray[np.complex128]:
        """The appliances' complex power, from their profiles and their set-points."""
        limits = np.where(self._controlled, settings[self.loads] / 100, 1)
        return np.asarray(self.rated_va * shares * limits)

    def switching(self, settings: NDArray[np.float64]) -> Dataset:
        """The update that puts breakers and taps at these settings."""
        lines = self._switching[LINE]
        lines["from_status"] = lines["to_status"] = settings[self.lines]
        self._switching[TRANSFORMER]["tap_pos"] = settings[self.transformers]
        return dict(self._switching)

    def readings(self, solved: Dataset, settings: NDArray[np.float64]) -> NDArray[np.float64]:
        """A row for each element, in the order of `Reading`. Branches are read at the far end."""
        rows = np.empty((len(self.elements), 4))
        rows[:, 0] = solved[NODE]["u_pu"][self.bus_ids - len(self.elements)]
        for component, numbers in ((LINE, self.lines), (TRANSFORMER, self.transformers)):
            if len(numbers):
                rows[numbers, 1] = solved[component]["p_to"] / -1e3
                rows[numbers, 2] = solved[component]["q_to"] / -1e3
        rows[self.loads, 1] = solved[LOAD]["p"] / 1e3
        rows[self.loads, 2] = solved[LOAD]["q"] / 1e3
        rows[:, 3] = settings
        return rows

    def components(self) -> Dataset:
        """The library's input tables."""
        new = DatasetType.input
        lines = [e for e in self.elements if isinstance(e, Line)]
        steps = [e for e in self.elements if isinstance(e, Transformer)]
        lowest_tap, _, highest_tap = SETTINGS["transformer"]

        def ends(branches: list[Line] | list[Transformer]) -> dict[str, Any]:
            return {
                "from_node": [self._bus_ids[branch.upstream] for branch in branches],
                "to_node": [self._bus_ids[branch.bus] for branch in branches],
                "from_status": 1,
                "to_status": 1,
            }

        return {
            NODE: table(
                new, NODE, list(self._bus_ids.values()),
                u_rated=[kv * 1e3 for kv in self._buses_kv.values()],
            ),
            SOURCE: table(
                new, SOURCE, [self.source_id],
                node=self._bus_ids["source"], status=1, u_ref=1.0, sk=1e13,
            ),
            LOAD: table(
                new, LOAD, self.loads,
                node=self.bus_ids[self.loads], status=1, type=0, p_specified=0, q_specified=0,
            ),
            LINE: table(
                new, LINE, self.lines, **ends(lines),
                r1=[line.r_ohm for line in lines], x1=[line.x_ohm for line in lines], c1=0, tan1=0,
            ),
            TRANSFORMER: table(
                new, TRANSFORMER, self.transformers, **ends(steps),
                u1=[self._buses_kv[t.upstream] * 1e3 for t in steps],
                u2=self.bus_volts[self.transformers],
                sn=[t.rated_kw * 1e3 for t in steps],
                uk=[t.impedance_pu for t in steps],
                pk=[t.resistance_pu * t.rated_kw * 1e3 for t in steps],
                i0=0, p0=0, clock=0, winding_from=WindingType.wye_n, winding_to=WindingType.wye_n,
                tap_side=BranchSide.to_side, tap_pos=0, tap_nom=0,
                tap_min=lowest_tap, tap_max=highest_tap,
                tap_size=[t.tap_step_pu * self._buses_kv[t.bus] * 1e3 for t in steps],
            ),
        }  # fmt: skip
