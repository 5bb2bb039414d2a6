"""Mininet-WiFi's scripts as grids: ours, and upstream's own examples where there is a checkout."""

import math
from random import Random

import pytest
from pytest import approx

from capture.errors import UserError
from testbed.planning.movement import Track
from testbed.planning.planner import make_plan
from testbed.planning.scenario import load_scenario
from testbed.world.networks.upstream import find_mininet_wifi

HEAD = """
import os, subprocess, time
from mininet.log import info, setLogLevel
from mn_wifi.cli import CLI
from mn_wifi.link import mesh
from mn_wifi.net import Mininet_wifi
net = Mininet_wifi()
ap1 = net.addAccessPoint("ap1", position="0,0,0", channel="5")
"""


def plan_of(script, scenario="benign"):
    return make_plan(load_scenario(scenario), scenario, grid_name=str(script))


@pytest.fixture
def plan(tmp_path):
    def make(body, head=HEAD):
        (tmp_path / "topology.py").write_text(head + body)
        return plan_of(tmp_path / "topology.py")

    return make


@pytest.fixture
def examples():
    try:
        folder = find_mininet_wifi() / "examples"
    except UserError as error:
        pytest.skip(str(error))
    return folder if folder.is_dir() else pytest.skip("this Mininet-WiFi has no examples")


def where(plan, name, *times):
    device = plan.by_name[name]
    track = Track(device.movement, device.position, Random(0))
    return [track.at(time_s) for time_s in times]


def test_nodes_keep_their_names_places_and_roles(plan):
    made = plan("""
net.addStation("sta1", position="15,20,2", txpower=9, antennaGain=2)
net.addStation("sta2", position=[5, 5, 0], role="Breaker", protocol="dnp3")
net.addLink(ap1, net.addHost("h1"), bw=5, delay="20ms", loss=1)
net.setPropagationModel(model="logDistance", exp=4)
CLI(net)
net.addStation("late")""")
    meter, breaker, host = (made.by_name[name] for name in ("sta1", "sta2", "h1"))
    assert (meter.kind, meter.position, meter.uplink) == ("meter", (15, 20), "ap1")
    assert (meter.antenna.power_dbm, meter.antenna.gain_dbi, meter.antenna.elevation_m) == (9, 2, 2)
    assert (breaker.kind, breaker.protocol) == ("breaker", "dnp3")
    assert (host.wireless, host.link.rate_kbit_s, host.link.delay_ms) == (False, 5000, 20)
    assert (made.air.exp, made.access_points["ap1"].channel) == (4, 5)
    assert "late" not in made.by_name
    assert made.remarks == []


def test_a_range_is_where_the_signal_meets_the_noise(plan):
    made = plan('ap1.setRange(700); net.addStation("sta1", position="600,0,0")')
    station, own = made.by_name["sta1"].antenna, made.access_points["ap1"].antenna
    assert made.air.signal_dbm(own, station, 700) == approx(made.air.noise_th)
    assert made.air.signal_dbm(station, own, 600) > made.air.noise_th


def test_what_is_not_honoured_is_named_and_not_done(plan, tmp_path):
    mark = tmp_path / "touched"
    made = plan(f"""
sta1 = net.addStation("sta1", position="9000,0,0", ip="10.0.0.1/8", wlans=2, colour="red")
net.addController("c0"); net.addSwitch("s1"); net.addNAT(); net.plotGraph(); net.build()
os.system("touch {mark}"); subprocess.call(["touch", "{mark}"]); sta1.cmd("iperf -s &")
subprocess.Popen(["touch", "{mark}"])""")
    said = "\n".join(made.remarks)
    for words in (
        "ip of sta1", "wlans of sta1", "colour of sta1", "controller c0", "switch s1", "NAT",
        "plotGraph", "os.system('touch", "subprocess.call", "iperf -s", "line 13", "may never join",
    ):  # fmt: skip
        assert words in said
    assert not mark.exists()


def test_paths_and_jumps_keep_their_times(plan):
    made = plan("""
sta1, sta2 = net.addStation("sta1"), net.addStation("sta2", position="1,1,0")
net.startMobility(time=0, mob_rep=2, reverse=True)
net.mobility(sta1, "start", time=2, position="10,0,0")
net.mobility(sta1, "stop", time=12, position="60,0,0")
net.stopMobility(time=20)
net.build()
time.sleep(30)
sta2.setPosition("7,8,0")""")
    assert [x for x, _ in where(made, "sta1", 1, 7, 15, 27, 50)] == approx([10, 35, 60, 35, 10])
    assert where(made, "sta2", 29, 31) == [(1, 1), (7, 8)]


def test_a_topology_class_is_read(plan):
    made = plan(
        """
from mn_wifi.topo import Topo
class Mine(Topo):
    def build(self, count=3):
        point = self.addAccessPoint("ap1")
        for n in range(count):
            self.addLink(self.addStation(f"sta{n}"), point)
topos = {"mine": lambda: Mine()}""",
        head="",
    )
    assert [d.uplink for d in made.devices if d.kind == "meter"] == ["ap1"] * 3


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("", "it adds no station or host"),
        ("net.addStation('sta1', role='metre')", "did you mean 'meter'"),
        ("net.addStation('sta1', position='here')", "could not convert string to float: 'here'"),
        ("net.addStation('sta1'); 1 / 0", "line 9: ZeroDivisionError"),
        ("net.addStation('broker')", "'broker' is taken"),
        ("net.addStation('sta1'); net.setPropagationModel(model='ray')", "model is 'ray'"),
    ],
)
def test_a_script_that_makes_no_grid_is_explained(plan, body, expected):
    with pytest.raises(UserError, match=expected):
        plan(body)


@pytest.mark.parametrize(
    "name",
    ["simplewifitopology", "position", "mobility", "mobilityModel", "propagationModel", "handover",
     "handover_bgscan", "associationControl", "authentication", "mesh", "meshAP", "adhoc",
     "wmediumd_interference", "forwardingBySSID", "multipleWlan"],
)  # fmt: skip
def test_upstreams_examples_can_be_attacked(examples, name):
    made = plan_of(examples / f"{name}.py", "mitm")
    assert made.by_name["sta1"].kind == "meter"


def test_upstreams_mobility_is_kept(examples):
    made = plan_of(examples / "mobility.py")
    assert (made.air.model, made.air.exp) == ("logDistance", 4.5)
    assert where(made, "sta1", 1, 12) == [(40, 30), (31, 10)]
    wanderer = plan_of(examples / "propagationModel.py")
    assert math.dist(*where(wanderer, "sta1", 3, 4)) == approx(0.5)
