"""Open GRE, ERSPAN and VXLAN, in which mirrors deliver their traffic."""

from capture.compiled.jit import Bytes, be16, compiled, u8
from capture.compiled.packet import IPV4, IPV6, UDP, Packet

GRE, VXLAN_PORTS = 47, (4789, 8472)
ETHERNET, RAW_IP = 1, 101
_BRIDGED, _ERSPAN, _ERSPAN_3 = 0x6558, 0x88BE, 0x22EB
_CHECKSUM, _KEY, _SEQUENCE = 0x8000, 0x2000, 0x1000


@compiled
def inner_frame(packet: Packet, frame: Bytes) -> tuple[int, int]:
    """Where the frame that a GRE or VXLAN packet carries starts, and its link type, or 0."""
    at, end = packet.payload_at, packet.payload_end
    if at + 20 > end:
        return 0, 0
    if packet.key.protocol == UDP:
        return at + 8, ETHERNET if u8(frame, at) & 0x08 else 0
    flags, kind = be16(frame, at), be16(frame, at + 2)
    if flags & ~(_CHECKSUM | _KEY | _SEQUENCE):  # PPTP's version, or source routing.
        return 0, 0
    at += 4 + 4 * ((flags & _CHECKSUM != 0) + (flags & _KEY != 0) + (flags & _SEQUENCE != 0))
    if kind in (IPV4, IPV6):
        return at, RAW_IP
    if kind == _ERSPAN:  # Type I has no header of its own, and no sequence number.
        return at + (8 if flags & _SEQUENCE else 0), ETHERNET
    if kind == _ERSPAN_3 and at + 12 <= end:
        carries_ip = u8(frame, at + 10) >> 2 & 0x1F == 2
        return at + (20 if u8(frame, at + 11) & 1 else 12), RAW_IP if carries_ip else ETHERNET
    return at, ETHERNET if kind == _BRIDGED else 0
