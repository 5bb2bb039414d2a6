"""A decoded packet, and the protocol numbers that the engine shares."""

from enum import IntEnum
from typing import Annotated

from capture.compiled.jit import compiled
from capture.compiled.records import Record
from capture.features import CATEGORIES

MAX_NESTING = 16
"""The most tags, labels and link headers before IP, and the most IPv6 extension headers."""
MAX_TUNNELS = 4

IPV4, ARP, IPV6, EAPOL = 0x0800, 0x0806, 0x86DD, 0x888E
ICMP, TCP, UDP, ICMPV6, SCTP = 1, 6, 17, 58, 132
NO_PROTOCOL = -1
FIN, SYN, RST, PSH, ACK, URG, ECE, CWR = (1 << bit for bit in range(8))
ARP_REQUEST, ARP_REPLY = 1, 2
WIFI_MANAGEMENT, WIFI_CONTROL, WIFI_DATA = 0, 1, 2
WIFI_RETRY, WIFI_PROTECTED = 0x08, 0x40

NO_MAC = -1
GROUP_BIT = 1 << 40
IPV4_PREFIX = 0xFFFF << 32
"""IPv4 addresses are held in their IPv6-mapped form."""

IS_TCP, IS_UDP, IS_ICMP, IS_OTHER_IP, IS_ARP, IS_WIFI, IS_OTHER_LINK = (
    CATEGORIES["protocol_type"].index(name)
    for name in ("tcp", "udp", "icmp", "other_ip", "arp", "wifi", "other_link")
)


class Skip(IntEnum):
    """Why a packet is in no row. Decoders return 0 for one that is."""

    NOT_IP = 1
    TRUNCATED_HEADER = 2
    MALFORMED_HEADER = 3
    NESTED_TOO_DEEP = 4
    UNKNOWN_LINK_TYPE = 5
    ORPHAN_FRAGMENT = 6
    BAD_RADIO_CHECKSUM = 7
    BAD_TIMESTAMP = 8
    ROUTED_COPY = 9
    MESH_COPY = 10


TRUNCATED, MALFORMED = Skip.TRUNCATED_HEADER.value, Skip.MALFORMED_HEADER.value


class Endpoint(Record):
    high: int
    low: int  # With `high`, an IP address; or a MAC where there is no IP.
    port: int
    host: int  # A hash of the address.


@compiled
def is_unspecified(end: Endpoint) -> bool:
    """Whether this is the address that every host shares until it has its own."""
    return not end.high and end.low in (0, IPV4_PREFIX)


class Key(Record):
    """What tells one flow from another."""

    ends: Annotated[list[Endpoint], 2]  # Source, destination.
    protocol_type: int
    protocol: int
    ether_type: int
    wifi_type: int


class Packet(Record):
    """What the headers of one frame say. Offsets count from the start of the frame."""

    key: Key
    time: int
    now: int  # `time` plus a day, so that a remembered time of 0 is always long ago.
    mark: int
    src_mac: int
    dst_mac: int
    vlan_id: int
    link_at: int
    link_end: int  # The frame's length on the wire, without a radio checksum.
    network_at: int
    transport_at: int
    payload_at: int
    payload_end: int  # Of the part that was captured.
    frame_bytes: int
    header_bytes: int
    payload_bytes: int
    next_subframe: int  # In an aggregate, where the next packet starts.
    ip_id: int
    ttl: int
    fragment_at: int
    flags: int
    sequence: int
    acknowledgement: int
    window: int
    icmp_type: int
    icmp_code: int
    arp_operation: int
    arp_mac: int
    wifi_subtype: int
    wifi_flags: int
    signal_dbm: int
    mesh_sender: int  # The MAC of the mesh point that sent this hop, or 0.
    is_wifi: bool
    first_fragment: bool
    later_fragment: bool
    more_fragments: bool
    wrong_fragment: bool
    # Keys into the engine's memories, worked out early so that they can be fetched meanwhile.
    content: int
    frame_key: int
    segment_key: int
    payload_key: int
    # Found later, by comparing the packet with its flow.
    gap_bytes: int
    retransmitted: bool
    keep_alive: bool
    stale: bool
    after_gap: bool
    relayed: bool
    altered: bool
    copied_before: bool  # Another relay has passed on the same.
