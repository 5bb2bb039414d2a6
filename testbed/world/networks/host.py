"""A handle on one device's network namespace."""

import asyncio
import os
import socket
import subprocess
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from capture.sources.packet_sockets import PACKET_IGNORE_OUTGOING, SOL_PACKET
from testbed.world.linux import enter_network, run_tool


class Host:
    """Opens sockets and starts programs as a device, so that one process can be all of them."""

    def __init__(self, pid: int, *interfaces: str) -> None:
        self.pid = pid
        self.interfaces, self.interface = interfaces, interfaces[0]
        self._inside = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
        self._outside = os.open("/proc/self/ns/net", os.O_RDONLY)

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Be in the namespace. Nothing may be awaited inside this block."""
        enter_network(self._inside)
        try:
            yield
        finally:
            enter_network(self._outside)

    def open(
        self, kind: int, *, family: int = socket.AF_INET, protocol: int = 0, mark: int = 0
    ) -> socket.socket:
        """A non-blocking socket. A `mark` follows its packets inside this host, and no further."""
        with self.entered():
            sock = socket.socket(family, kind | socket.SOCK_NONBLOCK, protocol)
        if mark:
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_MARK, mark)
        return sock

    def open_raw(self, ethertype: int, *, interface: str = "", mark: int = 0) -> socket.socket:
        """A socket for whole frames. With an `ethertype` of 0 it only sends."""
        sock = self.open(socket.SOCK_RAW, family=socket.AF_PACKET, mark=mark)
        sock.bind((interface or self.interface, ethertype))
        return sock

    def mac(self) -> bytes:
        """The hardware address as it is now."""
        with self.open_raw(0) as sock:
            return bytes(sock.getsockname()[4])

    def run(self, *command: str, script: str | None = None) -> str:
        """Run a tool to its end."""
        with self.entered():
            return run_tool(*command, script=script)

    def start(self, *command: str) -> subprocess.Popen[bytes]:
        """Start a daemon. It ends with the run's PID namespace at the latest."""
        with self.entered():
            return subprocess.Popen(command, stdin=subprocess.DEVNULL)

    def sysctl(self, settings: dict[str, int]) -> None:
        """Set values under /proc/sys/net, which belong to this namespace alone."""
        with self.entered():
            for name, value in settings.items():
                if not name.startswith("ipv6") or Path("/proc/sys/net/ipv6").exists():
                    Path("/proc/sys/net", name).write_text(str(value))

    def table(self, name: str) -> list[list[str]]:
        """The rows of a table under /proc/net, without its heading."""
        with self.entered():
            text = Path("/proc/thread-self/net", name).read_text()
        return [line.split() for line in text.splitlines()[1:]]


async def received(sock: socket.socket, *, both_ways: bool) -> AsyncIterator[bytes]:
    """The frames that reach a raw socket, which is closed afterwards."""
    with sock:
        sock.setsockopt(SOL_PACKET, PACKET_IGNORE_OUTGOING, not both_ways)
        while True:
            with suppress(OSError):  # reported once when the interface goes down
                yield await asyncio.get_running_loop().sock_recv(sock, 2048)
