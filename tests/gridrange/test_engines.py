"""Each engine and network, a user's own grid, and how a run ends."""

import json
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest

from capture.runs import Manifest

SMALL = ["--size", "16", "--seed", "1"]


def needs(readiness, engine, network):
    if obstacle := readiness.obstacle(engine, network):
        pytest.skip(f"{network} on {engine} cannot run here: {obstacle}")


@pytest.mark.parametrize(
    ("engine", "network"),
    [("warp", "mininet-wifi"), ("warp", "wired"), ("host", "wired"), ("host", "hwsim")],
)
def test_mitm_works_on(readiness, cli, tmp_path, engine, network):
    needs(readiness, engine, network)
    cli(
        "run",
        "mitm",
        *SMALL,
        "--duration",
        30,
        "--engine",
        engine,
        "--network",
        network,
        "--out",
        tmp_path,
    )
    manifest = Manifest.read(tmp_path)
    assert (manifest.engine, manifest.network) == (engine, network)
    assert manifest.attacks[0].succeeded
    assert (tmp_path / "air.pcapng").exists() == (network != "wired")
    assert {"attack", "relayed"} <= set(pd.read_parquet(tmp_path / "labels.parquet")["role"])


def test_the_example_grid_and_scenario_run(warp, cli, tmp_path):
    cli("run", "examples/farm-attack.yaml", "--out", tmp_path)
    manifest = Manifest.read(tmp_path)
    assert manifest.grid == "farm"
    assert [attack.succeeded for attack in manifest.attacks] == [True, False]
    assert "never arose" in manifest.attacks[1].evidence["summary"]


def test_benign_events_look_alarming_and_are_benign(warp, cli, tshark, malformed, tmp_path):
    cli("run", "busy-day", *SMALL, "--network", "hwsim", "--out", tmp_path)
    plan, capture = Manifest.read(tmp_path).plan, tmp_path / "capture.pcapng"
    devices = {device["name"]: device for device in plan["devices"]}
    subject = {event["kind"]: devices[event["device"]] for event in plan["events"]}
    journal = pd.DataFrame(map(json.loads, (tmp_path / "journal.jsonl").read_text().splitlines()))
    assert set(pd.read_parquet(tmp_path / "labels.parquet")["label"]) == {"benign"}
    assert not malformed(capture)

    new = subject["replacement"]
    assert tshark(capture, f"eth.src == {new['spare_mac']} && ip.src == {new['ip']} && tcp.len > 0")
    assert len(tshark(capture, f"ip.dst == {subject['firmware']['ip']} && tcp.len > 1000")) > 50
    assert len(tshark(capture, "icmp.type == 8")) >= 12
    assert len(tshark(capture, "mqtt.msgtype == 1")) > 2 * 6  # the meters connected again
    assert journal.query("event == 'login'")["accepted"].any()
    roamed = journal[
        (journal["event"] == "joined") & (journal["device"] == subject["roam"]["name"])
    ]
    assert roamed["bssid"].nunique() == 2
    states = pd.read_parquet(tmp_path / "grid.parquet")
    for kind in ("switching", "line-fault"):
        settings = states[states["device"] == subject[kind]["name"]]["setting"]
        assert (settings.min(), settings.iloc[-1]) == (0, 1)
    assert (states.groupby("device").tail(15).groupby("device")["readings"].sum() > 0).all()


def start(folder, engine, *arguments):
    command = [sys.executable, "-m", "gridrange", "run", "mitm", *SMALL, "--engine", engine]
    return subprocess.Popen(
        [*command, "--out", folder, *arguments], stderr=subprocess.PIPE, text=True
    )


def machine():
    return socket.if_nameindex(), Path("/proc/mounts").read_text()


@pytest.mark.parametrize("engine", ["warp", "host"])
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_leaves_nothing_behind(readiness, tmp_path, engine, how):
    needs(readiness, engine, "wired")
    before, folder = machine(), tmp_path / "run"
    run = start(folder, engine, "--duration", "2000", "--network", "wired")
    while not (folder / ".spool" / "capture.pcapng").exists():
        assert run.poll() is None, run.stderr.read()
        time.sleep(0.1)
    family = psutil.Process(run.pid).children(recursive=True)
    assert len(family) > 10
    run.send_signal(how)
    assert "Traceback" not in run.communicate()[1]
    _, alive = psutil.wait_procs(family, timeout=5)
    assert run.returncode != 0
    assert not [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]
    assert machine() == before
    assert not (folder / "manifest.json").exists()
    assert folder.exists() == (how == signal.SIGKILL)


def test_ctrl_c_removes_only_what_the_run_wrote(warp, tmp_path):
    run = start(tmp_path, "warp", "--duration", "2000", "--network", "wired")
    while not (tmp_path / ".spool" / "emulation.log").exists():
        assert run.poll() is None, run.stderr.read()
        time.sleep(0.1)
    for name in ("thesis.txt", "capture.pcapng"):
        (tmp_path / name).write_text("mine")
    run.send_signal(signal.SIGINT)
    run.communicate()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine", "mine"]


def test_a_run_goes_on_when_nobody_reads_it(warp, tmp_path):
    command = [sys.executable, "-m", "gridrange", "run", "mitm", *SMALL, "--duration", "30"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([*command, "--network", "wired", "--out", tmp_path], **pipes) as run:
        run.stdout.readline()
        run.stdout.close()
        (tmp_path / "notes.txt").write_text("mine")
    assert run.returncode == 0
    manifest = Manifest.read(tmp_path)
    assert manifest.detection["attacks"][0]["caught"]
    assert "notes.txt" not in (tmp_path / "manifest.json").read_text()


def test_two_runs_at_once_give_what_each_gives_alone(warp, tmp_path):
    runs = [start(tmp_path / name, "warp", "--duration", "40") for name in "ab"]
    assert [run.wait() for run in runs] == [0, 0]
    first, second = (Manifest.read(tmp_path / name) for name in "ab")
    assert first.plan == second.plan
    assert first.attacks[0].succeeded and second.attacks[0].succeeded
    assert first.packets == pytest.approx(second.packets, rel=0.05)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["mitn"], "did you mean 'mitm'?"),
        (["mitm", "--grid", "microgird"], "did you mean 'microgrid'?"),
        (["mitm", "--engine", "wrap"], "did you mean 'warp'?"),
        (["mitm", "--duration", "1"], "the duration must be from 20"),
        (["dos-deauth", "--network", "wired"], "attacks the radio link"),
    ],
)
def test_a_mistake_gets_one_line(cli, tmp_path, arguments, expected):
    done = cli("run", *arguments, check=False, cwd=tmp_path)
    assert done.returncode == 1
    assert done.stderr.count("\n") == 1
    assert expected in done.stderr
    assert not list(tmp_path.iterdir())


def test_an_existing_folder_is_left_as_it_is(readiness, cli, tmp_path):
    needs(readiness, "host", "wired")
    (tmp_path / "thesis.txt").write_text("mine")
    assert "already exists" in cli("run", "mitm", "--out", tmp_path, check=False).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_list_names_what_is_built_in(cli):
    names = json.loads(cli("list", "--json").stdout)
    assert {"benign", "mitm", "dos", "replay"} <= set(names["scenarios"])
    assert names["grids"] == ["mesh", "microgrid", "neighbourhood", "substation", "utility"]
    assert "ARP poisoning" in cli("list").stdout
