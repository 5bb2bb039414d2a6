"""Decode 802.11 frames, and the headers that radios put before them."""

from capture.compiled.jit import Bytes, be16, be32, compiled, inlined, le16, le32, u8
from capture.compiled.packet import (
    EAPOL,
    IS_WIFI,
    MALFORMED,
    NO_MAC,
    TRUNCATED,
    WIFI_CONTROL,
    WIFI_DATA,
    WIFI_PROTECTED,
    Packet,
    Skip,
)

LONGEST_LLC = 1500  # An EtherType up to this is a length, and an LLC header follows.
_NO_TRANSMITTER = (7, 12, 13)  # Control wrapper, CTS and ACK.
_PPI_COMMON = 2


@inlined
def mac_at(frame: Bytes, at: int) -> int:
    """A MAC, as a number."""
    return be16(frame, at) << 32 | be32(frame, at + 2)


@compiled
def snap_type(frame: Bytes, at: int) -> int:
    """The EtherType in an LLC/SNAP header, or 0 when there is none."""
    if at + 8 <= len(frame) and be32(frame, at) == 0xAAAA0300 and be16(frame, at + 4) in (0, 0xF8):
        return be16(frame, at + 6)
    return 0


@compiled
def decode_radiotap(packet: Packet, frame: Bytes) -> int:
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
def decode_ppi(packet: Packet, frame: Bytes) -> int:
    """Read a per-packet information header's flags and signal. Its link type is at byte 4."""
    if len(frame) < 8 or len(frame) < le16(frame, 2):
        return TRUNCATED
    length, at, flags = le16(frame, 2), 8, 0
    if u8(frame, 0) or length < 8:
        return MALFORMED
    while at + 4 <= length:
        if le16(frame, at) == _PPI_COMMON and at + 24 <= length:
            flags, signal = le16(frame, at + 12), (u8(frame, at + 22) ^ 128) - 128
            packet.signal_dbm = signal if signal > -128 else 0
        at += 4 + le16(frame, at + 2)
        at += -at % 4 if u8(frame, 1) & 1 else 0
    packet.link_at = length
    packet.link_end -= 4 if flags & 1 else 0
    return Skip.BAD_RADIO_CHECKSUM.value if flags & 4 else 0


@compiled
def _open_body(packet: Packet, frame: Bytes, at: int, source: int, destination: int) -> None:
    """Data in the clear is the Ethernet frame that it carries. In a mesh, a header comes first."""
    if not snap_type(frame, at) and at < len(frame) and u8(frame, at) <= 2:
        addresses, packet.mesh_sender = u8(frame, at), packet.src_mac
        at += 6 + 6 * addresses
        if addresses and at <= len(frame):
            source = mac_at(frame, at - 6)
            destination = mac_at(frame, at - 12) if addresses == 2 else destination
    ether_type = snap_type(frame, at)
    if ether_type == EAPOL:
        packet.key.ether_type = EAPOL
    elif ether_type > LONGEST_LLC:
        packet.key.ether_type, packet.key.wifi_type, packet.key.protocol_type = ether_type, 0, 0
        packet.network_at, packet.src_mac, packet.dst_mac = at + 8, source, destination


@compiled
def _open_subframe(packet: Packet, frame: Bytes, at: int) -> None:
    """One packet of an aggregate (A-MSDU). The first has the frame's headers and its count."""
    end = min(len(frame), packet.link_end)
    if at + 14 > end or at + 14 + be16(frame, at + 12) > packet.link_end:
        return
    size = 14 + be16(frame, at + 12)
    if at > packet.network_at:
        packet.link_at, packet.network_at, packet.is_wifi = at, at + 14, False
    following = at + (size + 3 & ~3)
    if following + 14 + 8 <= end:
        packet.next_subframe, packet.link_end = following, at + size
    _open_body(packet, frame, at + 14, mac_at(frame, at + 6), mac_at(frame, at))


@compiled
def decode_wifi(packet: Packet, frame: Bytes, subframe_at: int) -> int:
    """Decode from `link_at`. Of an aggregate, take the first packet or that at `subframe_at`."""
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
    packet.dst_mac = mac_at(frame, at + 4)
    packet.src_mac = mac_at(frame, at + 10) if size > 10 else NO_MAC
    if flags & 0x80 and (has_qos or kind < WIFI_CONTROL):  # High-throughput control
        size += 4
    packet.network_at = at + (size + 3 & ~3 if packet.network_at else size)
    packet.key.wifi_type, packet.key.protocol_type = kind, IS_WIFI
    if kind != WIFI_DATA or flags & WIFI_PROTECTED or u8(frame, at + 22) & 15:
        return 0
    if aggregate:
        _open_subframe(packet, frame, max(packet.network_at, subframe_at))
    else:
        source = mac_at(frame, at + (10 if not flags & 2 else 24 if flags & 1 else 16))
        destination = mac_at(frame, at + (16 if flags & 1 else 4))
        _open_body(packet, frame, packet.network_at, source, destination)
    return 0
