import numpy as np
import pyarrow as pa
import pytest

from fusion_model.detection.incidents import incidents_of
from fusion_model.models.model import Verdicts

NO_IP = dict.fromkeys(("src_ip", "dst_ip", "conflicting_mac", "community_id")) | {"protocol": -1}
NO_IP |= dict.fromkeys(("is_command", "is_answer", "is_forgeable", "is_usual_pair"), False)
NO_IP |= {"is_announcement": False, "is_forwarded": False}
FLOOD = NO_IP | {"src_ip": "10.0.0.9", "dst_ip": "10.0.0.2", "protocol": 17, "service": "other"}
FLOOD |= {"src_mac": "02:09", "dst_mac": "02:02"}
ON_THE_AIR = NO_IP | {"src_mac": "02:09", "dst_mac": "02:a1", "service": "wifi_data"}
FAR_AWAY = ON_THE_AIR | {"src_mac": "02:a2", "dst_mac": "ff:ff:ff:ff:ff:ff"}


def alerts_of(*seconds, cleared=0, label="dos", doubt=1e-5, status="new"):
    """Each second has some kinds of row, the surest first. The last of them may be cleared."""
    rows = [
        {"src_port": 1, "dst_port": 2} | kind | {"slice_start": second}
        for second, kinds in enumerate(seconds)
        for kind in kinds
    ]
    table = pa.Table.from_pylist(rows)
    types = {name: pa.string() for name in ("src_ip", "dst_ip", "conflicting_mac")}
    types["slice_start"] = pa.timestamp("s")
    table = table.cast(pa.schema({f.name: types.get(f.name, f.type) for f in table.schema}))
    doubts = np.float32(doubt) * np.concatenate([np.arange(len(kinds)) + 1 for kinds in seconds])
    flagged = np.concatenate([np.arange(len(kinds)) < len(kinds) - cleared for kinds in seconds])
    verdicts = Verdicts(["benign", label], np.stack([doubts, 1 - doubts], axis=1), flagged)
    return [alert for alert in incidents_of(table, verdicts, 9) if alert.status == status]


def raised(*kinds, **options):
    return [alert.flow for alert in alerts_of(*[kinds] * 5, **options)]


def test_one_sure_slice_is_enough_and_one_in_doubt_is_not():
    assert [alert.time for alert in alerts_of([FLOOD])] == [1]
    assert alerts_of([FLOOD], doubt=0.01) == []
    assert [alert.time for alert in alerts_of([FLOOD], [FLOOD], doubt=0.01)] == [2]


def test_a_second_suspect_or_a_second_deed_has_its_own_incident():
    other = FLOOD | {"src_ip": "10.0.0.8", "src_mac": "02:08"}
    later = FLOOD | {"dst_ip": "10.0.0.3", "dst_mac": "02:03"}
    found = alerts_of(*[[FLOOD]] * 20, *[[FLOOD, other]] * 5, *[[]] * 15, [later])
    assert [(each.time, each.suspects[0], each.harmed[0]) for each in found] == [
        (1, "10.0.0.9", "10.0.0.2"),
        (21, "10.0.0.8", "10.0.0.2"),
        (41, "10.0.0.9", "10.0.0.3"),
    ]


def test_a_false_reading_is_its_publishers_and_not_its_subscribers():
    published = FLOOD | {"is_usual_pair": True}
    copy = published | {"src_ip": "10.0.0.1", "src_mac": "02:01", "is_forwarded": True}
    for seconds in ([[copy, published]], [[copy], [published], *[[copy]] * 10]):
        (last,) = alerts_of(*seconds, label="injection", status="closed")
        assert last.suspects == ("10.0.0.9", "02:09")


def test_an_announcement_can_be_a_flood_and_no_replay():
    netbios = FLOOD | {"dst_ip": "10.0.0.255", "is_announcement": True}
    assert (len(raised(netbios)), raised(netbios, label="replay")) == (1, [])


def test_a_flood_and_its_echoes_are_one_alert_about_its_ip_flow():
    (flow,) = raised(FAR_AWAY, ON_THE_AIR, FLOOD)
    assert (flow.src_ip, flow.dest_ip) == ("10.0.0.9", "10.0.0.2")


def test_a_busy_radio_raises_nothing_when_the_wire_shows_its_traffic_to_be_normal():
    assert raised(ON_THE_AIR, FLOOD, cleared=1) == []


def test_encrypted_frames_can_show_a_flood_and_nothing_else():
    assert raised(ON_THE_AIR)
    assert not raised(ON_THE_AIR, label="mitm")


@pytest.mark.parametrize(
    ("kinds", "count"), [([FAR_AWAY], 1), ([FLOOD, FAR_AWAY | {"service": "wifi_management"}], 2)]
)
def test_an_attack_on_the_air_is_no_echo(kinds, count):
    assert len(raised(*kinds)) == count
