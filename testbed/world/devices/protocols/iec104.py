"""IEC 60870-5-104: cyclic measurements, interrogation, commands and clock synchronisation.

Scapy's layers take over 2 ms a message, so these few are packed directly.
"""

import asyncio
import calendar
import struct
from math import inf
from random import Random
from typing import NamedTuple

from powergrid.device_map import DeviceMap
from powergrid.points import DOUBLE_BIT_STATES
from powergrid.telemetry import Reading
from testbed.planning.plan import Device
from testbed.world.devices.outstation import Outstation
from testbed.world.devices.protocols.iec104_link import Link
from testbed.world.devices.stream import Stream

M_ME_NC_1, C_SC_NA_1, C_DC_NA_1, C_RC_NA_1, C_SE_NB_1, C_SE_NC_1 = 13, 45, 46, 47, 49, 50
C_IC_NA_1, C_RD_NA_1, C_CS_NA_1, C_TS_TA_1 = 100, 102, 103, 107
_TIME_BYTES = 7
_COMMAND_BYTES = {C_SC_NA_1: 1, C_DC_NA_1: 1, C_RC_NA_1: 1, C_SE_NB_1: 3, C_SE_NC_1: 5}
_UNTAGGED = {kind + 13: kind for kind in _COMMAND_BYTES}
"""The plain form of each command that carries a time."""
_VALUE_BYTES = (
    _COMMAND_BYTES
    | {tagged: _COMMAND_BYTES[kind] + _TIME_BYTES for tagged, kind in _UNTAGGED.items()}
    | {C_IC_NA_1: 1, C_RD_NA_1: 0, C_CS_NA_1: _TIME_BYTES, C_TS_TA_1: 2 + _TIME_BYTES}
)
_CYCLIC, _REQUEST, _ACTIVATE, _CONFIRM, _DEACTIVATE, _DEACTIVATED, _TERMINATE = 1, 5, 6, 7, 8, 9, 10
_INTERROGATED, _LAST_GROUP = 20, 36
_UNKNOWN_TYPE, _UNKNOWN_CAUSE, _UNKNOWN_STATION, _UNKNOWN_OBJECT = 44, 45, 46, 47
_NEGATIVE, _TEST, _SELECT = 0x40, 0x80, 0x80
_EVERY_STATION = 0xFFFF
_SELECTED_S, _OLDEST_COMMAND_S = 10, 30
_HEADER = struct.Struct("<BBBBH")
_FLOAT = struct.Struct("<fx")


class _Asdu(NamedTuple):
    kind: int
    count_: int
    cause: int
    originator: int
    station: int
    objects: bytes

    @classmethod
    def decode(cls, data: bytes) -> "_Asdu":
        if len(data) < _HEADER.size + 3:
            raise ValueError("an ASDU has no object")
        return cls._make((*_HEADER.unpack_from(data), data[_HEADER.size :]))

    def encode(self) -> bytes:
        return _HEADER.pack(*self[:-1]) + self.objects

    @property
    def address(self) -> int:
        return int.from_bytes(self.objects[:3], "little")

    def mirrored(self, cause: int, accepted: bool = True) -> "_Asdu":
        return self._replace(cause=self.cause & _TEST | cause | (0 if accepted else _NEGATIVE))


def _object(address: int, value: bytes) -> bytes:
    return address.to_bytes(3, "little") + value


def _epoch_s(stamp: bytes) -> float:
    """A CP56Time2a. One that is marked invalid, or is no date, lies in the infinite past."""
    ms, minute, hour, day, month, year = struct.unpack("<H5B", stamp)
    if minute & 0x80 or not 1 <= month & 15 <= 12:
        return -inf
    date = (2000 + (year & 127), month & 15, day & 31, hour & 31, minute & 63, 0)
    return float(calendar.timegm(date) + ms / 1000)


