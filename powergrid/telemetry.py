"""What field devices measure, and the register map and message in which they report it."""

import json
import struct
from collections.abc import Sequence
from typing import NamedTuple

from powergrid.points import LAYOUTS

_REGISTERS = struct.Struct(">Hiih")
_WORDS = struct.Struct(">6H")
REGISTER_COUNT = 6


class Reading(NamedTuple):
    """One element's state. Power is positive when it flows towards the loads."""

    voltage_pu: float
    power_kw: float
    reactive_kvar: float
    setting: float

    def to_integers(self) -> tuple[int, int, int, int]:
        """Scale to ten-thousandths of a per unit, watts, vars and the setting."""
        return (
            min(round(self.voltage_pu * 1e4), 0xFFFF),
            round(self.power_kw * 1e3),
            round(self.reactive_kvar * 1e3),
            round(self.setting),
        )

    @classmethod
    def from_integers(cls, values: Sequence[float]) -> "Reading":
        """Undo `to_integers`."""
        return cls(values[0] / 1e4, values[1] / 1e3, values[2] / 1e3, values[3])

    def to_registers(self) -> list[int]:
        """Lay out as Modbus input registers 0 to 5, the two powers taking two each."""
        return list(_WORDS.unpack(_REGISTERS.pack(*self.to_integers())))

    @classmethod
    def from_registers(cls, registers: Sequence[int]) -> "Reading":
        """Undo `to_registers`."""
        return cls.from_integers(_REGISTERS.unpack(_WORDS.pack(*registers[:REGISTER_COUNT])))


def topic_of(meter: str) -> str:
    """Where a meter publishes."""
    return f"meters/{meter}"


class MeterReport(NamedTuple):
    """A smart meter's MQTT message."""

    meter: str
    site: str
    time: float
    reading: Reading

    @property
    def topic(self) -> str:
        """Where the message is published."""
        return topic_of(self.meter)

    def encode(self) -> bytes:
        """The JSON body."""
        body = {"id": self.meter, "site": self.site, "t": round(self.time, 3)}
        for key, quantity, _, scale in LAYOUTS["mqtt"].reports:
            body[key] = round(getattr(self.reading, quantity) / scale, 4)
        return json.dumps(body, separators=(",", ":")).encode()

    @classmethod
    def decode(cls, payload: bytes) -> "MeterReport":
        """Parse a body, raising ValueError if it is not a report."""
        try:
            body = json.loads(payload)
            points = LAYOUTS["mqtt"].reports
            values = {str(name): float(body[key]) * scale for key, name, _, scale in points}
            reading = Reading(**values, setting=0)
            return cls(str(body["id"]), str(body["site"]), float(body["t"]), reading)
        except (KeyError, TypeError, OverflowError, RecursionError) as error:
            raise ValueError("not a meter report") from error
