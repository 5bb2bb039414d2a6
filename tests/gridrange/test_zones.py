"""Segmented networks, where the sensor stands, and users' programs."""

import os
import pty
import shutil
import subprocess
import sys

import pandas as pd
import pytest

import gridrange
from capture.errors import UserError
from testbed.planning.planner import make_plan
from testbed.planning.scenario import load_scenario

SMALL = {"size": 16, "duration": 60, "seed": 1, "network": "hwsim"}
UTILITY = (
    "from testbed.topologies import utility\ndef build(size=16):\n    grid = utility.build(size)\n"
)
FLAT = UTILITY.replace("utility", "neighbourhood")


@pytest.fixture
def script(tmp_path):
    def write(head, *lines):
        body = "".join(f"    {line}\n" for line in (*lines, "return grid"))
        (tmp_path / "grid.py").write_text(head + body)
        return tmp_path / "grid.py"

    return write


def devices(run):
    return {device["name"]: device for device in run.manifest.plan["devices"]}


def test_an_attack_in_a_segmented_grid_keeps_its_labels_across_the_router(warp, tshark, tmp_path):
    run = gridrange.run("mitm", grid="utility", out=tmp_path, **SMALL)
    (attack,), plan = run.manifest.attacks, run.manifest.plan
    assert attack.succeeded
    assert run.manifest.detection["attacks"][0]["caught"]
    assert not run.manifest.detection["false_alerts"]
    assert run.grid().groupby("device")["readings"].sum().min() > 3
    fields = ["vlan.id", "eth.src", "ip.src", "ip.id", "tcp.checksum", "ip.ttl"]
    frames = pd.DataFrame(tshark(tmp_path / "capture.pcapng", "frame", *fields), columns=fields)
    frames["role"] = run.labels()["role"].astype(object)
    assert set(frames["vlan.id"]) == {"10", "20", "30", "40"}
    tcp, packet = frames[frames["tcp.checksum"] != ""], ["ip.src", "ip.id", "tcp.checksum"]
    forged = tcp[(tcp["eth.src"] == devices(run)[attack.attackers[0]]["mac"])].query(
        "role == 'attack'"
    )
    routed = tcp[tcp["vlan.id"] == "30"].merge(
        forged[packet].drop_duplicates(), how="left", indicator=True
    )
    assert ((routed["role"] == "attack") == (routed["_merge"] == "both")).all()
    assert (routed["role"] == "attack").sum() > 3
    subnets = {zone["subnet"] for zone in plan["zones"]}
    assert all(set(found["routes"]) <= subnets for found in run.manifest.isolation.values())


def test_a_third_party_client_polls_a_device_where_the_firewall_lets_it(warp, script, tmp_path):
    if not shutil.which("mbpoll"):
        pytest.skip("mbpoll is not installed")
    poll = "mbpoll -1 -0 -t 3 -r 0 -c 1 sensor-1"
    grid = script(
        UTILITY,
        *(f"grid.program({name!r}, {poll!r})" for name in ("workstation", "workstation-4")),
        "grid.program('workstation-5', 'echo $((6 * 7)); exit 3', start_s=8)",
    )
    remarks = []
    run = gridrange.run(
        "benign",
        grid=grid,
        out=tmp_path / "run",
        on_remark=remarks.append,
        **SMALL | {"duration": 20},
    )
    assert devices(run)["workstation-4"]["zone"] == "office"
    log = (run.folder / "programs.log").read_text()
    (value,) = (line for line in log.splitlines() if "[0]:" in line)
    assert " workstation: " in value
    assert 9000 < int(value.split()[-1]) < 11000  # the voltage, in ten-thousandths
    assert "workstation-5: 42" in log
    assert sum("ended with status" in remark for remark in remarks) == 2
    assert set(run.labels()["label"]) == {"benign"}
    assert not run.manifest.altered_files(run.folder)


def test_a_program_that_spins_does_not_stop_the_clock(warp, script, tmp_path):
    grid = script(FLAT, "grid.program('server', 'while :; do :; done', start_s=18)")
    options = SMALL | {"duration": 20, "network": "wired"}
    assert gridrange.run("benign", grid=grid, out=tmp_path / "run", **options).manifest.packets


