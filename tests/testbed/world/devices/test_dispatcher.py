"""The control centre's decisions, on a real power flow and with no network."""

import math
from types import SimpleNamespace

import pytest

from powergrid.telemetry import MeterReport, Reading
from testbed.planning.planner import make_plan
from testbed.planning.scenario import load_scenario
from testbed.world.devices.control_centre import ControlCentre
from testbed.world.devices.dispatcher import Dispatcher
from testbed.world.devices.plant import Plant
from testbed.world.devices.site import Site

GRID = """
from powergrid.feeder import Feeder
from testbed.grid import Grid

def build(size=0):
    feeder = Feeder.supplied_at(kv=33)
    grid = Grid(feeder)
    for upstream, bus, kv in ("source", "east", 11), ("source", "west", 11), ("west", "lane", 0.4):
        grid.controller(feeder.transformer(upstream, bus, kv=kv, rated_kw=900), (0, 0), wired=True)
        grid.meter(feeder.appliance(bus, "home", 5), (0, 0), wired=True)
    feeder.transformer("east", "fixed", kv=0.4, rated_kw=900)
    grid.meter(feeder.appliance("fixed", "home", 5), (0, 0), wired=True)
    return grid
"""


@pytest.fixture
def centre(tmp_path):
    (tmp_path / "grid.py").write_text(GRID)
    plan = make_plan(load_scenario("benign"), "benign", grid_name=str(tmp_path / "grid.py"))
    clock = SimpleNamespace(now=lambda: 0, epoch=lambda: 0)
    journal = SimpleNamespace(note=lambda *_, **__: None)
    return ControlCentre(Site(plan, None, Plant(plan), clock, journal))


@pytest.mark.parametrize(("meter", "tap"), [(1, 1), (2, 2), (3, 3), (4, 1)])
def test_a_false_voltage_moves_only_the_tap_that_feeds_it(centre, meter, tap):
    dispatcher = Dispatcher(centre)
    for device in centre.site.plan.field_devices:
        voltage_pu = 1.1 if device.name == f"meter-{meter}" else 1
        centre._tell(device, Reading(voltage_pu, 1, 0, 0), 0)
    dispatcher.cycle()
    assert centre.orders == {}
    dispatcher.cycle()
    assert centre.orders == {f"tap-changer-{tap}": -1}


@pytest.mark.parametrize("number", [math.inf, math.nan, 1e300])
def test_a_reading_that_is_no_number_is_not_filed(centre, number):
    centre._file(MeterReport("meter-1", "east", 0, Reading(number, 1, 0, 0)).encode())
    centre._file(MeterReport("meter-1", "east", number, Reading(1, 1, 0, 0)).encode())
    assert not centre.timely.any()
