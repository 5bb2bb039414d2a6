"""Decode link headers down to the network layer, and again inside each tunnel."""

from capture.compiled.jit import Bytes, be16, be32, compiled, fill, inlined, le32, mix, u8, view
from capture.compiled.network import decode_ip
from capture.compiled.packet import (
    ARP,
    IPV4,
    IPV4_PREFIX,
    IPV6,
    IS_ARP,
    IS_OTHER_LINK,
    IS_WIFI,
    MALFORMED,
    MAX_NESTING,
    MAX_TUNNELS,
    NO_MAC,
    NO_PROTOCOL,
    TRUNCATED,
    UDP,
    Packet,
    Skip,
)
from capture.compiled.tunnels import ETHERNET, GRE, RAW_IP, VXLAN_PORTS, inner_frame
from capture.compiled.wifi import (
    LONGEST_LLC,
    decode_ppi,
    decode_radiotap,
    decode_wifi,
    mac_at,
    snap_type,
)

_NULL, _WIFI, _LOOP, _COOKED, _RADIOTAP, _PPI, _COOKED_V2 = 0, 105, 108, 113, 127, 192, 276
_RAW_IP = (12, 14, RAW_IP, 228, 229)
_VLAN = (0x8100, 0x88A8, 0x9100)
_MPLS = (0x8847, 0x8848)
_PPPOE = 0x8864
_BSD_IPV6 = (10, 23, 24, 28, 30)


@compiled
def _ip_type(frame: Bytes, at: int) -> int:
    version = u8(frame, at) >> 4
    return IPV4 if version == 4 else IPV6 if version == 6 else 0


@inlined
def _outer_header(packet: Packet, frame: Bytes, link_type: int, subframe_at: int) -> int:
    """From `link_at`, find the MACs, the first EtherType and where its header starts."""
    at, head = packet.link_at, view(frame, packet.link_at, len(frame))
    packet.src_mac = packet.dst_mac = NO_MAC
    if link_type == ETHERNET:
        if len(head) < 14:
            return TRUNCATED
        packet.dst_mac, packet.src_mac = mac_at(head, 0), mac_at(head, 6)
        packet.key.ether_type, packet.network_at = be16(head, 12), at + 14
    elif link_type == _WIFI:
        return decode_wifi(packet, frame, subframe_at)
    elif link_type in (_COOKED, _COOKED_V2):
        size, type_at, address_at = (16, 14, 6) if link_type == _COOKED else (20, 0, 12)
        if len(head) < size:
            return TRUNCATED
        if u8(head, address_at - 1) == 6:
            packet.src_mac = mac_at(head, address_at)
        packet.key.ether_type, packet.network_at = be16(head, type_at), at + size
    elif link_type in (_NULL, _LOOP):
        if len(head) < 4:
            return TRUNCATED
        family = u8(head, 0) | u8(head, 3)  # In the byte order of the capturing machine.
        packet.key.ether_type = IPV4 if family == 2 else IPV6 if family in _BSD_IPV6 else 0
        if be16(head, 2) in (IPV4, IPV6):  # Some systems put an EtherType there instead.
            packet.key.ether_type = be16(head, 2)
        packet.network_at = at + 4
    elif link_type in _RAW_IP:
        if len(head) == 0:
            return TRUNCATED
        packet.key.ether_type, packet.network_at = _ip_type(head, 0), at
        return 0 if packet.key.ether_type else MALFORMED
    else:
        return Skip.UNKNOWN_LINK_TYPE.value
    return 0


