import json

import pytest

import gridrange
from capture.errors import UserError
from fusion_model.alerts import Alert, Flow, read_eve
from fusion_model.evaluation.scoring import score_alerts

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
    path.write_text('{"event_type": "stats"}\n{"event_type": "alert", "tim')
    with pytest.raises(UserError, match="line 2"):
        gridrange.score(run, path)