class _Station:
    """The application layer of the controlled station, for one master."""

    def __init__(self, outstation: Outstation, stream: Stream) -> None:
        self._outstation, self._stream = outstation, stream
        self._points, self._clock = outstation.points, outstation.site.clock
        self._addresses = [point.index for point in self._points.reports]
        self._selected, self._selected_until_s = 0.0, -inf
        self._masters_lead_s: float | None = None

    def measurements(self, cause: int, originator: int = 0, only: int | None = None) -> _Asdu:
        numbers = zip(self._addresses, self._points.numbers(self._outstation.read()), strict=True)
        objects = [_object(at, _FLOAT.pack(number)) for at, number in numbers if only in (None, at)]
        unit = self._points.unit
        return _Asdu(M_ME_NC_1, len(objects), cause, originator, unit, b"".join(objects))

    def replies(self, request: _Asdu) -> list[_Asdu]:
        kind, cause = _UNTAGGED.get(request.kind, request.kind), request.cause & ~_TEST
        if request.station == _EVERY_STATION and kind in (C_IC_NA_1, C_CS_NA_1):
            request = request._replace(station=self._points.unit)
        if refusal := self._refusal(request, kind, cause):
            return [request.mirrored(refusal, False)]
        value, test = request.objects[3:], request.cause & _TEST
        if kind in _COMMAND_BYTES:
            return self._command(request, kind)
        if cause == _DEACTIVATE:  # an interrogation is over as soon as it has begun
            return [request.mirrored(_DEACTIVATED, False)]
        if kind == C_RD_NA_1:
            return [self.measurements(_REQUEST | test, request.originator, request.address)]
        if kind == C_IC_NA_1:
            if not _INTERROGATED <= value[0] <= _LAST_GROUP:
                return [request.mirrored(_CONFIRM, False)]
            found = []
            if value[0] == _INTERROGATED:  # no point belongs to a group
                found.append(self.measurements(_INTERROGATED | test, request.originator))
            return [request.mirrored(_CONFIRM), *found, request.mirrored(_TERMINATE)]
        if kind == C_CS_NA_1 and not test:
            if (told_s := _epoch_s(value)) == -inf:
                return [request.mirrored(_CONFIRM, False)]
            self._masters_lead_s = told_s - self._clock.now()
        return [request.mirrored(_CONFIRM)]

    def _refusal(self, request: _Asdu, kind: int, cause: int) -> int | None:
        """The cause with which a request goes back if this station cannot make sense of it."""
        if request.station != self._points.unit:
            return _UNKNOWN_STATION
        if _VALUE_BYTES.get(request.kind) != len(request.objects) - 3 or request.count_ & 127 != 1:
            return _UNKNOWN_TYPE
        causes, addresses = [_ACTIVATE], [0]
        if kind == C_RD_NA_1:
            causes, addresses = [_REQUEST], self._addresses
        elif kind == C_IC_NA_1:
            causes.append(_DEACTIVATE)
        elif kind in _COMMAND_BYTES:
            causes.append(_DEACTIVATE)
            control, switches = self._points.control, kind in (C_SC_NA_1, C_DC_NA_1)
            fits = control is not None and switches == (control.point.type == "bit")
            addresses = [control.point.index] if control and fits else []
        if cause not in causes:
            return _UNKNOWN_CAUSE
        return None if request.address in addresses else _UNKNOWN_OBJECT

    def _command(self, request: _Asdu, kind: int) -> list[_Asdu]:
        """A command may be selected first, or executed directly."""
        size, now, real = _COMMAND_BYTES[kind], self._clock.now(), not request.cause & _TEST
        value, stamp = request.objects[3 : 3 + size], request.objects[3 + size :]
        # A late command gets no answer. Only a clock that has been set can tell that it is late.
        lead_s = self._masters_lead_s
        if stamp and lead_s is not None and now + lead_s - _epoch_s(stamp) > _OLDEST_COMMAND_S:
            return []
        selected = now < self._selected_until_s
        if real:
            self._selected_until_s = -inf
        if request.cause & ~_TEST == _DEACTIVATE:
            return [request.mirrored(_DEACTIVATED, selected)]
        number = self._number(kind, value)
        if number is None or not self._outstation.accepts(number):
            return [request.mirrored(_CONFIRM, False)]
        if value[-1] & _SELECT:
            if real:
                self._selected, self._selected_until_s = number, now + _SELECTED_S
            return [request.mirrored(_CONFIRM)]
        if selected and number != self._selected:
            return [request.mirrored(_CONFIRM, False)]
        if real:
            self._outstation.command(number, self._stream)
        return [request.mirrored(_CONFIRM), request.mirrored(_TERMINATE)]

    def _number(self, kind: int, value: bytes) -> float | None:
        """What a command asks its point to be, or None for a state that is not permitted."""
        if kind == C_SC_NA_1:
            return value[0] & 1
        if kind in (C_SE_NB_1, C_SE_NC_1):
            return float(struct.unpack_from("<h" if kind == C_SE_NB_1 else "<f", value)[0])
        state = DOUBLE_BIT_STATES.get(value[0] & 3)
        if kind == C_DC_NA_1 or state is None:
            return state
        assert self._points.control
        return self._points.control.number(self._outstation.setting() + (1 if state else -1))


async def serve(outstation: Outstation, stream: Stream) -> None:
    """Report cyclically while the master has data transfer started, and answer it."""
    link, station, clock = Link(stream), _Station(outstation, stream), outstation.site.clock

    async def report() -> None:
        due_s = clock.now()
        while True:
            due_s += outstation.device.period_s
            await clock.until(due_s)
            if not link.full:
                outstation.in_turn(link.send, station.measurements(_CYCLIC).encode())

    reporting = None
    try:
        while True:
            if (request := await link.receive()) is not None:
                replies = station.replies(_Asdu.decode(request))
                outstation.in_turn(link.send, *(reply.encode() for reply in replies))
            if link.started and not reporting:
                reporting = asyncio.create_task(report())
            elif reporting and not link.started:
                reporting.cancel()
                reporting = None
    finally:
        if reporting:
            reporting.cancel()


class Master:
    """The controlling station."""

    polled = False

    def __init__(self, stream: Stream, device: Device, points: DeviceMap, rng: Random) -> None:
        self._points = points
        self._link = Link(stream)

    async def start(self) -> None:
        """Start data transfer, and ask for everything."""
        await self._link.start()
        self._send(C_IC_NA_1, _object(0, bytes([_INTERROGATED])))

    async def read(self) -> Reading:
        """Wait for the next measurements."""
        objects = (await self._await(M_ME_NC_1)).objects
        found = struct.iter_unpack("<HBfx", objects[: len(objects) // 8 * 8])
        return self._points.reading({str(high << 16 | low): value for low, high, value in found})

    async def command(self, setting: int) -> None:
        """Operate directly, and wait for the confirmation."""
        if not (control := self._points.control):
            raise ValueError("a sensor takes no commands")
        if control.point.type == "bit":
            kind, value = C_SC_NA_1, bytes([bool(setting)])
        else:
            kind, value = C_SE_NC_1, _FLOAT.pack(control.number(setting))
        self._send(kind, _object(control.point.index, value))
        while (cause := (await self._await(kind)).cause) != _TERMINATE:
            if cause & _NEGATIVE:
                raise ValueError("the command was refused")

    def _send(self, kind: int, objects: bytes) -> None:
        self._link.send(_Asdu(kind, 1, _ACTIVATE, 0, self._points.unit, objects).encode())

    async def _await(self, kind: int) -> _Asdu:
        while True:
            if (data := await self._link.receive()) and data[0] == kind:
                return _Asdu.decode(data)
