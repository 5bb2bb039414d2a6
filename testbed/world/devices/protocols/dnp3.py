"""DNP3, on dnp3py's master and outstation."""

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

from powergrid.device_map import DeviceMap
from powergrid.points import CROB_STATES
from powergrid.telemetry import Reading
from testbed.planning.plan import Device
from testbed.world.devices.outstation import Outstation
from testbed.world.devices.stream import FAULTS, Stream

_MASTER = 1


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
    """dnp3py itself checks that an operate follows its select."""

    def __init__(self, outstation: Outstation, stream: Stream) -> None:
        self._outstation, self._stream = outstation, stream

    def select_binary_output(
        self, index: int, code: ControlCode, count: int, on_time: int, off_time: int
    ) -> CommandResult:
        return self._control(f"BO:{index}", CROB_STATES.get(code), operate=False)

    def operate_binary_output(
        self, index: int, code: ControlCode, count: int, on_time: int, off_time: int,
        select_sequence: int,
    ) -> CommandResult:  # fmt: skip
        return self.direct_operate_binary_output(index, code, count, on_time, off_time)

    def direct_operate_binary_output(
        self, index: int, code: ControlCode, count: int, on_time: int, off_time: int
    ) -> CommandResult:
        return self._control(f"BO:{index}", CROB_STATES.get(code), operate=count > 0)

    def select_analog_output(self, index: int, value: float) -> CommandResult:
        return self._control(f"AO:{index}", value, operate=False)

    def operate_analog_output(
        self, index: int, value: float, select_sequence: int
    ) -> CommandResult:
        return self.direct_operate_analog_output(index, value)

    def direct_operate_analog_output(self, index: int, value: float) -> CommandResult:
        return self._control(f"AO:{index}", value, operate=True)

    def _control(self, point: str, number: float | None, *, operate: bool) -> CommandResult:
        control = self._outstation.points.control
        if number is None or not control or control.point.point != point:
            return CommandResult.not_supported()
        if not self._outstation.accepts(number):
            return CommandResult.out_of_range()
        if operate:
            self._outstation.command(number, self._stream)
        return CommandResult.success()


async def serve(outstation: Outstation, stream: Stream) -> None:
    """Answer one master."""
    database, points = Database(), outstation.points
    indices = [point.index for point in points.reports]
    for index in indices:
        database.add_analog_input(index, AnalogInputConfig(event_class=EventClass.NONE))

    def measure() -> None:
        for index, number in zip(indices, points.numbers(outstation.read()), strict=True):
            database.update_analog_input(index, value=number)

    station = Station(
        database=database,
        config=OutstationConfig(address=points.unit, time_sync_required=False),
        handler=_Actuator(outstation, stream),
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

    def __init__(self, stream: Stream, device: Device, points: DeviceMap, rng: Random) -> None:
        self._points = points
        self._values = master.DefaultSOEHandler()
        config = master.MasterConfig(address=_MASTER, outstation_address=points.unit)
        self._master = master.Master(handler=self._values, config=config)
        channel: Any = _Channel(stream, stream.write, lambda: None)
        self._runner = master.MasterTcpRunner(master=self._master, channel=channel)

    async def start(self) -> None:
        """Reset the link."""
        await self._runner.open()

    async def read(self) -> Reading:
        """Poll every class."""
        await self._ask(self._master.build_integrity_poll())
        values = self._values.analog_inputs.items()
        return self._points.reading({f"AI:{index}": each.value for index, each in values})

    async def command(self, setting: int) -> None:
        """Latch the breaker, or write the set-point."""
        if not (control := self._points.control):
            raise ValueError("a sensor takes no commands")
        builder, index = self._master.command_builder(), control.point.index
        if control.point.table == "BO":
            builder.add_crob(index, ControlCode.LATCH_ON if setting else ControlCode.LATCH_OFF)
        else:
            builder.add_analog(index, control.number(setting))
        await self._ask(self._master.build_direct_operate(builder.build_direct_operate()))

    async def _ask(self, request: Any) -> None:
        try:
            await self._runner.request(request)
        except MasterRunnerError as error:
            raise ConnectionError(str(error)) from error
