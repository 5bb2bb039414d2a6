"""IEEE C37.118.2 synchrophasors over TCP, on pyc37's frames.

A data frame has the map's first point as its phasor, and the others as analogue values.
"""

import asyncio
import math
import time
from contextlib import suppress
from random import Random
from typing import Any

from pyc37.frame import CommandFrame, ConfigFrame1, ConfigFrame2, DataFrame, FrameError, HeaderFrame

from powergrid.device_map import DeviceMap
from powergrid.telemetry import Reading
from testbed.planning.plan import Device
from testbed.world.devices.outstation import Outstation
from testbed.world.devices.stream import Stream

_SYNC, _SHORTEST = 0xAA, 16
_DATA, _CONFIGURATION_2, _COMMAND = 0, 3, 4
_KINDS = {_DATA: DataFrame, _CONFIGURATION_2: ConfigFrame2, _COMMAND: CommandFrame}
_TIME_BASE = 1_000_000
_FORMAT = (True, True, True, False)  # polar, float phasors, float analogues, integer frequency


async def _receive(stream: Stream, unit: int, kind: int, *configuration: Any) -> Any:
    """The next frame of a kind. Those that are damaged or another unit's are passed over."""
    buffer = stream.buffer
    while True:
        while len(buffer) < 4 or len(buffer) < int.from_bytes(buffer[2:4], "big"):
            if buffer and buffer[0] != _SYNC:
                break
            await stream.more()
        frame = stream.take(int.from_bytes(buffer[2:4], "big"))
        if len(frame) < _SHORTEST or frame[0] != _SYNC:
            raise ValueError("not a C37.118 frame")
        if frame[1] >> 4 == kind and int.from_bytes(frame[4:6], "big") == unit:
            with suppress(FrameError, KeyError):
                return _KINDS[kind].convert2frame(frame, *configuration)


def _stamped(frame: Any, epoch_s: float) -> bytes:
    """pyc37's own stamp fails on a whole second, so the time is always set here."""
    frame.set_soc(int(epoch_s))
    frame.set_frasec(int(epoch_s % 1 * _TIME_BASE))
    return bytes(frame.convert2bytes())


async def serve(outstation: Outstation, stream: Stream) -> None:
    """Send the configurations and the header on request, and stream from `start` until `stop`."""
    device, site, points = outstation.device, outstation.site, outstation.points
    rate, unit = round(1 / device.period_s), points.unit
    names = [point.point.removesuffix(".magnitude") for point in points.reports]
    analogues = len(names) - 1
    layout: tuple[Any, ...] = (
        unit, _TIME_BASE, 1, device.name, unit, _FORMAT, 1, analogues, 0, names,
        [(1, "v")], [(1, "pow")] * analogues, [], 50, 1, rate,
    )  # fmt: skip
    configuration = ConfigFrame2(*layout)
    answers = {
        "cfg1": ConfigFrame1(*layout),
        "cfg2": configuration,
        "header": HeaderFrame(unit, f"gridrange {device.name}"),
    }

    async def transmit() -> None:
        count = math.ceil(site.clock.now() * rate)
        while not stream.closed:
            await site.clock.until(count / rate + device.response_ms / 1000)
            magnitude, *others = points.numbers(outstation.read())
            phasor = (magnitude, site.plant.angle_rad(device))
            drift_mhz = round(20 * math.sin(count / rate / 40) + outstation.rng.gauss(0, 2))
            data = DataFrame(unit, 0, [phasor], drift_mhz, 0, others, [], configuration)
            stream.write_if_open(_stamped(data, site.clock.start + count / rate))
            count += 1

    sending = None
    try:
        while True:
            command = (await _receive(stream, unit, _COMMAND)).get_command()
            if command in answers:
                outstation.answer(stream, _stamped(answers[command], site.clock.epoch()))
            elif command == "start" and not sending:
                sending = asyncio.create_task(transmit())
            elif command == "stop" and sending:
                sending.cancel()
                sending = None
    finally:
        if sending:
            sending.cancel()


class Master:
    """A phasor data concentrator."""

    polled = False

    def __init__(self, stream: Stream, device: Device, points: DeviceMap, rng: Random) -> None:
        self._stream, self._points = stream, points
        self._names = [point.point for point in points.reports]
        self._configuration = None

    async def start(self) -> None:
        """Ask for the configuration, and turn the stream on."""
        self._stream.write(_stamped(CommandFrame(self._points.unit, "cfg2"), time.time()))
        self._configuration = await _receive(self._stream, self._points.unit, _CONFIGURATION_2)
        self._stream.write(_stamped(CommandFrame(self._points.unit, "start"), time.time()))

    async def read(self) -> Reading:
        """Wait for the next data frame."""
        frame = await _receive(self._stream, self._points.unit, _DATA, self._configuration)
        ((magnitude, _),) = frame.get_phasors()
        numbers = zip(self._names, [magnitude, *frame.get_analog()], strict=True)
        return self._points.reading(dict(numbers))

    async def command(self, setting: int) -> None:
        """A phasor unit only measures."""
        raise ValueError("a phasor unit takes no commands")
