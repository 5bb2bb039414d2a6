"""`gridrange readings` and `gridrange.readings`."""

import json
import struct
from pathlib import Path

import pandas as pd
import pytest

import gridrange
from capture.errors import UserError
from tests.capture.flows.protocols import wire
from tests.capture.flows.protocols.conversations import CONVERSATIONS
from tests.capture.flows.traffic import CASES, pcap, spaced

COLUMNS = ["time", "src_ip", "dst_ip", "protocol", "unit", "point", "value", "kind"]


def saved(path, frames):
    path.write_bytes(pcap(spaced(frames)))
    return path


def test_parquet_csv_and_dataframe_agree(cli, tmp_path):
    frames = [frame for each in CONVERSATIONS.values() for frame in each.frames()]
    capture = saved(tmp_path / "all.pcap", frames)
    frame = gridrange.readings(capture)
    assert list(frame) == COLUMNS
    assert len(frame) == sum(len(each.readings) for each in CONVERSATIONS.values())
    assert set(frame["protocol"]) == set(CONVERSATIONS) - {"sampled_values"}
    counts = json.loads(cli("readings", capture, "-o", tmp_path / "a.parquet", "--json").stdout)
    assert counts == {"packets": len(frames), "readings": len(frame), "skipped": {}}
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "a.parquet"), frame)
    gridrange.readings(capture, tmp_path / "a.csv")
    text = pd.read_csv(tmp_path / "a.csv", dtype=frame.dtypes.drop("time").to_dict())
    pd.testing.assert_frame_equal(text.astype(frame.dtypes), frame)


def test_a_point_list_gives_one_rtus_values_their_elements(tmp_path):
    for name in ("bay.yaml", "bay-points.csv"):
        text = Path("examples", name).read_text()
        (tmp_path / name).write_text(text.replace("192.0.2.10", "10.0.0.2"))
    answer = struct.pack("!BHfh", 8, 4040, 61.5, -125)
    turns = [(0, wire.modbus(1, 3, struct.pack("!HH", 0, 4))), (1, wire.modbus(1, 3, answer))]
    capture = saved(tmp_path / "rtu.pcap", wire.frames_of(502, turns))
    known = gridrange.readings(capture, wiring=tmp_path / "bay.yaml").dropna(subset="scaled")
    assert known[["element", "quantity"]].to_numpy().tolist() == [
        ["busbar", "voltage_pu"],
        ["busbar", "power_kw"],
        ["street", "power_kw"],
    ]
    assert known["scaled"].tolist() == pytest.approx([1.01, 61.5, -12.5])
    with pytest.warns(UserWarning, match="none of these points"):
        gridrange.readings(capture, wiring="examples/bay.yaml")


def test_a_name_from_the_wire_stays_text_in_a_spreadsheet(tmp_path):
    turns = [(0, wire.login()), (0, wire.publish("=1+1", '{"@a,b": 2}'))]
    gridrange.readings(saved(tmp_path / "a.pcap", wire.frames_of(1883, turns)), tmp_path / "a.csv")
    row = pd.read_csv(tmp_path / "a.csv").iloc[0]
    assert (row["unit"], row["point"], row["value"]) == ("'=1+1", "'@a,b", 2)


def test_no_readings_give_a_header_and_a_failure_leaves_nothing(tmp_path):
    gridrange.readings(CASES / "udp.pcap", tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == ",".join(COLUMNS) + "\n"
    for capture, name, cause in (
        ("udp", "a.csv", "already exists"),
        ("udp", "a.xlsx", "must end in"),
        ("garbage", "b.csv", "not a pcap"),
    ):
        with pytest.raises(UserError, match=cause):
            gridrange.readings(CASES / f"{capture}.pcap", tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]
