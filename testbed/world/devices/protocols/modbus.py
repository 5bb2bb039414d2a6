"""Modbus/TCP, on pymodbus's framer and requests.

Input registers hold the reading and then spare analogue inputs.
"""

import struct
from collections.abc import Sequence
from random import Random

from pymodbus.constants import ExcCodes
from pymodbus.exceptions import ModbusIOException
from pymodbus.framer.base import FramerSocket
from pymodbus.pdu import ModbusControlBlock, ModbusDeviceIdentification, ModbusPdu
from pymodbus.pdu.data_message import (
    PDUreadInputRegisters,
    PDUwriteSingleCoil,
    PDUwriteSingleRegister,
)
from pymodbus.pdu.diag_message import PDUreadDeviceInformation

from powergrid.device_map import DeviceMap
from powergrid.telemetry import Reading
from testbed.planning.plan import Device
from testbed.world.devices.outstation import Outstation
from testbed.world.devices.stream import Stream

_ANY_UNIT = (0, 255)  # over TCP, these mean the device that was dialled
_TABLES = {1: "coil", 2: "discrete", 4: "input", 5: "coil", 15: "coil"}
_TABLES |= dict.fromkeys((3, 6, 16, 22, 23), "holding")
_READ_AND_WRITE, _IDENTIFY = 23, 43
_LONGEST = 254
_CONTROL = ModbusControlBlock()
_CONTROL.Identity.update(ModbusDeviceIdentification({0: "gridrange", 1: "outstation", 2: "1.0"}))


def _spare_registers(device: Device) -> int:
    """Makes differ in how much they report, so the size follows the device's address."""
    return int(device.mac[-2:], 16) % 24


async def _frame(stream: Stream) -> bytes:
    header = await stream.exactly(6)
    length = int.from_bytes(header[4:], "big")
    if any(header[2:4]) or not 2 <= length <= _LONGEST:
        raise ValueError("not a Modbus frame")
    return header + await stream.exactly(length)


def _decoded(frame: bytes, framer: FramerSocket) -> ModbusPdu | None:
    try:
        return framer.handleFrame(frame, 0, 0)[1]
    except (ModbusIOException, struct.error, IndexError):
        return None


async def serve(outstation: Outstation, stream: Stream) -> None:
    """Answer one client's requests."""
    framer, points = FramerSocket(True, lambda _unit: _CONTROL), outstation.points
    spare = [100 * n for n in range(_spare_registers(outstation.device))]

    def controls(function: int, address: int, count: int) -> bool:
        point = points.control and points.control.point.point
        return count == 1 and point == f"{_TABLES[function]}:{address}"

    async def get(_unit: int, function: int, address: int, count: int) -> list[int] | ExcCodes:
        reading = outstation.read()
        if points.control and controls(function, address, count):
            return list(points.control.to_registers(reading.setting))
        values = points.to_registers(reading) + spare if _TABLES[function] == "input" else []
        if address + count > len(values):
            return ExcCodes.ILLEGAL_ADDRESS
        return values[address : address + count]

    async def put(
        _unit: int, function: int, address: int, values: Sequence[int]
    ) -> ExcCodes | None:
        if not (points.control and controls(function, address, len(values))):
            return ExcCodes.ILLEGAL_ADDRESS
        number = points.control.number(points.control.from_registers(values))
        return None if outstation.command(number, stream) else ExcCodes.ILLEGAL_VALUE

    async def respond(frame: bytes) -> ModbusPdu | ExcCodes:
        unit, function = frame[6:8]
        if unit != points.unit and unit not in _ANY_UNIT:
            return ExcCodes.GATEWAY_NO_RESPONSE
        if function not in _TABLES and function != _IDENTIFY:
            return ExcCodes.ILLEGAL_FUNCTION
        request = _decoded(frame, framer)
        if request is None or request.isError():
            return ExcCodes.ILLEGAL_VALUE
        # pymodbus would write first, and only then find that it cannot read.
        if function == _READ_AND_WRITE and not controls(function, request.address, request.count):
            return ExcCodes.ILLEGAL_ADDRESS
        request.control = _CONTROL
        return await request.build_response(get, put)

    while True:
        response = await respond(frame := await _frame(stream))
        if isinstance(response, ExcCodes):
            body = bytes([frame[6], frame[7] | 0x80, response])
        else:
            body = response.to_bytes()
        outstation.answer(stream, framer.intern_encode(body, int.from_bytes(frame[:2], "big")))


class Master:
    """Sends one request at a time."""

    polled = True

    def __init__(self, stream: Stream, device: Device, points: DeviceMap, rng: Random) -> None:
        self._stream, self._points = stream, points
        self._count = points.register_count + _spare_registers(device)
        self._framer = FramerSocket(False, lambda _unit: _CONTROL)
        self._transaction = rng.randrange(60_000)

    async def start(self) -> None:
        """Modbus has no greeting."""

    async def read(self) -> Reading:
        """Read the input registers."""
        request = PDUreadInputRegisters(True, self._points.unit, address=0, count=self._count)
        return self._points.from_registers((await self._ask(request)).registers)

    async def command(self, setting: int) -> None:
        """Write the coil or the holding register."""
        if not (control := self._points.control):
            raise ValueError("a sensor takes no commands")
        unit, address = self._points.unit, control.point.index
        if control.point.table == "coil":
            await self._ask(PDUwriteSingleCoil(True, unit, address=address, bits=[bool(setting)]))
        else:
            registers = list(control.to_registers(setting))
            await self._ask(
                PDUwriteSingleRegister(True, unit, address=address, registers=registers)
            )

    async def identify(self) -> None:
        """Read the device's identification."""
        await self._ask(PDUreadDeviceInformation(True, self._points.unit))

    async def _ask(self, request: ModbusPdu) -> ModbusPdu:
        self._transaction = self._framer.next_transaction_id(self._transaction)
        request.transaction_id = self._transaction
        self._stream.write(self._framer.buildFrame(request))
        while True:  # past any late answers to requests that were given up on
            response = _decoded(await _frame(self._stream), self._framer)
            if response is None:
                raise ValueError("not a Modbus response")
            if response.transaction_id == self._transaction:
                if response.isError():
                    raise ValueError(str(response))
                return response
