"""Find what the readings of a capture mean, a whole table at a time."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from powergrid.points import CROB_STATES, DOUBLE_BIT_STATES, Point

Codes = NDArray[np.int64]


class Found(NamedTuple):
    """The readings that a map knows."""

    rows: Codes
    points: Codes
    """Each one's place in the map."""
    scaled: NDArray[np.float64]
    """NaN where a switch is in neither state."""


class _Words:
    """Numbers the words that a map has in one column from 1. Any other word, or none, is 0."""

    def __init__(self, words: Sequence[str | None]) -> None:
        self._known = pa.array(sorted({word for word in words if word is not None}), pa.string())
        self.count = len(self._known) + 1
        self.own = self.codes(pa.array(words, pa.string()))

    def codes(self, column: Any) -> Codes:
        if isinstance(column, pa.ChunkedArray):
            return np.concatenate([np.empty(0, np.int64), *map(self.codes, column.chunks)])
        if pa.types.is_dictionary(column.type):
            codes = np.append(self.codes(column.dictionary), 0)
            places = column.indices.cast(pa.int32()).fill_null(-1)
            return np.take(codes, np.asarray(places, int))
        places = pc.index_in(column.cast(pa.string()), self._known).fill_null(-1)
        return np.asarray(places).astype(np.int64) + 1


class PointIndex:
    """A point map, ready for tables with the columns of `gridrange readings`."""

    def __init__(self, points: Sequence[Point]) -> None:
        self._points = points
        ips, protocols, units, names = ([each.address[n] for each in points] for n in range(4))
        self._ips, self._protocols, self._units = _Words(ips), _Words(protocols), _Words(units)
        later = [
            [f"{p.table}:{p.index + step}" if step < p.registers else None for p in points]
            for step in (1, 2, 3)
        ]
        self._names = _Words([*names, *later[0], *later[1], *later[2]])
        self._own_names = self._names.own.reshape(4, -1)
        keys = self._key(self._ips.own, self._protocols.own, self._units.own, self._own_names[0])
        self._keys = pa.array(keys)
        self._scales = np.array([each.scale for each in points])
        self._offsets = np.array([each.offset for each in points])
        decodings = [
            (each.protocol, each.type, each.protocol == "dnp3" and each.table == "BO")
            for each in points
        ]
        alike: dict[object, int] = {}
        self._decoded_as = np.array(
            [alike.setdefault(decoding, place) for place, decoding in enumerate(decodings)]
        )

    def find(self, readings: pa.Table | pa.RecordBatch) -> Found:
        """A Modbus value of several registers stands on the row of its first.

        It is found only if the same message holds them all.
        """
        commands = _Words(["command"]).codes(readings["kind"]) > 0
        ips = np.where(commands, *(self._ips.codes(readings[end]) for end in ("dst_ip", "src_ip")))
        protocols = self._protocols.codes(readings["protocol"])
        units, names = self._units.codes(readings["unit"]), self._names.codes(readings["point"])
        rows = np.flatnonzero((names > 0) & (protocols > 0))
        points = np.full(len(rows), -1)
        for with_ip, with_unit in ((1, 1), (0, 1), (1, 0)):
            left = rows[unknown := points < 0]
            keys = self._key(
                ips[left] * with_ip, protocols[left], units[left] * with_unit, names[left]
            )
            points[unknown] = pc.index_in(keys, self._keys).fill_null(-1)
        rows, points = rows[points >= 0], points[points >= 0]

        values, times = np.asarray(readings["value"], float), np.asarray(readings["time"])
        numbers, whole = values[rows], np.ones(len(rows), bool)
        decoded_as = self._decoded_as[points]
        for example in np.flatnonzero(np.bincount(decoded_as)).tolist():
            point, these = self._points[example], np.flatnonzero(decoded_as == example)
            if point.protocol == "modbus" and point.type != "number":
                spans = np.minimum(rows[these, None] + np.arange(point.registers), len(values) - 1)
                same = names[spans] == self._own_names[: point.registers, points[these]].T
                for column in (times, ips, units, commands):
                    same &= column[spans] == column[spans[:, :1]]
                whole[these] = same.all(axis=1)
                numbers[these] = _joined(values[spans], point)
            if point.type == "double_bit":
                numbers[these] = _states(numbers[these], DOUBLE_BIT_STATES)
            elif point.protocol == "dnp3" and point.table == "BO":
                operated = these[commands[rows[these]]]
                numbers[operated] = _states(numbers[operated], CROB_STATES)
        # Dividing by 10,000 gives 1.0003 where multiplying by 0.0001 gives 1.0003000000000002.
        scaled = numbers / (1 / self._scales[points]) + self._offsets[points]
        return Found(rows[whole], points[whole], scaled[whole])

    def annotate(self, readings: pa.Table) -> pa.Table:
        """Add `element`, `quantity` and `scaled`, which are null where the map says nothing."""
        found = self.find(readings)
        points, scaled = np.full(len(readings), -1), np.full(len(readings), np.nan)
        points[found.rows], scaled[found.rows] = found.points, found.scaled
        places = pa.array(points, mask=points < 0)
        for name in ("element", "quantity"):
            words = pa.array([getattr(point, name) for point in self._points])
            readings = readings.append_column(name, words.take(places))
        return readings.append_column("scaled", pa.array(scaled, from_pandas=True))

    def _key(self, ips: Codes, protocols: Codes, units: Codes, names: Codes) -> Codes:
        devices = (ips * self._protocols.count + protocols) * self._units.count + units
        return devices * self._names.count + names


def _joined(registers: NDArray[np.float64], point: Point) -> NDArray[np.float64]:
    words = np.ascontiguousarray(registers[:, :: -1 if point.swapped else 1], ">u2")
    with np.errstate(invalid="ignore"):  # any 32 bits may come, signalling NaNs too
        return words.view(np.dtype(point.machine_type).newbyteorder(">"))[:, 0].astype(float)


def _states(codes: NDArray[np.float64], states: dict[int, int]) -> NDArray[np.float64]:
    return np.select([codes == code for code in states], list(states.values()), np.nan)
