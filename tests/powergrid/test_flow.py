from unittest.mock import patch

import numpy as np
import pandapower
import pandapower.networks
import pytest
from pandapower.pypower.idx_bus import VM

from powergrid.baran_wu import KV, add_baran_wu
from powergrid.feeder import Appliance, Feeder, Line
from powergrid.flow import PowerFlow
from testbed.topologies import load_grid

pytestmark = pytest.mark.filterwarnings("ignore:::pandapower")
NOON_S = 12 * 3600


def in_pandapower(feeder, demand_va, supply_pu, tap):
    net, kv = pandapower.create_empty_network(), feeder.buses_kv
    number = dict(zip(kv, pandapower.create_buses(net, len(kv), list(kv.values())), strict=True))
    net.ext_grid = pandapower.networks.case33bw().ext_grid.assign(
        bus=number["source"], vm_pu=supply_pu
    )
    elements = list(feeder.elements.values())
    loads = [number[element.bus] for element in elements if isinstance(element, Appliance)]
    pandapower.create_loads(net, loads, demand_va.real / 1e6, demand_va.imag / 1e6)
    lines = [element for element in elements if isinstance(element, Line)]
    pandapower.create_lines_from_parameters(
        net, [number[line.upstream] for line in lines], [number[line.bus] for line in lines],
        1, [line.r_ohm for line in lines], [line.x_ohm for line in lines], 0, 9,
    )  # fmt: skip
    step = feeder.elements["busbar"]
    pandapower.create_transformers_from_parameters(
        net, [number["source"]], [number["busbar"]], step.rated_kw / 1e3, kv["source"],
        kv["busbar"] * (1 + tap * step.tap_step_pu),
        100 * step.resistance_pu, 100 * step.impedance_pu, 0, 0,
    )  # fmt: skip
    return voltages(net)[[number[element.bus] for element in elements]]


def voltages(net):
    """pandapower's solution. Its tables of results fail on pandas 3, so they are skipped."""
    with patch("pandapower.powerflow._extract_results"):
        pandapower.runpp(net, numba=False, tolerance_mva=1e-9)
    return net._ppc["bus"][net._pd2ppc_lookups["bus"], VM]


@pytest.mark.parametrize("grid", ["neighbourhood", "microgrid", "substation"])
def test_voltages_agree_with_pandapower(grid):
    feeder = load_grid(grid).feeder
    flow = PowerFlow(feeder, seed=1)
    flow.command("busbar", 2)
    shares, supply_pu = flow.profiles.at(NOON_S)
    expected = in_pandapower(feeder, flow.circuit.demand_va(shares, flow.settings), supply_pu, 2)
    assert flow.at(NOON_S)[:, 0] == pytest.approx(expected, abs=1e-5)


def test_the_benchmark_feeder_gives_the_published_result():
    feeder = Feeder.supplied_at(KV)
    add_baran_wu(feeder, "source")
    flow = PowerFlow(feeder, seed=0)
    state = flow.solve(flow.circuit.rated_va, 1.0)
    expected = voltages(pandapower.networks.case33bw())[1:]
    assert state[flow.circuit.lines, 0] == pytest.approx(expected, abs=1e-5)
    assert state[:, 0].min() == pytest.approx(0.9131, abs=1e-4)


def test_commands_change_the_flow():
    flow = PowerFlow(load_grid("neighbourhood").feeder, seed=1)
    row = flow.circuit.index
    before = flow.at(NOON_S)
    flow.command("busbar", 1)
    flow.command("solar-2", 0)
    flow.command("street-1-1", 0)
    after = flow.at(NOON_S)
    assert after[row["busbar"], 0] > before[row["busbar"], 0] + 0.008
    assert before[row["solar-2"], 1] < 0 == after[row["solar-2"], 1]
    assert after[row["street-1-4"], 0] == 0 < after[row["street-2-4"], 0]


@pytest.mark.parametrize(("element", "setting"), [("busbar", 9), ("home-1", 50), ("pillar", 2)])
def test_an_impossible_command_is_refused(element, setting):
    with pytest.raises(ValueError, match="cannot be set"):
        PowerFlow(load_grid("neighbourhood").feeder, seed=1).command(element, setting)


def test_load_follows_the_day():
    flow = PowerFlow(load_grid("neighbourhood").feeder, seed=1)
    import_kw = [flow.at(hour * 3600)[0, 1] for hour in range(24)]
    assert 17 <= np.argmax(import_kw) <= 21
    assert import_kw[12] < import_kw[19] / 2
