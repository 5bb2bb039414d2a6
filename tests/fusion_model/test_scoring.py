import bz2
import gzip
import json
import lzma
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import gridrange
from capture.errors import UserError
from fusion_model.alerts import Alert, Flow, read_eve
from fusion_model.detection.incidents import incidents_of
from fusion_model.evaluation.scoring import score_alerts
from fusion_model.inputs.slices import bare_slices
from fusion_model.models.model import Verdicts

CASES = Path(__file__).with_name("cases")
VICTIM = {"name": "meter", "ip": "10.0.0.2", "mac": "02:00:00:00:00:0a"}
ATTACK = {"id": "a1", "kind": "syn", "label": "dos", "succeeded": True, "devices": [VICTIM]}
ATTACK |= {"start": 100, "end": 130}


def score(*alerts):
    return score_alerts(alerts, [ATTACK], start=0, duration_s=1040)


@pytest.mark.parametrize(
    ("alert", "delay_s"),
    [
        (Alert(102, "dos", ("10.0.0.2",)), 2),
        (Alert(140, "dos", ("02:00:00:00:00:0A",)), 40),
        (Alert(103, "anomaly", ("10.0.0.2",)), 3),
        (Alert(141, "dos", ("10.0.0.2",)), None),
        (Alert(99, "dos", ("10.0.0.2",)), None),
        (Alert(102, "mitm", ("10.0.0.2",)), None),
        (Alert(102, "dos", ("10.0.0.3",)), None),
    ],
)
def test_an_alert_needs_the_right_label_device_and_time(alert, delay_s):
    result = score(alert)
    assert result.attacks[0].delay_s == delay_s
    assert result.false_alerts == len(result.missed) == (delay_s is None)
    assert result.attacks[0].mistaken_for == ("mitm" if alert.label == "mitm" else None)


def test_an_alarm_that_never_stops_catches_nothing():
    result = score(*(Alert(time, "dos", ("10.0.0.2",)) for time in range(0, 1040, 5)))
    assert (result.attacks[0].caught, result.false_alerts) == (False, 1)
    assert result.benign_alarm_s == result.benign_s == 1000


def test_alerts_a_quiet_minute_apart_are_two_incidents():
    result = score(*(Alert(time, "probe", ("10.0.0.9",)) for time in (300, 350, 500)))
    assert (result.false_alerts, result.benign_alarm_s) == (2, 170)
    assert result.false_alerts_per_day == pytest.approx(172.8)


def incident(time, label, address, number=1):
    return [
        Alert(time + later, label, (address,), status, number)
        for later, status in ((0, "new"), (10, "update"), (70, "closed"))
    ]


def test_files_joined_together_keep_their_incidents_apart():
    for start, label, address in (
        (10, "dos", "10.0.0.2"),
        (95, "dos", "10.0.0.7"),
        (95, "probe", "10.0.0.2"),
    ):
        result = score(*incident(start, label, address), *incident(102, "dos", "10.0.0.2"))
        assert (result.attacks[0].delay_s, result.false_alerts) == (2, 1)


def test_alerts_from_before_and_after_the_run_count_for_nothing():
    result = score(*incident(-30, "dos", "10.0.0.2"), Alert(5000, "dos", ("10.0.0.2",)))
    assert (result.false_alerts, result.alerts_outside, result.benign_alarm_s) == (0, 2, 0)


@pytest.mark.parametrize(
    ("alerts", "why"),
    [
        ([], "no alert named its devices"),
        (incident(80, "dos", "10.0.0.2"), "already open, raised 20 s before"),
        (incident(102, "mitm", "10.0.0.2"), "called mitm, and not dos"),
        (incident(102, "dos", "10.0.0.3"), "named none of its devices"),
        (incident(150, "dos", "10.0.0.2"), "came 20 s after its end"),
    ],
)
def test_a_miss_says_why(alerts, why):
    assert why in score(*alerts).attacks[0].why_missed


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lzma.compress, bz2.compress])
def test_a_cut_last_line_costs_only_itself(pack, tmp_path):
    path, warnings = tmp_path / "eve", []
    path.write_bytes(pack((CASES / "eve-cut-line.jsonl").read_bytes()))
    assert [alert.label for alert in read_eve(path, warnings.append)] == ["mitm"]
    assert warnings == [f"{path}, line 2, is cut short, and was passed over"]


def test_an_address_that_a_row_lacks_is_left_out():
    assert Alert(0, "dos", (None, float("nan"), "10.0.0.2")).addresses == ("10.0.0.2",)


def test_an_icmp_alert_has_its_flows_community_id(tshark):
    rows = pa.Table.from_batches(gridrange.flows(CASES / "ping.pcap", slice_s=1, stream=True))
    sure = Verdicts(["benign", "dos"], np.array([[0, 1]], np.float32), np.array([True]))
    alert, _ = incidents_of(bare_slices(rows).rows, sure, alert_evidence=1)
    theirs = tshark(
        CASES / "ping.pcap", "icmp", "communityid", options=["--enable-protocol", "communityid"]
    )
    assert [[json.loads(alert.eve_line())["community_id"]]] == theirs


def test_an_alert_is_suricata_eve_and_reads_back(tmp_path):
    flow = Flow("128.232.110.120", "66.35.250.204", 34855, 80, 6, VICTIM["mac"], VICTIM["mac"])
    alert = Alert(1.5, "dos", ("10.0.0.2",), "update", 3, 0.9, "edge", 7, ("why",), flow)
    record = json.loads(alert.eve_line())
    assert record["timestamp"] == "1970-01-01T00:00:01.500000+0000"
    assert (
        record["community_id"] == "1:LQU9qZlK+B5F3KDmev6m5PMibrg="
    )  # The specification's example.
    assert record["alert"]["metadata"]["label"] == ["dos"]
    assert record["alert"]["metadata"]["mitre_technique_id"] == ["T0814"]
    (tmp_path / "eve.json").write_text(alert.eve_line())
    assert read_eve(tmp_path / "eve.json") == [alert]


def test_a_flow_of_any_protocol_has_its_community_id():
    flows = [Flow("10.0.0.1", "10.0.0.2", 8, 0, protocol) for protocol in range(1, 256)]
    assert len({flow.eve()["community_id"] for flow in flows}) == len(flows)


def test_another_tools_alerts_are_scored_against_a_run(fresh_runs, tmp_path):
    run, path = fresh_runs["dos"], tmp_path / "eve.json"
    alert = {"timestamp": "2027-01-15T09:00:26.000000+0100", "event_type": "alert"}
    alert |= {"src_ip": "10.0.0.99", "dest_ip": "10.0.0.1", "alert": {"signature": "SYN flood"}}
    path.write_text(f'{{"event_type": "stats"}}\n\n{json.dumps(alert)}\n')
    with pytest.raises(UserError, match="--any-label"):
        gridrange.score(run, path)
    assert gridrange.score(run, path, any_label=True).attacks[0].caught
    path.write_text(json.dumps(alert | {"alert": {"metadata": {"label": ["dos"]}}}))
    assert gridrange.score(run, path).attacks[0].caught
    path.write_text('{"event_type": "stats"}\n{"event_type": "alert", "tim\n{}')
    with pytest.raises(UserError, match="line 2"):
        gridrange.score(run, path)
