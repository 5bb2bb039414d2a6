"""MQTT 3.1.1, on paho's client."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion

from powergrid.telemetry import MeterReport
from testbed.planning.plan import Device
from testbed.planning.zones import PORTS
from testbed.world.devices.stream import Stream, connect
from testbed.world.networks.host import Host

_GREETING_S = 4
_KEEP_ALIVE_S = 7200  # longer than the longest period, so reports themselves keep a session alive


class _Socket:
    """Lets paho use a stream, in place of a socket and thread of its own."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream

    def recv(self, count: int) -> bytes:
        if not self._stream.buffer:
            raise BlockingIOError
        return self._stream.take(count)

    def send(self, data: bytes) -> int:
        self._stream.write(bytes(data))
        return len(data)

    def setblocking(self, _flag: bool) -> None:
        """It never blocks."""

    def close(self) -> None:
        """The stream's owner closes it."""


class Session:
    """A client of the broker. Everything goes at quality of service 1."""

    def __init__(self, stream: Stream, client_id: str) -> None:
        self.unacknowledged = 0
        self._stream = stream
        self._inbox: list[bytes] = []
        self._client = client = paho.Client(CallbackAPIVersion.VERSION2, client_id)
        client._create_socket = lambda: _Socket(stream)  # type: ignore[method-assign,assignment,return-value]
        # paho asks the time several times a packet, which in warp is a slow system call.
        paho.time_func = asyncio.get_running_loop().time
        client.max_inflight_messages = 0
        client.on_message = lambda _client, _data, message: self._inbox.append(
            bytes(message.payload)
        )
        client.on_publish = self._acknowledged
        client.connect(stream.peer, keepalive=_KEEP_ALIVE_S)

    async def start(self) -> None:
        """Wait for the broker's welcome."""
        async with asyncio.timeout(_GREETING_S):
            while not self._client.is_connected():
                await self._read_one()

    def publish(self, report: MeterReport) -> None:
        """Send a report, or raise if the broker has gone."""
        while self._stream.buffer:
            self._parse()
        self.unacknowledged += 1
        if self._client.publish(report.topic, report.encode(), qos=1).rc:
            raise ConnectionResetError("the broker closed the session")

    async def messages(self, topic: str) -> AsyncIterator[bytes]:
        """Subscribe. A message is acknowledged only when the one before it has been dealt with."""
        self._client.subscribe(topic, qos=1)
        while True:
            await self._read_one()
            while self._inbox:
                yield self._inbox.pop(0)

    async def _read_one(self) -> None:
        while not self._stream.buffer:
            await self._stream.more()
        self._parse()

    def _parse(self) -> None:
        if self._client.loop_read():
            raise ConnectionResetError("the broker closed the session")

    def _acknowledged(self, *_details: Any) -> None:
        self.unacknowledged -= 1


@asynccontextmanager
async def broker_session(
    host: Host, broker: Device, client_id: str, mark: int = 0
) -> AsyncIterator[Session]:
    """Connect to the broker."""
    async with connect(host, broker.ip, PORTS["mqtt"], mark) as stream:
        session = Session(stream, client_id)
        await session.start()
        yield session
