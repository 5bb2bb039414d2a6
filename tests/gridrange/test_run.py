"""The main job, through the command, on seeds that the bundled model never saw."""

import json
from collections import Counter

import pandas as pd
import pytest

from capture.runs import Manifest
from gridrange.summary import loss_warning

pytestmark = pytest.mark.xdist_group("run")
ATTACKS = ["mitm", "dos", "replay"]


@pytest.fixture
def run(warp, made_once):
    def get(scenario):
        folder, *_ = made_once("run", scenario, "--network", "hwsim")
        return folder, Manifest.read(folder)

    return get


def devices(manifest):
    return {device["name"]: device for device in manifest.plan["devices"]}


@pytest.mark.parametrize("scenario", ATTACKS)
def test_an_attack_succeeds_and_is_caught(warp, made_once, scenario):
    folder, printed, remarks = made_once("run", scenario, "--network", "hwsim")
    manifest = Manifest.read(folder)
    (attack,) = manifest.attacks
    assert attack.succeeded
    assert manifest.detection["attacks"][0]["caught"]
    alerts = list(map(json.loads, (folder / "alerts.jsonl").read_text().splitlines()))
    assert scenario != "dos" or alerts[0]["proto"] == "UDP"
    assert scenario in {label for alert in alerts for label in alert["alert"]["metadata"]["label"]}
    assert printed.index("ALERT at") < printed.index("Attack:")
    for expected in (attack.evidence["summary"], "caught after", str(folder)):
        assert expected in printed
    assert "warp engine and the hwsim network" in remarks


def test_benign_raises_no_alert(run):
    folder, manifest = run("benign")
    assert not manifest.attacks
    assert not (folder / "alerts.jsonl").read_text()
    assert set(pd.read_parquet(folder / "flows.parquet")["label"]) == {"benign"}


@pytest.mark.parametrize("scenario", ["benign", *ATTACKS])
def test_the_folder_is_whole_and_its_frames_add_up(run, tshark, malformed, scenario):
    folder, manifest = run(scenario)
    assert {path.name for path in folder.iterdir()} == {
        "capture.pcapng", "air.pcapng", "labels.parquet", "air-labels.parquet", "flows.parquet",
        "grid.parquet", "alerts.jsonl", "journal.jsonl", "report.html", "manifest.json",
        "wiring.json",
        "planned.csv",
    }  # fmt: skip
    assert not manifest.altered_files(folder)
    assert manifest.dropped == 0
    for capture, labels, count in (
        ("capture.pcapng", "labels.parquet", manifest.packets),
        ("air.pcapng", "air-labels.parquet", manifest.air_packets),
    ):
        table = pd.read_parquet(folder / labels)
        frames = tshark(folder / capture, "frame", "frame.comment")
        assert table["frame"].tolist() == list(range(1, count + 1))
        assert not malformed(folder / capture) & set(table.query("label == 'benign'")["frame"])
        for (comment,), row in zip(frames, table.itertuples(), strict=True):
            if row.label == "benign":
                assert comment == ""
            else:
                assert comment == f"label={row.label} role={row.role} attack={row.attack_id}"
    flows = pd.read_parquet(folder / "flows.parquet")
    assert (
        flows["fwd_packets"] + flows["bwd_packets"]
    ).sum() == manifest.packets + manifest.air_packets


def test_every_device_talks_and_none_dominates(run, tshark):
    folder, manifest = run("benign")
    ends = tshark(folder / "capture.pcapng", "frame", "eth.src", "eth.dst")
    sent, seen = (
        Counter(source for source, _ in ends),
        Counter(mac for pair in ends for mac in pair),
    )
    assert manifest.packets / manifest.duration_s >= 40
    for device in devices(manifest).values():
        assert sent[device["mac"]]
        assert not device["protocol"] or seen[device["mac"]] < len(ends) / 5


def test_tshark_understands_every_protocol_and_checksum(run, tshark):
    folder, _ = run("benign")
    checks = [f"-o{protocol}.check_checksum:TRUE" for protocol in ("ip", "tcp", "udp")]
    rows = tshark(
        folder / "capture.pcapng", "frame", "frame.protocols", "_ws.expert.message", options=checks
    )
    protocols = {protocol for stack, _ in rows for protocol in stack.split(":")}
    assert {
        "mqtt",
        "modbus",
        "iec60870_asdu",
        "dnp3",
        "synphasor",
        "dhcp",
        "dns",
        "ntp",
        "http",
    } <= protocols
    complaints = [message for _, message in rows if "hecksum" in message or "CRC" in message]
    # Linux writes a sum of zero in its other, equally valid form, which tshark remarks on.
    assert not [message for message in complaints if "RFC 1624" not in message]
    voltages = tshark(
        folder / "capture.pcapng", "iec60870_asdu.typeid == 13", "iec60870_asdu.float"
    )
    assert all(0.9 < float(values.split(",")[0]) < 1.1 for (values,) in voltages[:5])


