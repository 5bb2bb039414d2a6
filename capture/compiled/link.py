"""Decode link headers, down to the network layer."""

from capture.compiled.jit import Bytes, be16, be32, compiled, inlined, le16, le32, mix, u8
from capture.compiled.network import decode_ip
from capture.compiled.packet import (
    ARP,
    EAPOL,
    IPV4,
    IPV4_PREFIX,
    IPV6,
    IS_ARP,
    IS_OTHER_LINK,
    IS_WIFI,
    MALFORMED,
    MAX_NESTING,
    NO_MAC,
    NO_PROTOCOL,
    TRUNCATED,
    WIFI_CONTROL,
    WIFI_DATA,
    WIFI_PROTECTED,
    Packet,
    Skip,
)

_NULL, _ETHERNET, _WIFI, _LOOP, _COOKED, _RADIOTAP, _COOKED_V2 = 0, 1, 105, 108, 113, 127, 276
_RAW_IP = (12, 14, 101, 228, 229)
_VLAN = (0x8100, 0x88A8, 0x9100)
_MPLS = (0x8847, 0x8848)
_PPPOE = 0x8864
_LONGEST_LLC = 1500  # An EtherType up to this is a length, and an LLC header follows.
_BSD_IPV6 = (10, 23, 24, 28, 30)
_NO_TRANSMITTER = (7, 12, 13)  # Control wrapper, CTS and ACK.


@inlined
def _mac(frame: Bytes, at: int) -> int:
    return be16(frame, at) << 32 | be32(frame, at + 2)


@compiled
def _ip_type(frame: Bytes, at: int) -> int:
    version = u8(frame, at) >> 4
    return IPV4 if version == 4 else IPV6 if version == 6 else 0


@compiled
def _snap_type(frame: Bytes, at: int) -> int:
    """The EtherType in an LLC/SNAP header, or 0 when there is none."""
    if at + 8 <= len(frame) and be32(frame, at) == 0xAAAA0300 and be16(frame, at + 4) in (0, 0xF8):
        return be16(frame, at + 6)
    return 0


@compiled
def _radiotap(packet: Packet, frame: Bytes) -> int:
    """Read the flags and the signal. Sets `network_at` to 4 where the MAC header is padded."""
    if len(frame) < 8 or len(frame) < le16(frame, 2):
        return TRUNCATED
    length, present, at = le16(frame, 2), le32(frame, 4), 8
    if u8(frame, 0) or length < 8:
        return MALFORMED
    while at + 4 <= length and le32(frame, at - 4) >> 31:
        at += 4
    if present & 1:  # Timer
        at = (at + 7 & ~7) + 8
    flags = u8(frame, at) if present & 2 and at < length else 0
    at += (present >> 1 & 1) + (present >> 2 & 1)  # Flags, rate
    if present & 8:  # Channel
        at = (at + 1 & ~1) + 4
    if present & 16:  # Hopping pattern
        at = (at + 1 & ~1) + 2
    if present & 32 and at < length:
        packet.signal_dbm = (u8(frame, at) ^ 128) - 128
    packet.link_at = length
    packet.link_end -= 4 if flags & 0x10 else 0
    packet.network_at = 4 if flags & 0x20 else 0
    return Skip.BAD_RADIO_CHECKSUM.value if flags & 0x40 else 0