@pytest.mark.parametrize("place", ["control-centre", "backhaul", "access-point-1"])
def test_labels_follow_the_capture_of_the_sensors_place(warp, tshark, tmp_path, place):
    scenario = tmp_path / "scenario.yaml"
    scenario.write_text(
        "attacks: [{kind: tamper, attacker: laptop-2, victim: sensor-1, start: 60, duration: 80}]"
    )
    run = gridrange.run(scenario, sensor=place, out=tmp_path / "run", **SMALL)
    assert run.manifest.attacks[0].succeeded
    assert (run.folder / "air.pcapng").exists() == (place == "access-point-1")
    fields = ["eth.src", "eth.dst", "ip.src", "arp.src.proto_ipv4"]
    frames = pd.DataFrame(tshark(run.folder / "capture.pcapng", "frame", *fields), columns=fields)
    known, roles = devices(run), run.labels()["role"]
    own = {
        "control-centre": ["control-centre"],
        "backhaul": [name for name in known if known[name]["uplink"] != "switch"],
    }.get(place) or [name for name in known if known[name]["uplink"] == place]
    macs = [known[name][key] for name in own for key in ("mac", "spare_mac")]
    assert (
        frames["eth.src"].isin(macs) | frames["eth.dst"].isin([*macs, "ff:ff:ff:ff:ff:ff"])
    ).all()
    attacker = known["laptop-2"]
    claimed = frames["ip.src"] + frames["arp.src.proto_ipv4"]
    forged = (frames["eth.src"] == attacker["mac"]) & ~claimed.isin([attacker["ip"], "0.0.0.0", ""])
    assert forged.sum() > 20
    assert (roles.isin(["attack", "relayed"]) == forged).all()
    flows = run.flows()
    assert (flows["fwd_packets"] + flows["bwd_packets"]).sum() == len(
        frames
    ) + run.manifest.air_packets


def test_a_sensor_can_miss_frames_without_harming_the_grid(warp, tmp_path):
    options = SMALL | {"network": "wired"}
    whole, part = (
        gridrange.run("benign", sensor_loss=loss, out=tmp_path / str(loss), **options)
        for loss in (0, 30)
    )
    assert part.manifest.packets == pytest.approx(0.7 * whole.manifest.packets, rel=0.08)
    assert int(part.grid()["readings"].sum()) == pytest.approx(
        int(whole.grid()["readings"].sum()), rel=0.03
    )


@pytest.mark.parametrize(
    ("head", "line", "expected"),
    [
        (FLAT, "grid.zone('office', 'workstation')", "no router or firewall joins"),
        (FLAT, "grid.zone('field', 'meter-1')", "meter-1 is in the zone of access-point-1"),
        (FLAT, "grid.allow('meter', 'broker')", "has no firewall"),
        (UTILITY, "grid.allow('offce', 'broker')", "'offce', which is no zone"),
        (UTILITY, "grid.allow('office', 'broker', 'tcp/1; flush ruleset')", "is no service"),
        (UTILITY, "grid.zone('dmz', vlan=10)", "a number of its own"),
        (FLAT, "grid.program('access-point-1', 'true')", "has no address"),
        (FLAT, "grid.move('broker', [(1, (0, 0))])", "is on a cable"),
    ],
)
def test_a_mistake_in_a_grid_is_explained(script, head, line, expected):
    with pytest.raises(UserError, match=expected):
        make_plan(load_scenario("benign"), "benign", grid_name=str(script(head, line)))


def test_a_place_that_is_not_there_is_explained():
    with pytest.raises(UserError, match="did you mean 'control-centre'"):
        make_plan(load_scenario("benign"), "benign", sensor="control-center")


def test_the_shell_runs_commands_on_devices_and_inside_the_walls(readiness, tmp_path):
    if obstacle := readiness.obstacle("host", "wired"):
        pytest.skip(str(obstacle))
    command = [sys.executable, "-m", "gridrange", "run", "benign", "--shell", "--network", "wired"]
    command += ["--size", "16", "--duration", "20", "--out", tmp_path]
    keys, terminal = pty.openpty()
    os.write(keys, b"nodes\nmeter-1 ip -o route\nnobody ls\nmeter-2 getent hosts broker\n")
    done = subprocess.run(command, stdin=terminal, capture_output=True, text=True, check=True)
    manifest = pd.read_json(tmp_path / "manifest.json", typ="series")
    known = {device["name"]: device for device in manifest["plan"]["devices"]}
    (route,) = (line for line in done.stdout.splitlines() if "scope link" in line)
    assert manifest["plan"]["subnet"] in route and route.split()[-1] == known["meter-1"]["ip"]
    assert f"{known['broker']['ip']} " in done.stdout
    assert "tap-changer-1" in done.stdout and "no command or device 'nobody'" in done.stdout
    assert manifest["engine"] == "host"
