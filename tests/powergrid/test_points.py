"""Point maps: as people write them, and applied to readings."""

import json
import math
import struct
from pathlib import Path

import pyarrow as pa
import pytest

from capture.errors import UserError
from gridrange.wiring import read_wiring
from powergrid.feeder import Feeder
from powergrid.lookup import PointIndex

RTU, MASTER = "10.0.0.2", "10.0.0.1"
POINT_LIST = f"""ip,protocol,unit,point,element,quantity,type,scale
{RTU},modbus,1,40001,busbar,voltage_pu,float32_swapped,0.0025
{RTU},modbus,1,holding:2,street,power_kw,int16,0.1
{RTU},modbus,2,holding:2,home-1,power_kw,uint32,0.001
{RTU},iec104,,4001,street,setting,double_bit,
{RTU},dnp3,10,BO:3,street,setting,bit,
,mqtt,tele/plug,ENERGY.Power,home-1,power_kw,,0.001
"""


def wiring_in(folder, point_list=None, **fields):
    feeder = Feeder.supplied_at(11)
    feeder.transformer("source", "busbar", kv=0.4, rated_kw=100)
    feeder.line("busbar", "street", r_ohm=0.1, x_ohm=0.1, rated_kw=50)
    feeder.appliance("street", "home", 5)
    if point_list:
        (folder / "points.csv").write_text(point_list)
        fields.setdefault("points", "points.csv")
    wiring = {"feeder": feeder.model_dump(), "master": MASTER} | fields
    (folder / "wiring.json").write_text(json.dumps(wiring))
    return read_wiring(folder)


def meanings(wiring, *messages):
    """Each message is its sender, protocol, unit and points. The master's are commands."""
    rows = [
        {
            "time": float(time), "src_ip": sender, "dst_ip": RTU if sender == MASTER else MASTER,
            "protocol": protocol, "unit": unit, "point": point, "value": float(value),
            "kind": "command" if sender == MASTER else "report",
        }
        for time, (sender, protocol, unit, points) in enumerate(messages)
        for point, value in points.items()
    ]  # fmt: skip
    plain = pa.Table.from_pylist(rows)
    coded = pa.table(
        [each.dictionary_encode() if each.type == pa.string() else each for each in plain.columns],
        names=plain.column_names,
    )
    index = PointIndex(wiring.points)
    assert len(index.annotate(plain[:0])) == 0
    found, again = (
        index.annotate(table).select(["element", "quantity", "scaled"]).to_pylist()
        for table in (plain, coded)
    )
    assert found == again
    return [tuple(row.values()) if row["element"] else None for row in found]


def test_one_rtu_reports_on_several_elements_in_its_own_types(tmp_path):
    high, low = struct.unpack(">HH", struct.pack(">f", 410))
    assert meanings(
        wiring_in(tmp_path, POINT_LIST),
        (RTU, "modbus", "1", {"holding:0": low, "holding:1": high, "holding:2": 65536 - 25}),
        (RTU, "modbus", "2", {"holding:2": 1, "holding:3": 4464}),
        (RTU, "iec104", "7", {"4001": 1, "4002": 1}),
        (RTU, "iec104", "7", {"4001": 3}),
        (MASTER, "dnp3", "10", {"BO:3": 0x41}),
        (MASTER, "dnp3", "10", {"BO:3": 0x81}),
        (RTU, "dnp3", "10", {"BO:3": 1}),
        ("10.0.0.77", "mqtt", "tele/plug", {"ENERGY.Power": 1500}),
    ) == [
        ("busbar", "voltage_pu", 1.025), None, ("street", "power_kw", -2.5),
        ("home-1", "power_kw", 70), None,
        ("street", "setting", 0), None,
        ("street", "setting", None),
        ("street", "setting", 1), ("street", "setting", 0), ("street", "setting", 1),
        ("home-1", "power_kw", 1.5),
    ]  # fmt: skip