@compiled
def _inner_headers(packet: Packet, frame: Bytes) -> int:
    """Step over VLAN tags, MPLS labels, PPPoE and LLC/SNAP."""
    at, ether_type = packet.network_at, packet.key.ether_type
    for _ in range(MAX_NESTING + 1):
        if ether_type in _VLAN:
            if at + 4 > len(frame):
                return TRUNCATED
            packet.vlan_id = packet.vlan_id if packet.vlan_id else be16(frame, at) & 0xFFF
            at, ether_type = at + 4, be16(frame, at + 2)
        elif ether_type in _MPLS:
            if at + 5 > len(frame):
                return TRUNCATED
            at += 4
            if u8(frame, at - 2) & 1:  # The last label
                ether_type = _ip_type(frame, at)
                if u8(frame, at) >> 4 == 0 and at + 18 <= len(frame):  # An Ethernet pseudowire
                    at, ether_type = at + 18, be16(frame, at + 16)
        elif ether_type == _PPPOE and at + 8 <= len(frame) and be16(frame, at + 6) in (0x21, 0x57):
            at, ether_type = at + 8, IPV4 if be16(frame, at + 6) == 0x21 else IPV6
        elif ether_type <= LONGEST_LLC and snap_type(frame, at):
            at, ether_type = at + 8, snap_type(frame, at)
        else:
            packet.network_at = at
            packet.key.ether_type = ether_type if ether_type > LONGEST_LLC else 0
            return 0
    return Skip.NESTED_TOO_DEEP.value


@compiled
def _without_ip(packet: Packet, frame: Bytes) -> None:
    """ARP is keyed by the two IP addresses that it speaks of, and the rest by their MACs."""
    key, at = packet.key, packet.network_at
    source, destination = key.ends[0], key.ends[1]
    key.protocol = NO_PROTOCOL
    if key.ether_type == ARP and at + 28 <= len(frame) and be32(frame, at + 2) == 0x08000604:
        key.protocol_type = IS_ARP
        packet.arp_operation, packet.arp_mac = be16(frame, at + 6), mac_at(frame, at + 8)
        source.low = IPV4_PREFIX | be32(frame, at + 14)
        destination.low = IPV4_PREFIX | be32(frame, at + 24)
        packet.link_end = at + 28
    else:
        key.protocol_type = IS_WIFI if key.protocol_type == IS_WIFI else IS_OTHER_LINK
        source.high = destination.high = -1
        source.low, destination.low = packet.src_mac, packet.dst_mac
    packet.payload_end = min(len(frame), packet.link_end)
    packet.transport_at = packet.payload_at = min(at, packet.payload_end)
    packet.payload_bytes = packet.link_end - packet.payload_at
    packet.frame_bytes = packet.link_end - packet.link_at


@inlined
def _decode_layer(packet: Packet, frame: Bytes, link_type: int, subframe_at: int) -> int:
    key = packet.key
    skip = _outer_header(packet, frame, link_type, subframe_at)
    if not skip and key.ether_type != IPV4 and key.protocol_type != IS_WIFI:
        skip = _inner_headers(packet, frame)
    if skip:
        return skip
    if key.ether_type in (IPV4, IPV6):
        return decode_ip(packet, frame)
    _without_ip(packet, frame)
    return 0


@compiled
def _enter(packet: Packet, at: int) -> None:
    """Forget all that the outer headers said, but for where they end."""
    time, now, mark, end = packet.time, packet.now, packet.mark, packet.link_end
    next_subframe = packet.next_subframe
    fill(packet, 0)
    packet.time, packet.now, packet.mark, packet.next_subframe = time, now, mark, next_subframe
    packet.link_at, packet.link_end = at, max(end, at)


@compiled
def decode(packet: Packet, frame: Bytes, link_type: int, subframe_at: int) -> int:
    """Fill a cleared packet, whose `link_end` is set, or return the reason to skip it."""
    key, skip = packet.key, 0
    if link_type == _RADIOTAP:
        skip, link_type = decode_radiotap(packet, frame), _WIFI
    elif link_type == _PPI:
        skip = decode_ppi(packet, frame)
        link_type = link_type if skip else le32(frame, 4)
    tunnels = 0
    while not skip:
        skip = _decode_layer(packet, frame, link_type, subframe_at)
        is_vxlan = key.protocol == UDP and key.ends[1].port in VXLAN_PORTS
        if skip or not (key.protocol == GRE or is_vxlan) or packet.later_fragment:
            break
        at, link_type = inner_frame(packet, frame)
        if not link_type:
            break
        frame, tunnels = view(frame, 0, packet.payload_end), tunnels + 1
        skip = Skip.NESTED_TOO_DEEP.value if tunnels > MAX_TUNNELS else 0
        _enter(packet, at)
    for end in (key.ends[0], key.ends[1]):
        end.host = mix(end.high, end.low)
    return skip
