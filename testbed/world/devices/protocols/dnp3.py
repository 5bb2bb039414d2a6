"""DNP3, on dnp3py's master and outstation.

Analogue inputs 0 to 3 are the reading. Binary output 0 works a breaker, and analogue output 0 any
other controller.
"""

import asyncio
from collections.abc import Callable
from random import Random
from typing import Any

from dnp3 import master
from dnp3.core.enums import ControlCode
from dnp3.database import AnalogInputConfig, Database, EventClass
from dnp3.master.tcp_runner import MasterRunnerError
from dnp3.outstation import (
    CommandResult,
    DefaultCommandHandler,
    OutstationConfig,
    OutstationTcpRunner,
)
from dnp3.outstation import Outstation as Station

from powergrid.telemetry import Reading
from testbed.planning.plan import Device
from testbed.world.devices.outstation import Outstation
from testbed.world.devices.stream import FAULTS, Stream

_OUTSTATION, _MASTER = 10, 1
_POINTS = range(len(Reading._fields))


class _Channel:
    """A stream as dnp3py's runners want it."""

    is_open = True

    def __init__(
        self, stream: Stream, write: Callable[[bytes], None], on_read: Callable[[], None]
    ) -> None:
        self._stream, self._write, self._on_read = stream, write, on_read

    async def read(self, _most: int) -> bytes:
        try:
            data = await self._stream.read()
        except FAULTS:
            return b""
        self._on_read()
        return data

    async def write_all(self, data: bytes) -> None:
        self._write(data)

    async def close(self) -> None:
        """The stream's owner closes it."""


class _Actuator(DefaultCommandHandler):
    def __init__(self, outstation: Outstation, peer: str) -> None:
        self._outstation, self._peer = outstation, peer

    def direct_operate_binary_output(
        self, index: int, code: ControlCode, count: int, on_time: int, off_time: int
    ) -> CommandResult:
        return self.direct_operate_analog_output(index, code == ControlCode.LATCH_ON)

    def direct_operate_analog_output(self, index: int, value: float) -> CommandResult:
        if index == 0 and self._outstation.command(round(value), self._peer):
            return CommandResult.success()
        return CommandResult.out_of_range()


async def serve(outstation: Outstation, stream: Stream) -> None:
    """Answer one master."""
    points = Database()
    for index in _POINTS:
        points.add_analog_input(index, AnalogInputConfig(event_class=EventClass.NONE))

    def measure() -> None:
        for index, value in enumerate(outstation.read().to_integers()):
            points.update_analog_input(index, value=value)

    station = Station(
        database=points,
        config=OutstationConfig(address=_OUTSTATION, time_sync_required=False),
        handler=_Actuator(outstation, stream.peer),
    )
    channel = _Channel(stream, lambda data: outstation.answer(stream, data), measure)
    # The runner's public entry opens its own socket, which would be in the wrong namespace.
    await OutstationTcpRunner(station)._handle_connection(channel)
    # It also swallows cancellation.
    task = asyncio.current_task()
    if task and task.cancelling():
        raise asyncio.CancelledError


class Master:
    """Takes integrity polls, and operates directly."""

    polled = True

    def __init__(self, stream: Stream, device: Device, rng: Random) -> None:
        self._device = device
        self._values = master.DefaultSOEHandler()
        config = master.MasterConfig(address=_MASTER, outstation_address=_OUTSTATION)
        self._master = master.Master(handler=self._values, config=config)
        channel: Any = _Channel(stream, stream.write, lambda: None)
        self._runner = master.MasterTcpRunner(master=self._master, channel=channel)

    async def start(self) -> None:
        """Reset the link."""
        await self._runner.open()

    async def read(self) -> Reading:
        """Poll every class."""
        await self._ask(self._master.build_integrity_poll())
        values = self._values.analog_inputs
        return Reading.from_integers([values[index].value for index in _POINTS])

    async def command(self, setting: int) -> None:
        """Latch the breaker, or write the set-point."""
        builder = self._master.command_builder()
        if self._device.kind == "breaker":
            builder.add_crob(0, ControlCode.LATCH_ON if setting else ControlCode.LATCH_OFF)
        else:
            builder.add_analog(0, setting)
        await self._ask(self._master.build_direct_operate(builder.build_direct_operate()))

    async def _ask(self, request: Any) -> None:
        try:
            await self._runner.request(request)
        except MasterRunnerError as error:
            raise ConnectionError(str(error)) from error
