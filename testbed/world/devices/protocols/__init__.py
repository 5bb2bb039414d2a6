"""The protocols that devices speak.

The module of each grid protocol has `serve(outstation, stream)` and a `Master`, made for one
connection, with `start`, `read` and `command`. A master that is `polled` asks for each reading;
any other waits for the next one to arrive. Both ends take addresses and scales from the point map.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from random import Random
from typing import Protocol

from powergrid.device_map import DeviceMap
from powergrid.telemetry import Reading
from testbed.planning.plan import Device
from testbed.planning.zones import PORTS
from testbed.world.devices.outstation import Outstation
from testbed.world.devices.stream import Stream, connect
from testbed.world.networks.host import Host

_START_S = 4


class Master(Protocol):
    """The control centre's end of a connection."""

    polled: bool

    async def start(self) -> None: ...
    async def read(self) -> Reading: ...
    async def command(self, setting: int) -> None: ...


class GridProtocol(Protocol):
    """A grid protocol's module."""

    async def serve(self, outstation: Outstation, stream: Stream) -> None: ...
    def Master(  # noqa: N802
        self, stream: Stream, device: Device, points: DeviceMap, rng: Random
    ) -> Master: ...


def spoken_by(device: Device) -> GridProtocol:
    """The module of a sensor's or controller's protocol."""
    module: GridProtocol = import_module(f"{__name__}.{device.protocol}")
    return module


@asynccontextmanager
async def session(
    host: Host, device: Device, points: DeviceMap, rng: Random, mark: int = 0
) -> AsyncIterator[Master]:
    """Connect to a sensor or controller in its own protocol."""
    assert device.protocol
    async with connect(host, device.ip, PORTS[device.protocol], mark) as stream:
        master = spoken_by(device).Master(stream, device, points, rng)
        async with asyncio.timeout(_START_S):
            await master.start()
        yield master
