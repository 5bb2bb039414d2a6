"""IEEE C37.118.2 synchrophasors over TCP, on pyc37's frames.

A data frame has the voltage phasor in per unit, and the two powers as analogue values.
"""

import asyncio
import math
import time
from random import Random
from typing import Any

from pyc37.frame import CommandFrame, CommonFrame, ConfigFrame2, DataFrame, FrameError

from powergrid.telemetry import Reading
from testbed.planning.plan import Device
from testbed.world.devices.outstation import Outstation
from testbed.world.devices.stream import Stream

_ID = 1
_TIME_BASE = 1_000_000
_FORMAT = (True, True, True, False)  # polar, float phasors, float analogues, integer frequency


async def _receive(stream: Stream, configuration: Any = None) -> Any:
    while len(stream.buffer) < 4 or len(stream.buffer) < int.from_bytes(stream.buffer[2:4], "big"):
        await stream.more()
    try:
        frame = stream.take(max(int.from_bytes(stream.buffer[2:4], "big"), 4))
        return CommonFrame.convert2frame(frame, configuration)
    except (FrameError, KeyError) as error:
        raise ValueError("not a C37.118 frame") from error


def _stamped(frame: Any, epoch_s: float) -> bytes:
    """pyc37's own stamp fails on a whole second, so the time is always set here."""
    frame.set_soc(int(epoch_s))
    frame.set_frasec(int(epoch_s % 1 * _TIME_BASE))
    return bytes(frame.convert2bytes())


async def serve(outstation: Outstation, stream: Stream) -> None:
    """Send the configuration on request, and stream from `start` until `stop`."""
    device, site = outstation.device, outstation.site
    rate = round(1 / device.period_s)
    configuration = ConfigFrame2(
        _ID, _TIME_BASE, 1, device.name, _ID, _FORMAT, 1, 2, 0, ["V1 pu", "P kW", "Q kvar"],
        [(1, "v")], [(1, "pow"), (1, "pow")], [], 50, 1, rate,
    )  # fmt: skip

    async def transmit() -> None:
        count = math.ceil(site.clock.now() * rate)
        while not stream.closed:
            await site.clock.until(count / rate + device.response_ms / 1000)
            voltage, power, reactive, _ = outstation.read()
            phasor = (voltage, site.plant.angle_rad(device))
            drift_mhz = round(20 * math.sin(count / rate / 40) + outstation.rng.gauss(0, 2))
            data = DataFrame(_ID, 0, [phasor], drift_mhz, 0, [power, reactive], [], configuration)
            stream.write_if_open(_stamped(data, site.clock.start + count / rate))
            count += 1

    sending = None
    try:
        while True:
            frame = await _receive(stream)
            command = frame.get_command() if isinstance(frame, CommandFrame) else None
            if command == "cfg2":
                outstation.answer(stream, _stamped(configuration, site.clock.epoch()))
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

    def __init__(self, stream: Stream, device: Device, rng: Random) -> None:
        self._stream = stream
        self._configuration = None

    async def start(self) -> None:
        """Ask for the configuration, and turn the stream on."""
        self._stream.write(_stamped(CommandFrame(_ID, "cfg2"), time.time()))
        self._configuration = await _receive(self._stream)
        self._stream.write(_stamped(CommandFrame(_ID, "start"), time.time()))

    async def read(self) -> Reading:
        """Wait for the next data frame."""
        frame = await _receive(self._stream, self._configuration)
        ((voltage, _),), (power, reactive) = frame.get_phasors(), frame.get_analog()
        return Reading(voltage, power, reactive, math.nan)

    async def command(self, setting: int) -> None:
        """A phasor unit only measures."""
        raise ValueError("a phasor unit takes no commands")