def test_another_device_unit_or_half_a_value_means_nothing(tmp_path):
    assert not any(
        meanings(
            wiring_in(tmp_path, POINT_LIST),
            ("10.0.0.3", "modbus", "1", {"holding:2": 5}),
            (RTU, "modbus", "3", {"holding:2": 5}),
            (RTU, "modbus", "1", {"input:2": 5}),
            (RTU, "modbus", "1", {"holding:0": 5}),
            (RTU, "modbus", "1", {"holding:1": 5}),
            (RTU, "modbus", "2", {"holding:2": 5}),
        )
    )


def test_a_wiring_without_points_has_the_default_map(tmp_path):
    instruments = [
        {"ip": RTU, "element": "street", "protocol": "modbus", "period_s": 2},
        {"ip": "10.0.0.3", "element": "home-1", "protocol": "mqtt", "period_s": 5},
    ]
    wiring = wiring_in(tmp_path, format_version=1, instruments=instruments)
    registers = {f"input:{n}": v for n, v in enumerate([10003, 65535, 64036, 0, 250, 1])}
    found = meanings(
        wiring,
        (RTU, "modbus", "1", registers),
        (MASTER, "modbus", "1", {"coil:0": 0}),
        ("10.0.0.3", "mqtt", "meters/any", {"v": 0.99}),
    )
    assert [each[2] for each in found if each] == [1.0003, -1.5, 0.25, 1, 0, 0.99]
    assert {wiring.period_s(point) for point in wiring.points} == {2, 5}


def test_a_point_list_from_a_spreadsheet_reads_as_a_clean_one(tmp_path):
    header, *rows = POINT_LIST.replace(",", ";").replace(";0.", ";0,").splitlines()
    header = header.title().replace("Ip", "IP address").replace("Scale", "Multiplier")
    rows = [row.replace("modbus", "Modbus TCP").replace("BO:", "bo ") for row in rows]
    spare = f"{RTU};modbus;1;40099;;;;"
    lines = ["\ufeffPoints of bay 4", "", f"{header};Notes", *(f"{r};x" for r in [*rows, spare])]
    assert wiring_in(tmp_path, "\r\n".join(lines)) == wiring_in(tmp_path, POINT_LIST)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("scale", "scael", "'scael' is unknown; name it 'scale'"),
        ("scale", "gain", "'gain' is unknown; name it 'scale'"),
        ("0.0025", "nan", "line 2: scale: .*finite"),
        ("40001", "7", "line 2: the point '7' names no table"),
        ("40001", "coil:7", "line 2: coil:7 is one bit"),
        ("busbar", "bus", "no element named 'bus'"),
        ("voltage_pu", "voltage", "line 2: quantity: .*did you mean 'voltage_pu'"),
        ("modbus,2", "modbus,1", "holding:2 is given 2 times"),
        ("modbus,2", "modbus,kW", "line 4: the unit 'kW' is not a whole number"),
        (f"{RTU},dnp3", ",dnp3", "line 6: a point needs its device's `ip`"),
    ],
)
def test_a_fault_in_a_point_list_is_named(tmp_path, old, new, cause):
    with pytest.raises(UserError, match=cause):
        wiring_in(tmp_path, POINT_LIST.replace(old, new))


def test_a_point_list_is_not_taken_from_outside_the_wirings_folder(tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "points.csv").write_text(POINT_LIST)
    with pytest.raises(UserError, match="own folder"):
        wiring_in(tmp_path / "run", points="../points.csv")


@pytest.mark.parametrize("number", [math.nan, math.inf])
@pytest.mark.parametrize("field", ["busbar", "rated_kw", "rated_kvar", "x_ohm", "tap_step_pu"])
def test_the_feeder_holds_only_finite_numbers(tmp_path, field, number):
    feeder = wiring_in(tmp_path, POINT_LIST).feeder.model_dump()
    for part in (feeder["buses_kv"], *feeder["elements"].values()):
        if field in part:
            part[field] = number
    with pytest.raises(UserError, match=f"{field}: .*finite"):
        wiring_in(tmp_path, POINT_LIST, feeder=feeder)


def test_the_example_wiring_loads():
    wiring = read_wiring("examples/bay.yaml")
    assert {wiring.period_s(point) for point in wiring.points} == {2}
    assert Path("examples/bay-points.csv").read_text() in Path("docs/wiring.md").read_text()
