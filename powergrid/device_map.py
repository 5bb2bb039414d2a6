"""One device's point map at work: from a reading to the numbers on the wire, and back."""

import math
import struct
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from powergrid.points import Point
from powergrid.telemetry import Reading

_FORMATS = {
    "int16": "h", "uint16": "H", "int32": "i", "uint32": "I", "float32": "f",
    "int64": "q", "uint64": "Q", "float64": "d",
}  # fmt: skip


class Codec:
    """Scales one point's quantity, and lays it out in Modbus registers."""

    def __init__(self, point: Point) -> None:
        self.point = point
        self._per_unit, self._offset = 1 / point.scale, point.offset
        whole = "int" in point.type or "bit" in point.type
        limits = np.iinfo(point.machine_type) if whole else None
        self._limits = (limits.min, limits.max) if limits else None
        self._value = struct.Struct(f">{_FORMATS[point.machine_type]}")
        self._words = struct.Struct(f">{self._value.size // 2}H")
        self._order = -1 if point.swapped else 1

    def number(self, quantity: float) -> float:
        """What goes on the wire. An integer stops at the end of its range, as instruments do."""
        number = (quantity - self._offset) * self._per_unit
        return min(max(round(number), self._limits[0]), self._limits[1]) if self._limits else number

    def quantity(self, number: float) -> float:
        """Undo `number`."""
        return number / self._per_unit + self._offset

    def to_registers(self, quantity: float) -> tuple[int, ...]:
        """The point's own registers."""
        return self._words.unpack(self._value.pack(self.number(quantity)))[:: self._order]

    def from_registers(self, registers: Sequence[int]) -> float:
        """Undo `to_registers`."""
        return self.quantity(self._value.unpack(self._words.pack(*registers[:: self._order]))[0])


class _Report(NamedTuple):
    field: int
    codec: Codec


class DeviceMap:
    """The points of a sensor, controller or phasor unit that reports on one element."""

    def __init__(self, points: Sequence[Point]) -> None:
        self.unit = int(points[0].unit or "")
        self.reports = [point for point in points if point.kind == "report"]
        self.control = next((Codec(point) for point in points if point.kind == "command"), None)
        """Where it takes commands, if it does."""
        self._reports = {
            point.point: _Report(Reading._fields.index(point.quantity), Codec(point))
            for point in self.reports
        }
        self._spans = [
            (slice(point.index, point.index + point.registers), *self._reports[point.point])
            for point in self.reports
            if point.protocol == "modbus"
        ]
        self.register_count = max((span.stop for span, _, _ in self._spans), default=0)
        """How many Modbus input registers, from 0, hold the reading."""

    def numbers(self, reading: Reading) -> list[float]:
        """What each of the `reports` carries."""
        return [codec.number(reading[field]) for field, codec in self._reports.values()]

    def reading(self, numbers: Mapping[str, float]) -> Reading:
        """From the number at each point. What the device does not report is NaN."""
        values = [math.nan] * len(Reading._fields)
        for point, (field, codec) in self._reports.items():
            if point not in numbers:
                raise ValueError(f"the report lacks the point {point}")
            values[field] = codec.quantity(numbers[point])
        return Reading(*values)

    def to_registers(self, reading: Reading) -> list[int]:
        """The Modbus input registers, from 0."""
        registers = [0] * self.register_count
        for span, field, codec in self._spans:
            registers[span] = codec.to_registers(reading[field])
        return registers

    def from_registers(self, registers: Sequence[int]) -> Reading:
        """Undo `to_registers`."""
        if len(registers) < self.register_count:
            raise ValueError("the report has too few registers")
        values = [math.nan] * len(Reading._fields)
        for span, field, codec in self._spans:
            values[field] = codec.from_registers(registers[span])
        return Reading(*values)
