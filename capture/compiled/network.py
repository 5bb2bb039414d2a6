"""Decode IP and the transport header. Lengths come from the headers, not from the capture."""

from capture.compiled.jit import Bytes, be16, be32, be64, compiled, inlined, u8
from capture.compiled.packet import (
    ICMP,
    ICMPV6,
    IPV4,
    IPV4_PREFIX,
    IS_ICMP,
    IS_OTHER_IP,
    IS_TCP,
    IS_UDP,
    MALFORMED,
    MAX_NESTING,
    SCTP,
    TCP,
    TRUNCATED,
    UDP,
    Packet,
    Skip,
)

_FRAGMENT, _AUTHENTICATION = 44, 51
_EXTENSIONS = (0, 43, 60, _FRAGMENT, _AUTHENTICATION)  # Hop-by-hop, routing, destination options


@compiled
def _fragment(packet: Packet, offset: int, more: int) -> None:
    size = packet.link_end - packet.transport_at
    packet.first_fragment = offset == 0 and more != 0
    packet.later_fragment, packet.more_fragments = offset != 0, more != 0
    packet.fragment_at = offset
    packet.wrong_fragment = (more != 0 and size % 8 != 0) or (offset != 0 and offset + size > 65535)


@inlined
def _ipv4(packet: Packet, frame: Bytes) -> int:
    at = packet.network_at
    if at + 20 > len(frame):
        return TRUNCATED
    header, total = 4 * (u8(frame, at) & 15), be16(frame, at + 2)
    if total:  # A segment that the network card will cut up can say 0.
        packet.link_end = at + total
    packet.transport_at = at + header
    if u8(frame, at) >> 4 != 4 or header < 20 or packet.transport_at > packet.link_end:
        return MALFORMED
    packet.ip_id, packet.key.protocol = be16(frame, at + 4), u8(frame, at + 9)
    packet.ttl = u8(frame, at + 8)
    packet.key.ends[0].low = IPV4_PREFIX | be32(frame, at + 12)
    packet.key.ends[1].low = IPV4_PREFIX | be32(frame, at + 16)
    fragment = be16(frame, at + 6)
    if fragment & 0x3FFF:
        _fragment(packet, 8 * (fragment & 0x1FFF), fragment & 0x2000)
    return 0


@compiled
def _ipv6(packet: Packet, frame: Bytes) -> int:
    at = packet.network_at
    if at + 40 > len(frame):
        return TRUNCATED
    if u8(frame, at) >> 4 != 6:
        return MALFORMED
    length, protocol = be16(frame, at + 4), u8(frame, at + 6)
    if length or protocol == 59:  # Jumbograms and offloaded segments say 0; 59 is "nothing".
        packet.link_end = at + 40 + length
    packet.ttl = u8(frame, at + 7)
    for side in range(2):
        end = packet.key.ends[side]
        end.high, end.low = be64(frame, at + 8 + 16 * side), be64(frame, at + 16 + 16 * side)
    at += 40
    for _ in range(MAX_NESTING + 1):
        packet.transport_at, packet.key.protocol = at, protocol
        if at > packet.link_end:
            return MALFORMED
        if packet.later_fragment or protocol not in _EXTENSIONS:
            return 0
        if at + 8 > len(frame):
            return TRUNCATED
        size = 8 * u8(frame, at + 1) + 8
        if protocol == _AUTHENTICATION:
            size = 4 * u8(frame, at + 1) + 8
        elif protocol == _FRAGMENT:
            size, packet.transport_at, packet.ip_id = 8, at + 8, be32(frame, at + 4)
            _fragment(packet, be16(frame, at + 2) & ~7, u8(frame, at + 3) & 1)
        at, protocol = at + size, u8(frame, at)
    return Skip.NESTED_TOO_DEEP.value


@inlined
def _transport(packet: Packet, frame: Bytes) -> int:
    key, at = packet.key, packet.transport_at
    if key.protocol == TCP:
        key.protocol_type, packet.header_bytes, needed = IS_TCP, 20, 16
    elif key.protocol == UDP:
        key.protocol_type, packet.header_bytes, needed = IS_UDP, 8, 4
    elif key.protocol in (ICMP, ICMPV6):
        key.protocol_type, packet.header_bytes, needed = IS_ICMP, 8, 2
    elif key.protocol == SCTP:
        key.protocol_type, packet.header_bytes, needed = IS_OTHER_IP, 12, 4
    else:
        key.protocol_type = IS_OTHER_IP
        return 0
    if at + packet.header_bytes > packet.link_end:
        return MALFORMED
    if at + needed > len(frame):
        return TRUNCATED
    if key.protocol_type == IS_ICMP:
        packet.icmp_type, packet.icmp_code = u8(frame, at), u8(frame, at + 1)
        return 0
    key.ends[0].port, key.ends[1].port = be16(frame, at), be16(frame, at + 2)
    if key.protocol == TCP:
        packet.sequence, packet.acknowledgement = be32(frame, at + 4), be32(frame, at + 8)
        packet.header_bytes, packet.flags = 4 * (u8(frame, at + 12) >> 4), u8(frame, at + 13)
        packet.window = be16(frame, at + 14)
        if packet.header_bytes < 20 or at + packet.header_bytes > packet.link_end:
            return MALFORMED
    return 0


@inlined
def decode_ip(packet: Packet, frame: Bytes) -> int:
    """Decode from `network_at` on, or return the reason to skip the packet."""
    skip = _ipv4(packet, frame) if packet.key.ether_type == IPV4 else _ipv6(packet, frame)
    if not skip and not packet.later_fragment:
        skip = _transport(packet, frame)
    payload_at = packet.transport_at + packet.header_bytes
    packet.payload_bytes = packet.link_end - payload_at
    packet.frame_bytes = packet.link_end - packet.link_at
    packet.payload_end = min(len(frame), packet.link_end)
    packet.payload_at = min(payload_at, packet.payload_end)
    return skip