@compiled
def _wifi(packet: Packet, frame: Bytes) -> int:
    at, end = packet.link_at, min(len(frame), packet.link_end)
    if at + 10 > end:
        return TRUNCATED
    control, flags = u8(frame, at), u8(frame, at + 1)
    if control & 3:
        return MALFORMED
    kind, subtype = control >> 2 & 3, control >> 4
    has_qos = kind == WIFI_DATA and subtype >= 8
    if kind > WIFI_DATA:  # Extension frames have one address that every variant shares.
        kind, size = WIFI_CONTROL, 10
    elif kind == WIFI_CONTROL:
        size = 10 if subtype in _NO_TRANSMITTER else 16
    else:
        size = (30 if kind == WIFI_DATA and flags & 3 == 3 else 24) + 2 * has_qos
    if at + size > end:
        return TRUNCATED
    aggregate = has_qos and u8(frame, at + size - 2) >= 0x80
    packet.is_wifi, packet.wifi_subtype, packet.wifi_flags = True, subtype, flags
    packet.dst_mac = _mac(frame, at + 4)
    packet.src_mac = _mac(frame, at + 10) if size > 10 else NO_MAC
    if flags & 0x80 and (has_qos or kind < WIFI_CONTROL):  # High-throughput control
        size += 4
    packet.network_at = at + (size + 3 & ~3 if packet.network_at else size)
    packet.key.wifi_type, packet.key.protocol_type = kind, IS_WIFI
    if kind != WIFI_DATA or flags & WIFI_PROTECTED or aggregate or u8(frame, at + 22) & 15:
        return 0
    ether_type = _snap_type(frame, packet.network_at)
    if ether_type == EAPOL:
        packet.key.ether_type = EAPOL
    elif ether_type > _LONGEST_LLC:  # Data in the clear is the Ethernet frame that it carries.
        packet.key.ether_type, packet.key.wifi_type, packet.key.protocol_type = ether_type, 0, 0
        packet.network_at += 8
        if flags & 1:
            packet.dst_mac = _mac(frame, at + 16)
        if flags & 2:
            packet.src_mac = _mac(frame, at + (24 if flags & 1 else 16))
    return 0


@inlined
def _outer_header(packet: Packet, frame: Bytes, link_type: int) -> int:
    """Find the MACs, the first EtherType and where its header starts."""
    packet.src_mac = packet.dst_mac = NO_MAC
    if link_type == _ETHERNET:
        if len(frame) < 14:
            return TRUNCATED
        packet.dst_mac, packet.src_mac = _mac(frame, 0), _mac(frame, 6)
        packet.key.ether_type, packet.network_at = be16(frame, 12), 14
    elif link_type in (_WIFI, _RADIOTAP):
        skip = _radiotap(packet, frame) if link_type == _RADIOTAP else 0
        return skip if skip else _wifi(packet, frame)
    elif link_type in (_COOKED, _COOKED_V2):
        size, type_at, address_at = (16, 14, 6) if link_type == _COOKED else (20, 0, 12)
        if len(frame) < size:
            return TRUNCATED
        if u8(frame, address_at - 1) == 6:
            packet.src_mac = _mac(frame, address_at)
        packet.key.ether_type, packet.network_at = be16(frame, type_at), size
    elif link_type in (_NULL, _LOOP):
        if len(frame) < 4:
            return TRUNCATED
        family = u8(frame, 0) | u8(frame, 3)  # In the byte order of the capturing machine.
        packet.key.ether_type = IPV4 if family == 2 else IPV6 if family in _BSD_IPV6 else 0
        if be16(frame, 2) in (IPV4, IPV6):  # Some systems put an EtherType there instead.
            packet.key.ether_type = be16(frame, 2)
        packet.network_at = 4
    elif link_type in _RAW_IP:
        if len(frame) == 0:
            return TRUNCATED
        packet.key.ether_type = _ip_type(frame, 0)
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
        elif ether_type <= _LONGEST_LLC and _snap_type(frame, at):
            at, ether_type = at + 8, _snap_type(frame, at)
        else:
            packet.network_at = at
            packet.key.ether_type = ether_type if ether_type > _LONGEST_LLC else 0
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
        packet.arp_operation, packet.arp_mac = be16(frame, at + 6), _mac(frame, at + 8)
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


@compiled
def decode(packet: Packet, frame: Bytes, link_type: int) -> int:
    """Fill a cleared packet, whose `link_end` is set, or return the reason to skip it."""
    key = packet.key
    skip = _outer_header(packet, frame, link_type)
    if not skip and key.ether_type != IPV4 and key.protocol_type != IS_WIFI:
        skip = _inner_headers(packet, frame)
    if skip:
        return skip
    if key.ether_type in (IPV4, IPV6):
        skip = decode_ip(packet, frame)
    else:
        _without_ip(packet, frame)
    for end in (key.ends[0], key.ends[1]):
        end.host = mix(end.high, end.low)
    return skip
