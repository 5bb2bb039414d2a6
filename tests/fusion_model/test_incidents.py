import numpy as np
import pyarrow as pa
import pytest

from fusion_model.detection.incidents import incidents_of
from fusion_model.models.model import Verdicts

NO_IP = dict.fromkeys(("src_ip", "dst_ip", "conflicting_mac", "community_id")) | {"protocol": -1}
FLOOD = NO_IP | {"src_ip": "10.0.0.9", "dst_ip": "10.0.0.2", "protocol": 17, "service": "other"}
FLOOD |= {"src_mac": "02:09", "dst_mac": "02:02"}
ON_THE_AIR = NO_IP | {"src_mac": "02:09", "dst_mac": "02:a1", "service": "wifi_data"}
FAR_AWAY = ON_THE_AIR | {"src_mac": "02:a2", "dst_mac": "ff:ff:ff:ff:ff:ff"}


def raised(*kinds, cleared=0, label="dos"):
    """Each kind of row comes for five seconds, the surest first. The last may be cleared."""
    rows = [
        kind | {"slice_start": second, "src_port": 1, "dst_port": 2}
        for second in range(5)
        for kind in kinds
    ]
    table = pa.Table.from_pylist(rows)
    types = {name: pa.string() for name in ("src_ip", "dst_ip", "conflicting_mac")}
    types["slice_start"] = pa.timestamp("s")
    table = table.cast(pa.schema({f.name: types.get(f.name, f.type) for f in table.schema}))
    doubts = np.tile(np.float32(1e-5) * np.arange(1, len(kinds) + 1), 5)
    flagged = np.tile(np.arange(len(kinds)) < len(kinds) - cleared, 5)
    verdicts = Verdicts(["benign", label], np.stack([doubts, 1 - doubts], axis=1), flagged)
    return [alert.flow for alert in incidents_of(table, verdicts, 9) if alert.status == "new"]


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
