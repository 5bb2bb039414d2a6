"""Modbus/TCP, on pymodbus's framer and requests.

Input registers hold the reading and then spare analogue inputs. A breaker's position is coil 0,
and any other controller's setting is holding register 0, signed.
"""

from collections.abc import Sequence
from random import Random

from pymodbus.constants import ExcCodes
from pymodbus.exceptions import ModbusIOException
from pymodbus.framer.base import FramerSocket
from pymodbus.pdu import ModbusControlBlock, ModbusDeviceIdentification, ModbusPdu, PDUexception
from pymodbus.pdu.data_message import (
    PDUreadInputRegisters,
    PDUwriteSingleCoil,
    PDUwriteSingleRegister,
)
from pymodbus.pdu.diag_message import PDUreadDeviceInformation

from powergrid.telemetry import REGISTER_COUNT, Reading
from testbed.planning.plan import Device
from testbed.world.devices.outstation import Outstation
from testbed.world.devices.stream import Stream

_UNIT = 1
_READ_INPUT_REGISTERS = 4
_BIT_FUNCTIONS = (1, 2, 5, 15)
_CONTROL = ModbusControlBlock()
_CONTROL.Identity.update(ModbusDeviceIdentification({0: "gridrange", 1: "outstation", 2: "1.0"}))


def _input_registers(device: Device) -> int:
    """Makes differ in how much they report, so the size follows the device's address."""
    return REGISTER_COUNT + int(device.mac[-2:], 16) % 24


async def _receive(stream: Stream, framer: FramerSocket) -> ModbusPdu:
    header = await stream.exactly(6)
    frame = header + await stream.exactly(int.from_bytes(header[4:], "big"))
    _, pdu = framer.handleFrame(frame, 0, 0)
    if pdu is None:
        raise ValueError("not a Modbus frame")
    return pdu


async def serve(outstation: Outstation, stream: Stream) -> None:
    """Answer one client's requests."""
    framer = FramerSocket(True, lambda _unit: _CONTROL)
    spare = _input_registers(outstation.device) - REGISTER_COUNT

    async def get(_unit: int, function: int, address: int, count: int) -> list[int] | ExcCodes:
        reading = outstation.read()
        if function == _READ_INPUT_REGISTERS:
            values = reading.to_registers() + [100 * n for n in range(spare)]
        else:
            setting = round(reading.setting)
            values = [setting > 0 if function in _BIT_FUNCTIONS else setting & 0xFFFF]
        if address + count > len(values):
            return ExcCodes.ILLEGAL_ADDRESS
        return values[address : address + count]

    async def put(
        _unit: int, _function: int, address: int, values: Sequence[int]
    ) -> ExcCodes | None:
        if address or len(values) > 1:
            return ExcCodes.ILLEGAL_ADDRESS
        setting = (values[0] ^ 0x8000) - 0x8000
        return None if outstation.command(setting, stream.peer) else ExcCodes.ILLEGAL_VALUE

    while True:
        try:
            request = await _receive(stream, framer)
        except ModbusIOException as error:
            response: ModbusPdu = PDUexception(_UNIT, error.fcode or 0, ExcCodes.ILLEGAL_FUNCTION)
            response.transaction_id = error.transaction_id or 0
        else:
            request.control = _CONTROL
            response = await request.build_response(get, put)
        outstation.answer(stream, framer.buildFrame(response))


class Master:
    """Sends one request at a time."""

    polled = True

    def __init__(self, stream: Stream, device: Device, rng: Random) -> None:
        self._stream = stream
        self._device = device
        self._framer = FramerSocket(False, lambda _unit: _CONTROL)
        self._transaction = rng.randrange(60_000)

    async def start(self) -> None:
        """Modbus has no greeting."""

    async def read(self) -> Reading:
        """Read the input registers."""
        request = PDUreadInputRegisters(
            True, _UNIT, address=0, count=_input_registers(self._device)
        )
        return Reading.from_registers((await self._ask(request)).registers)

    async def command(self, setting: int) -> None:
        """Write the coil or the holding register."""
        if self._device.kind == "breaker":
            await self._ask(PDUwriteSingleCoil(True, _UNIT, address=0, bits=[bool(setting)]))
        else:
            await self._ask(
                PDUwriteSingleRegister(True, _UNIT, address=0, registers=[setting & 0xFFFF])
            )

    async def identify(self) -> None:
        """Read the device's identification."""
        await self._ask(PDUreadDeviceInformation(True, _UNIT))

    async def _ask(self, request: ModbusPdu) -> ModbusPdu:
        self._transaction = self._framer.next_transaction_id(self._transaction)
        request.transaction_id = self._transaction
        self._stream.write(self._framer.buildFrame(request))
        while True:  # past any late answers to requests that were given up on
            try:
                response = await _receive(self._stream, self._framer)
            except ModbusIOException as error:
                raise ValueError(str(error)) from error
            if response.transaction_id == self._transaction:
                if response.isError():
                    raise ValueError(str(response))
                return response
