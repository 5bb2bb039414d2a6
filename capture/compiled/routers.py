"""Tell a router's copy of a packet from a relay's, where the sensor sees both sides.

Both pass a packet on under their own MAC, and either may lower its TTL. But a router joins two
networks, and has no need to claim another's address.
"""

from capture.compiled.hosts import host_of, station_of
from capture.compiled.jit import Bytes, compiled, inlined
from capture.compiled.packet import IPV4, NO_MAC, NO_PROTOCOL, Packet
from capture.compiled.records import SECOND
from capture.compiled.repetition import RELAY_TIME, content_of, digest_packet
from capture.compiled.state import Flow, Segment, State
from capture.compiled.tables import recall

_DISTRUSTED_FOR = 600 * SECOND


@inlined
def _spans_networks(packet: Packet, first: Segment, inward: int, outward: int) -> bool:
    source, destination = packet.key.ends[0], packet.key.ends[1]
    if inward != outward or packet.vlan_id != first.vlan_id or source.high != destination.high:
        return True
    return packet.key.ether_type == IPV4 and (source.low ^ destination.low) >> 8 != 0


@inlined
def _is_distrusted(state: State, packet: Packet, mac: int) -> bool:
    lied = packet.now - station_of(state, mac, packet.now).lied <= _DISTRUSTED_FOR
    for side in range(2):
        host = host_of(state, packet.key.ends[side], packet.now)
        lied |= host.announcer == mac and host.announced and not host.is_routed
    return lied


@compiled
def is_routed_copy(state: State, flow: Flow, packet: Packet, frame: Bytes, way: int) -> bool:
    """Whether a packet has been seen on a router's other side. If so, that router is now known."""
    now = packet.now
    if packet.later_fragment or packet.key.protocol == NO_PROTOCOL:
        return False
    digest_packet(state, flow, packet, frame, way)
    first = recall(state.segments, packet.segment_key, now)
    if now - first.seen > RELAY_TIME or first.ttl == packet.ttl:
        return False
    if content_of(packet) not in (first.content, first.copy_content):
        return False
    if packet.ttl < first.ttl:
        origin, inward, outward = first.sender, first.receiver, packet.src_mac
    else:  # Two sensors' clocks can put the copy first.
        origin, inward, outward = packet.src_mac, packet.dst_mac, first.sender
    if outward == origin != NO_MAC or not _spans_networks(packet, first, inward, outward):
        return False
    if outward != NO_MAC and _is_distrusted(state, packet, outward):
        return False

    source = host_of(state, packet.key.ends[0], now)
    if source.owner == outward and origin != NO_MAC:  # The capture began between the two.
        source.owner = source.claimant = origin
    for mac in (inward, outward):
        if mac != NO_MAC and not _is_distrusted(state, packet, mac):
            station_of(state, mac, now).is_router = True
            if flow.tally.conflicting_mac == mac:  # It was not yet known for what it is.
                flow.tally.conflicting_mac, flow.signals.owner_silence_s = NO_MAC, 0.0
                flow.signals.src_mac_mismatches = flow.signals.dst_mac_mismatches = 0
    source.is_routed = flow.connection.is_routed = True
    return True
