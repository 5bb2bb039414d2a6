"""IEC 60870-5-104: cyclic measurements, interrogation, single commands and set-points.

Objects 1 to 4 are the reading, as short floats, and object 100 takes the command. Scapy's layers
take over 2 ms a message, so these few are packed directly.
"""

import asyncio
import struct
from contextlib import suppress
from random import Random
from typing import NamedTuple

from powergrid.telemetry import Reading
from testbed.planning.plan import Device
from testbed.world.devices.outstation import Outstation
from testbed.world.devices.stream import Stream

_START_BYTE = 0x68
_STARTDT, _STOPDT, _TESTFR = 0x07, 0x13, 0x43
_CONFIRMATIONS = {_STARTDT: 0x0B, _STOPDT: 0x23, _TESTFR: 0x83}
M_ME_NC_1, C_SC_NA_1, C_SE_NC_1, C_IC_NA_1 = 13, 45, 50, 100
_CYCLIC, _ACTIVATE, _CONFIRM, _TERMINATE, _INTERROGATED, _UNKNOWN_TYPE = 1, 6, 7, 10, 20, 44
_NEGATIVE = 0x40
_STATION, _COMMAND_OBJECT = 1, 100
_ACKNOWLEDGE_EVERY = 4
_HEADER = struct.Struct("<BBBxH")
_FLOAT = struct.Struct("<fx")


class _Asdu(NamedTuple):
    kind: int
    cause: int
    objects: bytes
    count_: int = 1

    def encode(self) -> bytes:
        return _HEADER.pack(self.kind, self.count_, self.cause, _STATION) + self.objects


def _object(address: int, value: bytes) -> bytes:
    return address.to_bytes(3, "little") + value


class _Link:
    """The frame formats and sequence numbers, which are the same at both ends."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._sent = self._received = self._acknowledged = 0

    def information(self, asdu: _Asdu) -> bytes:
        body = struct.pack("<HH", self._sent << 1, self._received << 1) + asdu.encode()
        self._sent, self._acknowledged = (self._sent + 1) % 32768, self._received
        return bytes([_START_BYTE, len(body)]) + body

    def control(self, function: int, sequence: int = 0) -> None:
        self._stream.write(struct.pack("<BBHH", _START_BYTE, 4, function, sequence << 1))

    async def receive(self) -> _Asdu | int:
        """The next message, or the first byte of a control frame."""
        buffer = self._stream.buffer
        while len(buffer) < 2 or len(buffer) < 2 + buffer[1]:
            await self._stream.more()
        frame = self._stream.take(2 + buffer[1])
        if frame[0] != _START_BYTE or len(frame) < (6 if frame[2:3] and frame[2] & 1 else 16):
            raise ValueError("not an IEC 104 frame")
        if frame[2] & 1:
            if frame[2] in _CONFIRMATIONS:
                self.control(_CONFIRMATIONS[frame[2]])
            return frame[2]
        self._received = (self._received + 1) % 32768
        if (self._received - self._acknowledged) % 32768 >= _ACKNOWLEDGE_EVERY:
            self._acknowledged = self._received
            self.control(1, self._received)
        kind, count, cause, _ = _HEADER.unpack_from(frame, 6)
        return _Asdu(kind, cause, frame[6 + _HEADER.size :], count)


def _measurements(reading: Reading, cause: int) -> _Asdu:
    objects = (_object(n, _FLOAT.pack(value)) for n, value in enumerate(reading, start=1))
    return _Asdu(M_ME_NC_1, cause, b"".join(objects), len(reading))


def _replies(outstation: Outstation, request: _Asdu, peer: str) -> list[_Asdu]:
    done = [request._replace(cause=_CONFIRM), request._replace(cause=_TERMINATE)]
    if request.kind == C_IC_NA_1:
        return [done[0], _measurements(outstation.read(), _INTERROGATED), done[1]]
    if request.kind == C_SC_NA_1:
        setting = request.objects[3] & 1
    elif request.kind == C_SE_NC_1 and len(request.objects) == 3 + _FLOAT.size:
        setting = round(_FLOAT.unpack_from(request.objects, 3)[0])
    else:
        return [request._replace(cause=_UNKNOWN_TYPE | _NEGATIVE)]
    if request.objects[:3] == _object(_COMMAND_OBJECT, b"") and outstation.command(setting, peer):
        return done
    return [request._replace(cause=_CONFIRM | _NEGATIVE)]


async def serve(outstation: Outstation, stream: Stream) -> None:
    """Report cyclically once the master has started data transfer, and answer it."""
    link, clock = _Link(stream), outstation.site.clock
    due_s: float | None = None
    while True:
        message = None
        with suppress(TimeoutError):
            async with asyncio.timeout(None if due_s is None else due_s - clock.now()):
                message = await link.receive()
        if message is None and due_s is not None:
            due_s += outstation.device.period_s
            outstation.answer(stream, link.information(_measurements(outstation.read(), _CYCLIC)))
        elif isinstance(message, _Asdu):
            replies = _replies(outstation, message, stream.peer)
            outstation.answer(stream, b"".join(map(link.information, replies)))
        elif message in (_STARTDT, _STOPDT):
            due_s = clock.now() + outstation.device.period_s if message == _STARTDT else None


class Master:
    """The controlling station."""

    polled = False

    def __init__(self, stream: Stream, device: Device, rng: Random) -> None:
        self._stream = stream
        self._device = device
        self._link = _Link(stream)

    async def start(self) -> None:
        """Start data transfer, and ask for everything."""
        self._link.control(_STARTDT)
        await self._link.receive()
        self._send(C_IC_NA_1, _object(0, bytes([_INTERROGATED])))

    async def read(self) -> Reading:
        """Wait for the next measurements."""
        objects = (await self._await(M_ME_NC_1)).objects
        return Reading(*(value for (value,) in struct.iter_unpack("<3xfx", objects)))

    async def command(self, setting: int) -> None:
        """Operate directly, and wait for the confirmation."""
        if self._device.kind == "breaker":
            kind, value = C_SC_NA_1, bytes([setting])
        else:
            kind, value = C_SE_NC_1, _FLOAT.pack(setting)
        self._send(kind, _object(_COMMAND_OBJECT, value))
        while (cause := (await self._await(kind)).cause) != _TERMINATE:
            if cause & _NEGATIVE:
                raise ValueError("the command was refused")

    def _send(self, kind: int, objects: bytes) -> None:
        self._stream.write(self._link.information(_Asdu(kind, _ACTIVATE, objects)))

    async def _await(self, kind: int) -> _Asdu:
        while True:
            message = await self._link.receive()
            if isinstance(message, _Asdu) and message.kind == kind:
                return message
