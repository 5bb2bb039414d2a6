"""Point maps: which address of which device is which quantity of which element."""

import re
from ipaddress import ip_address
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, model_validator

from powergrid.feeder import SETTINGS, Element

Address = Annotated[str, AfterValidator(lambda text: str(ip_address(text)))]
EmulatedProtocol = Literal["mqtt", "modbus", "iec104", "dnp3", "c37118"]
Protocol = Literal[EmulatedProtocol, "goose", "mms"]
Quantity = Literal[
    "voltage_pu", "power_kw", "reactive_kvar", "setting", "angle_rad", "current_a", "frequency_hz"
]
PointType = Literal[
    "number", "bit", "double_bit", "int16", "uint16", "int32", "uint32", "float32", "int64",
    "uint64", "float64", "int32_swapped", "uint32_swapped", "float32_swapped", "int64_swapped",
    "uint64_swapped", "float64_swapped",
]  # fmt: skip

CROB_STATES = {0x03: 1, 0x04: 0, 0x41: 1, 0x81: 0}
"""What DNP3's control codes latch on, latch off, close and trip do to a two-state output."""
DOUBLE_BIT_STATES = {1: 0, 2: 1}
"""A double bit's other two values say that the switch is moving, or faulty."""

_MODBUS_TABLES = {"0": "coil", "1": "discrete", "3": "input", "4": "holding"}
_TABLES = {
    "modbus": tuple(_MODBUS_TABLES.values()),
    "dnp3": ("AI", "AO", "BI", "BO", "DBI", "counter", "frozen_counter", "frozen_AI"),
}
_HIGHEST_UNIT = {"modbus": 255, "dnp3": 65535, "iec104": 65535, "c37118": 65535}


