"""What any networked device does: DHCP, ARP announcements, DNS, NTP and ping."""

import asyncio
import socket
import struct
from contextlib import suppress
from random import Random

from attacks.frames import BROADCAST, IPV4, arp, checksum, ip_header
from testbed.planning.plan import Device
from testbed.world.devices.site import Site

LEASE_S = 1200
_WAIT_S = 2
_DHCP_COOKIE, _MESSAGE_TYPE, _DISCOVER, _REQUEST = b"\x63\x82\x53\x63", 53, 1, 3
_RECURSION_DESIRED, _ECHO = 0x0100, b"\x08\0"
_NTP_PORT, _NTP_ERA_S = 123, 2_208_988_800
_NTP = struct.Struct(">BBbb8x4sQQQQ")


def _dns_question(name: str) -> bytes:
    """All of a query for an address but its id."""
    labels = b"".join(bytes([len(label)]) + label.encode() for label in (name, "grid", ""))
    return struct.pack(">5H", _RECURSION_DESIRED, 1, 0, 0, 0) + labels + b"\0\1\0\1"


def _dhcp(kind: int, mac: bytes, xid: int, own_ip: str = "0.0.0.0", options: bytes = b"") -> bytes:
    header = struct.pack(">BBBxI4x4s12x6s202x", 1, 1, 6, xid, socket.inet_aton(own_ip), mac)
    return header + _DHCP_COOKIE + bytes([_MESSAGE_TYPE, 1, kind]) + options + b"\xff"


def _from_nowhere(mac: bytes, message: bytes) -> bytes:
    """A DHCP client's broadcast, before it has an address."""
    udp = struct.pack(">3H", 68, 67, 8 + len(message))
    ip = ip_header("0.0.0.0", "255.255.255.255", socket.IPPROTO_UDP, 8 + len(message))
    total = checksum(ip[12:] + b"\0" + ip[9:10] + udp[4:] + udp + message) or 0xFFFF
    return BROADCAST + mac + IPV4 + ip + udp + total.to_bytes(2) + message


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
        chosen = b"\x36\4" + socket.inet_aton(self._server.ip) + b"\x32\4" + socket.inet_aton(ip)
        xid = self._rng.getrandbits(32)
        with self._host.open_raw(0) as raw, self._udp(68) as replies, suppress(OSError):
            for kind, options in ((_DISCOVER, b""), (_REQUEST, chosen)):
                raw.send(_from_nowhere(mac, _dhcp(kind, mac, xid, options=options)))
                await _reply(replies)
            raw.send(arp("who-has", sender=mac, to=BROADCAST, claim=(ip, mac), target=ip))

    async def renew(self) -> None:
        """Extend the lease."""
        request = _dhcp(_REQUEST, self._host.mac(), self._rng.getrandbits(32), self._device.ip)
        await self._ask(67, request, 68)

    async def look_up(self, device: Device) -> None:
        """Resolve a device's name."""
        await self._ask(53, self._rng.randbytes(2) + _dns_question(device.name))

    async def set_clock(self) -> None:
        """Ask the server for the time."""
        now = _ntp_time(self._site.clock.epoch())
        await self._ask(_NTP_PORT, _NTP.pack(0x23, 0, 6, -18, b"", 0, 0, 0, now))

    async def ping(self, device: Device) -> None:
        """Send one echo request."""
        body = self._rng.randbytes(2) + b"\0\1" + bytes(range(56))
        echo = _ECHO + checksum(_ECHO + body).to_bytes(2) + body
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
