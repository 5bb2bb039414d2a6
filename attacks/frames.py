"""Build and read frames. Scapy would be too slow for each one, and to import."""

import socket
import struct
from typing import NamedTuple

IPV4, TCP = b"\x08\x00", 6
BROADCAST = b"\xff" * 6
SYN, _DONT_FRAGMENT = 0x02, 0x4000
_ARP_FOR_IPV4 = b"\x08\x06\0\1\x08\0\6\4"


class Segment(NamedTuple):
    """A TCP segment, as found in an Ethernet frame."""

    source: str
    target: str
    source_port: int
    target_port: int
    flags: int
    payload: bytes


def checksum(data: bytes) -> int:
    """The Internet checksum."""
    total = int.from_bytes(data + bytes(len(data) % 2)) % 0xFFFF
    return -total % 0xFFFF if any(data) else 0xFFFF


def ip_header(
    source: str,
    target: str,
    protocol: int,
    length: int,
    identifier: bytes = b"\0\1",
    flags: int = 0,
) -> bytes:
    """For a payload of this length."""
    ends = socket.inet_aton(source) + socket.inet_aton(target)
    start = struct.pack(">BBH2sHBB", 0x45, 0, 20 + length, identifier, flags, 64, protocol)
    return start + checksum(start + ends).to_bytes(2) + ends


def addresses(frame: bytes) -> tuple[str, str] | None:
    """An IPv4 frame's source and target."""
    if frame[12:14] != IPV4:
        return None
    return socket.inet_ntoa(frame[26:30]), socket.inet_ntoa(frame[30:34])


def segment(frame: bytes) -> Segment | None:
    """The TCP segment in a frame, if it has one."""
    if not (ends := addresses(frame)) or frame[23] != TCP:
        return None
    ports = struct.unpack_from(">HH", frame, 34)
    return Segment(*ends, ports[0], ports[1], frame[47], frame[34 + 4 * (frame[46] >> 4) :])


def with_payload(frame: bytes, payload: bytes) -> bytes:
    """A TCP frame with its payload replaced by one of the same length."""
    return frame[:34] + _summed(frame[26:34], frame[34 : -len(payload)] + payload)


def syn(macs: bytes, source: str, target: str, port: int, noise: bytes) -> bytes:
    """A connection request with Linux's usual options. `noise` is 12 random bytes."""
    ends = socket.inet_aton(source) + socket.inet_aton(target)
    source_port = 32768 + int.from_bytes(noise[:2], "big") % 28232
    tcp = struct.pack(">HH4sIBBHHH", source_port, port, noise[2:6], 0, 0xA0, SYN, 64240, 0, 0)
    tcp += b"\x02\x04\x05\xb4\x04\x02\x08\x0a" + noise[6:10] + b"\0\0\0\0\x01\x03\x03\x07"
    ip = ip_header(source, target, TCP, len(tcp), noise[10:], _DONT_FRAGMENT)
    return macs + IPV4 + ip + _summed(ends, tcp)


def arp(
    operation: str, *, sender: bytes, to: bytes, claim: tuple[str, bytes], target: str
) -> bytes:
    """A `who-has` or an `is-at`, in which the `claim` binds an address to a hardware address."""
    known = bytes(6) if to == BROADCAST else to
    code = {"who-has": b"\0\1", "is-at": b"\0\2"}[operation]
    claimed, asked = claim[1] + socket.inet_aton(claim[0]), known + socket.inet_aton(target)
    return to + sender + _ARP_FOR_IPV4 + code + claimed + asked


def deauthentication(station: bytes, bssid: bytes) -> bytes:
    """An 802.11 frame, as from the access point, that ends a station's association.

    Its reason is 2. After the better-known 7, wpa_supplicant reconnects at once without a scan.
    """
    return b"\xc0\0\0\0" + station + bssid + bssid + b"\0\0\x02\0"


def _summed(ends: bytes, tcp: bytes) -> bytes:
    blank = tcp[:16] + b"\0\0" + tcp[18:]
    total = checksum(ends + struct.pack(">HH", TCP, len(tcp)) + blank)
    return tcp[:16] + struct.pack(">H", total) + tcp[18:]


def modbus_function(message: bytes) -> int:
    """A Modbus/TCP message's function code, or 0 if it is too short to have one."""
    return int.from_bytes(message[7:8])


def modbus_read(number: int, function: int, address: int, count: int, unit: int = 1) -> bytes:
    """The `number`th request of a client."""
    return struct.pack(">HHHBBHH", number % 65536, 0, 6, unit, function, address, count)