def test_the_air_has_beacons_and_every_stations_handshake(run, tshark):
    folder, manifest = run("benign")
    beacons = tshark(
        folder / "air.pcapng", "wlan.fc.type_subtype == 8 && wlan.rsn.version", "wlan.bssid"
    )
    assert len(beacons) > 2 * 9 * manifest.duration_s
    finished = tshark(folder / "air.pcapng", "wlan_rsna_eapol.keydes.msgnr == 4", "wlan.sa")
    stations = {d["mac"] for d in devices(manifest).values() if d["uplink"] != "switch"}
    assert stations <= {mac for (mac,) in finished}


def test_links_have_delay_and_the_reports_follow_the_power_flow(run, tshark):
    folder, manifest = run("benign")
    assert manifest.impairments == ["rate", "delay", "loss"]
    round_trips = tshark(folder / "capture.pcapng", "modbus.response_time", "modbus.response_time")
    assert 0.003 < pd.Series([float(time) for (time,) in round_trips]).median() < 0.05
    states = pd.read_parquet(folder / "grid.parquet").query("readings > 0")
    assert set(states["device"]) == {name for name, d in devices(manifest).items() if d["protocol"]}
    assert (states["reported_voltage_pu"] - states["voltage_pu"]).abs().median() < 0.002
    assert states["bad_data"].mean() < 0.1


def test_no_device_has_a_way_out(run):
    _, manifest = run("mitm")
    assert manifest.isolation.pop("switch")["routes"] == []
    assert set(manifest.isolation) == set(devices(manifest))
    for found in manifest.isolation.values():
        assert len(found["interfaces"]) == 1
        assert found["routes"] == [manifest.plan["subnet"]]


def test_a_replayed_frame_is_labelled_and_its_identical_original_is_not(run, tshark):
    folder, _ = run("replay")
    hashing = ["-oframe.generate_md5_hash:TRUE"]
    frames = pd.read_parquet(folder / "labels.parquet")
    frames["hash"] = [
        h for (h,) in tshark(folder / "capture.pcapng", "frame", "frame.md5_hash", options=hashing)
    ]
    segments = [int(n) for (n,) in tshark(folder / "capture.pcapng", "tcp.len > 0")]
    frames = frames[frames["frame"].isin(segments)]
    replayed = frames[frames["hash"].isin(frames.query("role == 'attack'")["hash"])]
    copies = [list(group["label"]) for _, group in replayed.groupby("hash") if len(group) > 1]
    assert len(copies) > 10
    assert all(labels[0] == "benign" and set(labels[1:]) == {"replay"} for labels in copies)


def test_mitm_labels_are_exactly_the_attackers_forgeries(run, tshark):
    """Checked from addresses, which the labelling itself never looks at."""
    folder, manifest = run("mitm")
    attacker = devices(manifest)[manifest.attacks[0].attackers[0]]
    mac, ip = attacker["mac"], attacker["ip"]
    forged = f"eth.src == {mac} && (ip.src != {ip} && !dhcp || arp.src.proto_ipv4 != {ip})"
    labels = pd.read_parquet(folder / "labels.parquet").query("label == 'mitm'")
    labels = labels.query("role != 'response'")  # to a forged segment that came twice
    assert [int(n) for (n,) in tshark(folder / "capture.pcapng", forged)] == labels[
        "frame"
    ].tolist()
    assert set(labels["role"]) == {"attack", "relayed"}


def test_air_labels_agree_with_tsharks_own_decryption(run, tshark):
    folder, manifest = run("dos")
    wifi, attacker = manifest.plan["wifi"], devices(manifest)[manifest.attacks[0].attackers[0]]
    key = [f'-ouat:80211_keys:"wpa-pwd","{wifi["passphrase"]}:{wifi["ssid"]}"']
    flood = f"ip.src == {attacker['ip']} && udp.length > 600 && !icmp"
    frames = {int(n) for (n,) in tshark(folder / "air.pcapng", flood, options=key)}
    labelled = set(
        pd.read_parquet(folder / "air-labels.parquet").query("role == 'attack'")["frame"]
    )
    assert len(frames) > 1000
    assert frames <= labelled
    look_ups = {int(n) for (n,) in tshark(folder / "air.pcapng", "arp", options=key)}
    assert labelled - frames <= look_ups


def test_a_flood_spares_the_devices_off_its_path(run):
    evidence = run("dos")[1].attacks[0].evidence
    assert evidence["delivered"] < 0.6 < 0.9 < evidence["delivered_by_others"]


def test_dropped_packets_are_announced(run):
    manifest = run("benign")[1]
    assert loss_warning(manifest) is None
    assert "dropped 12 packets" in loss_warning(manifest.model_copy(update={"dropped": 12}))
