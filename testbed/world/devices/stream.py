"""TCP connections opened inside a device's namespace."""

import asyncio
import socket
import struct
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import cast

from testbed.world.journal import wake
from testbed.world.networks.host import Host

FAULTS = (OSError, ValueError)
"""What a lost, silent or garbled peer raises. A timeout is an `OSError` too."""
_CONNECT_S = 4
_BACKLOG = 8
_READ_BYTES = 16_384
"""asyncio's 256 KiB would be mapped and unmapped for every read."""
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)


class Stream(asyncio.Protocol):
    """A connection whose received bytes lie in `buffer`, where a protocol library can take them."""

    def __init__(self, peer: str, peer_port: int) -> None:
        self.peer, self.peer_port = peer, peer_port
        self.buffer = bytearray()
        self.closed = False
        self._loop = asyncio.get_running_loop()
        self._arrived: asyncio.Future[None] | None = None
        self._transport: asyncio.Transport

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        vars(transport)["max_size"] = _READ_BYTES

    def data_received(self, data: bytes) -> None:
        self.buffer += data
        wake(self._arrived)

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed = True
        wake(self._arrived)

    def write(self, data: bytes) -> None:
        """Send, or raise if the connection has gone."""
        if self._transport.is_closing():
            raise ConnectionResetError("the connection is closed")
        self._transport.write(data)

    def close(self) -> None:
        """Hang up, without waiting for a peer that has stopped reading."""
        self._transport.abort()

    async def more(self) -> None:
        """Wait until the buffer has grown."""
        if self.closed:
            raise ConnectionResetError("the peer closed the connection")
        self._arrived = self._loop.create_future()
        await self._arrived

    def take(self, count: int) -> bytes:
        """Remove up to `count` bytes from the buffer."""
        data = bytes(self.buffer[:count])
        del self.buffer[:count]
        return data

    async def exactly(self, count: int) -> bytes:
        """Wait for `count` bytes."""
        while len(self.buffer) < count:
            await self.more()
        return self.take(count)

    async def read(self) -> bytes:
        """Wait for any bytes."""
        while not self.buffer:
            await self.more()
        return self.take(len(self.buffer))

    def write_if_open(self, data: bytes) -> None:
        """Send, unless the connection has gone."""
        if not self._transport.is_closing():
            self._transport.write(data)


@asynccontextmanager
async def _opened(sock: socket.socket, peer: tuple[str, int]) -> AsyncIterator[Stream]:
    loop = asyncio.get_running_loop()
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    transport, stream = await loop.create_connection(lambda: Stream(*peer), sock=sock)
    try:
        yield stream
    except (asyncio.CancelledError, TimeoutError):
        # A device that loses power, or gives up on a peer, does not go on sending what it had.
        if not transport.is_closing():
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
            transport.abort()
        raise
    finally:
        transport.close()


@asynccontextmanager
async def connect(host: Host, ip: str, port: int, mark: int = 0) -> AsyncIterator[Stream]:
    """Connect from a device."""
    sock = host.open(socket.SOCK_STREAM, mark=mark)
    try:
        async with asyncio.timeout(_CONNECT_S):
            await asyncio.get_running_loop().sock_connect(sock, (ip, port))
    except BaseException:
        sock.close()
        raise
    async with _opened(sock, (ip, port)) as stream:
        yield stream


async def listen(
    host: Host, port: int, serve: Callable[[Stream], Awaitable[None]], max_connections: int
) -> None:
    """Serve until cancelled. Past `max_connections`, newcomers are turned away."""
    active = 0

    async def attend(sock: socket.socket, peer: tuple[str, int]) -> None:
        nonlocal active
        with suppress(*FAULTS):
            async with _opened(sock, peer) as stream:
                await serve(stream)
        active -= 1

    with host.open(socket.SOCK_STREAM) as server:
        server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        server.bind(("0.0.0.0", port))
        server.listen(max(_BACKLOG, max_connections))
        async with asyncio.TaskGroup() as group:
            while True:
                sock, peer = await asyncio.get_running_loop().sock_accept(server)
                if active >= max_connections:
                    sock.close()
                else:
                    active += 1
                    group.create_task(attend(sock, peer))
