"""The medium under real runs: distance, fades, neighbours, roaming, a mesh, and attacks' reach."""

import json

import pandas as pd
import pytest

import gridrange

GRID = """
from powergrid.feeder import Feeder
from testbed.grid import Grid

def build():
    feeder = Feeder.supplied_at(kv=0.4)
    grid = Grid(feeder)
    def sensor(x, y=0):
        line = feeder.line("source", f"b{len(grid.nodes())}", r_ohm=0.01, x_ohm=0.01, rated_kw=50)
        feeder.appliance(line, "home", 5)
        return grid.sensor(line, at=(x, y), period_s=0.25)
    grid.propagation("logDistance", exp=3, fading_cof=2)
    grid.access_point(at=(0, 0))
    %s
    return grid
"""


@pytest.fixture
def run(warp, tmp_path):
    def go(devices, scenario="", duration=60, network="hwsim"):
        (tmp_path / "grid.py").write_text(GRID % devices)
        head = f"grid: grid.py\nduration: {duration}\nevents_per_hour: 0\n"
        (tmp_path / "scenario.yaml").write_text(head + scenario)
        return gridrange.run(tmp_path / "scenario.yaml", network=network, out=tmp_path / "run")

    return go


@pytest.fixture
def air(tshark):
    def read(run, name):
        mac = next(d["mac"] for d in run.manifest.plan["devices"] if d["name"] == name)
        fields = (
            "frame.time_epoch",
            "wlan_radio.signal_dbm",
            "wlan_radio.data_rate",
            "wlan.fc.retry",
        )
        rows = tshark(run.folder / "air.pcapng", f"wlan.ta == {mac} && wlan.fc.type == 2", *fields)
        table = pd.DataFrame(rows, columns=["time", "signal", "rate", "retry"])
        table["retry"] = table["retry"].isin(["1", "True"])
        return table.astype(float).assign(time=lambda t: t["time"] - run.manifest.start)

    return read


def readings(run, name, first=0, last=10**6):
    states = run.grid().query("device == @name")
    return states["readings"].iloc[first:last].mean()


def journal(run, event):
    entries = map(json.loads, (run.folder / "journal.jsonl").read_text().splitlines())
    return [entry for entry in entries if entry["event"] == event]


def test_distance_lowers_the_signal_and_the_rate_and_ends_the_link(run, air):
    made = run("sensor(20); sensor(200); sensor(500)")
    near, far = air(made, "sensor-1"), air(made, "sensor-2").query("time > 20")
    assert near["signal"].mean() == pytest.approx(24 - 40.2 - 30 * 1.23, abs=1)
    assert far["signal"].mean() == pytest.approx(24 - 40.2 - 30 * 2.29, abs=1)
    assert 1.5 < far["signal"].std() < 2.5
    assert near["rate"].median() >= 48 and far["rate"].median() <= 12
    assert near["retry"].mean() < 0.02 < far["retry"].mean()
    assert readings(made, "sensor-2", 10) > 3.5
    assert readings(made, "sensor-3") == 0


@pytest.mark.parametrize("kind", ["fade", "interference"])
def test_an_event_on_the_air_has_a_strength(run, air, kind):
    events = [
        {"kind": kind, "device": "sensor-1", "start": start, "duration": 15, "strength_db": db}
        for start, db in ((10, 1), (35, 24))
    ]
    made = run("sensor(50)", f"events: {json.dumps(events)}")
    frames = air(made, "sensor-1")
    weak, strong = (frames[frames["time"].between(t + 1, t + 15)] for t in (10, 35))
    assert strong["retry"].mean() > weak["retry"].mean() + 0.05
    drop_db = weak["signal"].mean() - strong["signal"].mean()
    assert drop_db == pytest.approx(23 if kind == "fade" else 0, abs=1.5)
    assert set(made.labels()["label"]) == {"benign"}


def test_a_flood_harms_its_channel_and_no_other(run):
    flood = {"kind": "udp-flood", "attacker": "workstation", "victim": "sensor-1", "rate": 1500}
    flood |= {"size": 1400, "start": 20, "duration": 20}
    made = run(
        "grid.access_point(at=(0, 400)); sensor(150); sensor(20); sensor(20, 400)",
        f"attacks: {json.dumps([flood])}",
    )
    assert readings(made, "sensor-2", 22, 39) < 0.7 * readings(made, "sensor-2", 5, 19)
    assert readings(made, "sensor-3", 22, 39) > 0.95 * readings(made, "sensor-3", 5, 19)


@pytest.mark.parametrize(
    ("kind", "distance_m", "works"),
    [("rogue-access-point", 5, True), ("rogue-access-point", 250, False), ("jam", 2000, False)],
)
def test_an_attack_on_the_air_must_be_loud_enough(run, kind, distance_m, works):
    attack = {"kind": kind, "start": 10, "duration": 25, "distance_m": distance_m}
    made = run("sensor(60)", f"attacks: {json.dumps([attack])}", duration=40)
    assert made.manifest.attacks[0].succeeded == works
    if works:
        assert made.manifest.detection["attacks"][0]["caught"]


@pytest.mark.parametrize("network", ["hwsim", "mininet-wifi"])
def test_a_moving_station_roams_by_signal(run, readiness, network):
    if obstacle := readiness.obstacle("warp", network):
        pytest.skip(str(obstacle))
    path = "[(10, (10, 0)), (50, (290, 0))]"
    made = run(f"grid.access_point(at=(300, 0)); grid.move(sensor(10), {path})", network=network)
    (joined,) = journal(made, "joined")
    assert joined["bssid"] == made.manifest.plan["bridges"][-1]["mac"]
    assert 30 < joined["time"] - made.manifest.start < 45  # past the middle
    assert readings(made, "sensor-1", 50) > 3.5


@pytest.mark.parametrize("scenario", ["dos-syn", "mitm"])
def test_a_mesh_relays_over_hops_and_each_copy_has_its_label(warp, tshark, tmp_path, scenario):
    made = gridrange.run(scenario, grid="mesh", size=16, duration=80, network="hwsim", out=tmp_path)
    (attack,), plan = made.manifest.attacks, made.manifest.plan
    assert attack.succeeded
    assert made.grid().groupby("device")["readings"].sum().min() > 3
    fields = ("wlan.fixed.mesh_ttl", "wlan.ta", "wlan.fc.retry", "ip.src", "tcp.checksum", "ip.id")
    frames = pd.DataFrame(
        tshark(tmp_path / "air.pcapng", "frame", *fields),
        columns=["hops", "sender", "retry", "src", "sum", "id"],
    ).assign(role=pd.read_parquet(tmp_path / "air-labels.parquet")["role"].astype(object))
    frames = frames[frames["sum"] != ""]
    assert frames["hops"].nunique() >= 3
    assert frames["retry"].isin(["1", "True"]).any()
    if scenario == "dos-syn":
        forged = frames["src"].isin(plan["spare_ips"])
        assert forged.sum() > 500
        assert ((frames["role"] == "attack") == forged).all()
    else:
        wire = tshark(tmp_path / "capture.pcapng", "frame", *fields[3:])
        roles = {(*row, role) for row, role in zip(wire, made.labels()["role"], strict=True)}
        copies = set(frames[["src", "sum", "id", "role"]].itertuples(index=False, name=None))
        arrived = {each[:3] for each in roles}
        assert {each for each in copies if each[:3] in arrived} <= roles
        assert {"attack", "relayed"} <= set(frames["role"])
