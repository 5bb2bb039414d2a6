"""A handle on one device's network namespace."""

import asyncio
import fcntl
import os
import socket
import struct
import subprocess
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from ipaddress import IPv4Interface
from pathlib import Path

from capture.sources.packet_sockets import PACKET_IGNORE_OUTGOING, SOL_PACKET
from testbed.world.linux import enter_network, new_network, run_tool

_SET_FLAGS, _SET_ADDRESS, _SET_NETMASK, _SET_MAC = 0x8914, 0x8916, 0x891C, 0x8924
_UP = struct.pack("H", 0x1001)  # and multicast


class Host:
    """Opens sockets and starts programs as a device, so that one process can be all of them."""

    def __init__(self, pid: int | None, *interfaces: str) -> None:
        """With no `pid` it gets a namespace of its own, which needs no process to hold it."""
        self.interfaces, self.interface = interfaces, interfaces[0]
        self._outside = os.open("/proc/self/ns/net", os.O_RDONLY)
        if pid is None:
            new_network()
        self.namespace = os.open(f"/proc/{pid or 'self'}/ns/net", os.O_RDONLY)
        enter_network(self._outside)

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Be in the namespace. Nothing may be awaited inside this block."""
        enter_network(self.namespace)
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

    def bring_up(self, address: IPv4Interface, mac: str | None = None) -> None:
        """Do what `ip` would, which in warp takes a hundred times as long to start."""
        requests = (
            [] if mac is None else [(_SET_MAC, b"\1\0" + bytes.fromhex(mac.replace(":", "")))]
        )
        for request, value in ((_SET_ADDRESS, address.ip), (_SET_NETMASK, address.netmask)):
            requests.append((request, struct.pack("H2x4s", socket.AF_INET, value.packed)))
        with self.open(socket.SOCK_DGRAM) as sock:
            fcntl.ioctl(sock, _SET_FLAGS, struct.pack("16s24s", b"lo", _UP))
            for request, argument in (*requests, (_SET_FLAGS, _UP)):
                fcntl.ioctl(sock, request, struct.pack("16s24s", self.interface.encode(), argument))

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
