import ipaddress
from collections import Counter
from typing import get_args

import pytest

from capture.errors import UserError
from testbed.planning.plan import EventKind
from testbed.planning.planner import make_plan
from testbed.planning.scenario import load_scenario


def plan(name="mitm", **options):
    return make_plan(load_scenario(name), name, **options)


def test_a_seed_always_gives_the_same_plan():
    assert plan(seed=5, duration_s=3600) == plan(seed=5, duration_s=3600)


def test_addresses_timing_and_targets_vary_with_the_seed():
    plans = [plan(seed=seed) for seed in range(8)]
    for feature in (
        lambda p: p.devices[0].ip,
        lambda p: p.devices[0].mac,
        lambda p: p.by_name["sensor-2"].period_s,
        lambda p: p.clock_s,
        lambda p: p.attacks[0].start,
        lambda p: p.attacks[0].parameters["scale"],
    ):
        assert len(set(map(feature, plans))) == len(plans)
    assert len({p.attacks[0].victims[0] for p in plans}) > 1


def test_an_attack_leaves_the_benign_world_as_it_was():
    benign, attacked = plan("benign", seed=2), plan("mitm", seed=2)
    assert benign.devices == attacked.devices
    assert all(event in benign.events for event in attacked.events)


def test_attack_times_scale_with_the_duration():
    usual, doubled = plan().attacks[0], plan(duration_s=360).attacks[0]
    assert (doubled.start, doubled.duration) == pytest.approx(
        (2 * usual.start, 2 * usual.duration), abs=0.01
    )


def test_a_day_has_every_kind_of_benign_event():
    kinds = Counter(event.kind for event in plan("benign", duration_s=86_400).events)
    assert set(kinds) == set(get_args(EventKind))
    assert kinds.total() == pytest.approx(40 * 24, rel=0.15)


def test_the_default_grid_has_its_stations_behind_two_access_points():
    stations = Counter(d.uplink for d in plan().field_devices if d.wireless)
    assert len(stations) == 2
    assert stations.total() >= 24


@pytest.mark.parametrize(
    ("grid", "size"),
    [("neighbourhood", 16), ("neighbourhood", 250), ("microgrid", 18), ("microgrid", 100),
     ("substation", 18), ("substation", 66)],
)  # fmt: skip
def test_a_grid_has_the_size_that_is_asked_for(grid, size):
    made = plan(grid_name=grid, size=size)
    assert len(made.field_devices) == size
    addresses = [device.ip for device in made.devices] + made.spare_ips
    assert len(set(addresses)) == len(addresses)
    assert all(ipaddress.ip_address(ip) in ipaddress.ip_network(made.subnet) for ip in addresses)


def test_distance_costs_frames_on_the_cable_that_stands_in_for_the_air():
    made = plan()
    near, far = made.by_name["meter-5"].link, made.by_name["tap-changer-1"].link
    assert near.loss_percent < far.loss_percent


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("x = 1", "must define build"),
        ("def build(:", "invalid syntax"),
        (
            "from powergrid.feeder import Feeder\n"
            "Feeder.supplied_at(11).appliance('source', 'crane', 40)",
            "line 2: kind is 'crane'. Input should be 'home', 'shop'",
        ),
        (
            "from powergrid.feeder import Feeder\nfrom testbed.grid import Grid\n"
            "def build():\n    Grid(Feeder.supplied_at(11)).sensor('nowhere', at=(0, 0))",
            "line 4: the feeder has no element named 'nowhere'",
        ),
    ],
)
def test_a_bad_grid_script_is_explained(tmp_path, script, expected):
    (tmp_path / "grid.py").write_text(script)
    with pytest.raises(UserError, match=expected):
        plan("benign", grid_name=str(tmp_path / "grid.py"))
