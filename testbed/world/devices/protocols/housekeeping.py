"""What any networked device does: DHCP, ARP announcements, DNS, NTP and ping."""

import asyncio
import socket
import struct
from contextlib import suppress
from functools import cache
from random import Random

from scapy.layers.dhcp import BOOTP, DHCP
from scapy.layers.dns import DNS, DNSQR
from scapy.layers.inet import ICMP, IP, UDP
from scapy.layers.l2 import ARP, Ether

from testbed.planning.plan import Device
from testbed.world.devices.site import Site

LEASE_S = 1200
_WAIT_S = 2
_EVERYONE = "ff:ff:ff:ff:ff:ff"
_NTP_PORT, _NTP_ERA_S = 123, 2_208_988_800
_NTP = struct.Struct(">BBbb8x4sQQQQ")


@cache
def _dns_question(name: str) -> bytes:
    return bytes(DNS(qd=DNSQR(qname=f"{name}.grid")))[2:]


def _ntp_time(epoch_s: float) -> int:
    return int((epoch_s + _NTP_ERA_S) * 2**32)


class Housekeeper:
    """One device's client for the site's services. A request that gets no answer is let go."""

    def __init__(self, device: Device, site: Site, rng: Random) -> None:
        self._device, self._site, self._rng = device, site, rng
        self._host = site.host(device)
        self._server = site.plan.by_name["server"]

    async def lease(self) -> None:
        """Take the device's reserved address from the server, and announce it."""
        mac, ip = self._host.mac(), self._device.ip
        broadcast = Ether(src=mac.hex(":"), dst=_EVERYONE)
        headers = broadcast / IP(src="0.0.0.0", dst="255.255.255.255") / UDP(sport=68, dport=67)
        chosen = [("server_id", self._server.ip), ("requested_addr", ip)]
        xid = self._rng.getrandbits(32)
        with self._host.open_raw(0) as raw, self._udp(68) as replies, suppress(OSError):
            for kind, options in (("discover", []), ("request", chosen)):
                message = DHCP(options=[("message-type", kind), *options, "end"])
                raw.send(bytes(headers / BOOTP(chaddr=mac, xid=xid) / message))
                await _reply(replies)
            raw.send(bytes(broadcast / ARP(hwsrc=mac.hex(":"), psrc=ip, pdst=ip)))

    async def renew(self) -> None:
        """Extend the lease."""
        header = BOOTP(
            chaddr=self._host.mac(), ciaddr=self._device.ip, xid=self._rng.getrandbits(32)
        )
        await self._ask(67, bytes(header / DHCP(options=[("message-type", "request"), "end"])), 68)

    async def look_up(self, device: Device) -> None:
        """Resolve a device's name."""
        await self._ask(53, self._rng.randbytes(2) + _dns_question(device.name))

    async def set_clock(self) -> None:
        """Ask the server for the time."""
        now = _ntp_time(self._site.clock.epoch())
        await self._ask(_NTP_PORT, _NTP.pack(0x23, 0, 6, -18, b"", 0, 0, 0, now))

    async def ping(self, device: Device) -> None:
        """Send one echo request."""
        echo = bytes(ICMP(id=self._rng.getrandbits(16), seq=1) / bytes(range(56)))
        with (
            self._host.open(socket.SOCK_RAW, protocol=socket.IPPROTO_ICMP) as sock,
            suppress(OSError),
        ):
            sock.sendto(echo, (device.ip, 0))
            await _reply(sock)

    def _udp(self, port: int) -> socket.socket:
        sock = self._host.open(socket.SOCK_DGRAM)
        sock.bind(("0.0.0.0", port))
        return sock

    async def _ask(self, port: int, request: bytes, own_port: int = 0) -> None:
        with self._udp(own_port) as sock, suppress(OSError):
            sock.sendto(request, (self._server.ip, port))
            await _reply(sock)


async def _reply(sock: socket.socket) -> None:
    async with asyncio.timeout(_WAIT_S):
        await asyncio.get_running_loop().sock_recv(sock, 2048)


async def serve_time(device: Device, site: Site) -> None:
    """Answer NTP requests until cancelled."""
    loop = asyncio.get_running_loop()

    def answer() -> None:
        with suppress(OSError):
            request, client = sock.recvfrom(2048)
            if len(request) == _NTP.size:
                now, sent = _ntp_time(site.clock.epoch()), _NTP.unpack(request)[-1]
                sock.sendto(_NTP.pack(0x24, 1, 6, -20, b"GPS", now, sent, now, now), client)

    with site.host(device).open(socket.SOCK_DGRAM) as sock:
        sock.bind(("0.0.0.0", _NTP_PORT))
        loop.add_reader(sock, answer)
        try:
            await asyncio.Future()
        finally:
            loop.remove_reader(sock)