class Point(BaseModel):
    """One row of a point map. The quantity is the value on the wire times `scale`, plus `offset`.

    `unit` and `point` are spelt as `gridrange readings` writes them. No `unit` means any.
    """

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    ip: Address | None = None
    protocol: Protocol
    unit: str | None = None
    point: str
    element: str
    quantity: Quantity
    type: PointType = "number"
    scale: float = 1
    offset: float = 0
    kind: Literal["report", "command"] = "report"

    @model_validator(mode="before")
    @classmethod
    def _respell(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(protocol := given.get("protocol"), str):
            return given
        given = dict(given)
        if given.get("point") is not None:
            given["point"] = _spelt(protocol, str(given["point"]).strip())
        if given.get("unit") is not None and protocol in _HIGHEST_UNIT:
            given["unit"] = _whole(str(given["unit"]), _HIGHEST_UNIT[protocol], "unit")
        return given

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if not self.scale:
            raise ValueError("a scale of 0 would hide the value")
        if self.ip is None and not (self.unit and self.protocol in ("mqtt", "goose")):
            raise ValueError("a point needs its device's `ip`")
        if self.registers > 1 and self.table not in ("input", "holding"):
            raise ValueError(f"{self.point} is one bit, so it cannot be {self.type}")
        return self

    @property
    def address(self) -> tuple[str | None, str, str | None, str]:
        """What a reading must match. A topic or a GOOSE block is its own address, from any host."""
        published = self.unit and self.protocol in ("mqtt", "goose")
        return None if published else self.ip, self.protocol, self.unit, self.point

    @property
    def table(self) -> str:
        """The `holding` of `holding:7`."""
        return self.point.rpartition(":")[0]

    @property
    def index(self) -> int:
        """The 7 of `holding:7`, or an IEC 104 object's address."""
        return int(self.point.rpartition(":")[2])

    @property
    def machine_type(self) -> str:
        """NumPy's name for the type, or that of one Modbus register if it has none."""
        plain = self.type.removesuffix("_swapped")
        return plain if plain[-1].isdigit() else "uint16"

    @property
    def registers(self) -> int:
        """How many rows of readings make one value. Only Modbus splits a value."""
        return int(self.machine_type[-2:]) // 16 if self.protocol == "modbus" else 1

    @property
    def swapped(self) -> bool:
        """Whether the least significant register comes first."""
        return self.type.endswith("_swapped")


def _whole(text: str, highest: int, what: str) -> str:
    digits = re.fullmatch(r"\s*([0-9]{1,12})([.,]0+)?\s*", text)
    if not digits or int(digits[1]) > highest:
        raise ValueError(f"the {what} {text[:40]!r} is not a whole number from 0 to {highest}")
    return str(int(digits[1]))


def _spelt(protocol: str, point: str) -> str:
    if protocol == "iec104":
        return _whole(point, 2**24 - 1, "object address")
    if protocol not in _TABLES:
        return point
    # Modbus manuals count from 1, behind a digit for the table.
    manual = re.fullmatch(r"([0134])([0-9]{4,5})(\.0+)?", point)
    if protocol == "modbus" and manual and 0 < int(manual[2]) <= 65536:
        return f"{_MODBUS_TABLES[manual[1]]}:{int(manual[2]) - 1}"
    tables = {table.lower(): table for table in _TABLES[protocol]}
    named = re.fullmatch(r"([a-z_]+)[ :]*([0-9]+)", point.lower())
    if not named or named[1] not in tables:
        examples = ", ".join(f"{table}:0" for table in _TABLES[protocol])
        also = ", or five or six digits such as 40001" * (protocol == "modbus")
        raise ValueError(f"the point {point[:40]!r} names no table; write as in {examples}{also}")
    highest = 65535 if protocol == "modbus" else 2**32 - 1
    return f"{tables[named[1]]}:{_whole(named[2], highest, 'address')}"


class Layout(NamedTuple):
    """The default map of one protocol, which the emulated devices have."""

    unit: str | None
    reports: tuple[tuple[str, Quantity, PointType, float], ...]
    switch: tuple[str, PointType] | None = None
    """Where a breaker takes commands."""
    set_point: tuple[str, PointType] | None = None
    """Where any other controller does."""


LAYOUTS = {
    "modbus": Layout(
        "1",
        (
            ("input:0", "voltage_pu", "uint16", 1e-4),
            ("input:1", "power_kw", "int32", 1e-3),
            ("input:3", "reactive_kvar", "int32", 1e-3),
            ("input:5", "setting", "int16", 1),
        ),
        ("coil:0", "bit"),
        ("holding:0", "int16"),
    ),
    "dnp3": Layout(
        "10",
        (
            ("AI:0", "voltage_pu", "int32", 1e-4),
            ("AI:1", "power_kw", "int32", 1e-3),
            ("AI:2", "reactive_kvar", "int32", 1e-3),
            ("AI:3", "setting", "int32", 1),
        ),
        ("BO:0", "bit"),
        ("AO:0", "int32"),
    ),
    "iec104": Layout(
        "1",
        (
            ("1", "voltage_pu", "float32", 1),
            ("2", "power_kw", "float32", 1),
            ("3", "reactive_kvar", "float32", 1),
            ("4", "setting", "float32", 1),
        ),
        ("100", "bit"),
        ("100", "float32"),
    ),
    "c37118": Layout(
        "1",
        (
            ("V1 pu.magnitude", "voltage_pu", "float32", 1),
            ("P kW", "power_kw", "float32", 1),
            ("Q kvar", "reactive_kvar", "float32", 1),
        ),
    ),
    "mqtt": Layout(
        None,
        (
            ("v", "voltage_pu", "number", 1),
            ("p", "power_kw", "number", 1),
            ("q", "reactive_kvar", "number", 1),
        ),
    ),
}


def default_points(
    ip: str, protocol: str, element: Element, *, unit: str | None = None, controls: bool = True
) -> list[Point]:
    """The default map of a device that reports on one element, and perhaps `controls` it."""
    if protocol not in LAYOUTS:
        raise ValueError(f"{protocol} has no default map, so list the `points` of {ip}")
    layout = LAYOUTS[protocol]
    device = {"ip": ip, "protocol": protocol, "unit": unit, "element": element.name}
    rows: list[dict[str, Any]] = [
        dict(zip(("point", "quantity", "type", "scale"), row, strict=True))
        for row in layout.reports
    ]
    command = layout.switch if element.kind == "line" else layout.set_point
    if command and controls and element.kind in SETTINGS:
        point, kind = command
        rows.append({"point": point, "type": kind, "quantity": "setting", "kind": "command"})
    return [Point.model_validate(device | row) for row in rows]
