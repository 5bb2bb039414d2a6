"""The `link` and `host` groups: who owns which address, and how busy and how new hosts are."""

from capture.compiled.jit import compiled, inlined, mix
from capture.compiled.packet import (
    ARP_REPLY,
    ARP_REQUEST,
    GROUP_BIT,
    IPV6,
    IS_ARP,
    NO_MAC,
    NO_PROTOCOL,
    Endpoint,
    Key,
    Packet,
    is_unspecified,
)
from capture.compiled.records import MINUTE, SECOND
from capture.compiled.state import Connection, Flow, Host, State, Station
from capture.compiled.tables import add_to_rate, age_s, expect, recall

_DHCP_SERVER = 67
_ARP_ANSWER_TIME = 5 * SECOND
# How long an address's owner must be silent before another MAC inherits it. A replacement device
# has no address of its own. A station in the middle has, and must not win by waiting.
_NEWCOMER_WAIT, _RESIDENT_WAIT = 30 * SECOND, 600 * SECOND


@inlined
def host_of(state: State, end: Endpoint, now: int) -> Host:
    """What is known of an address that has just been seen."""
    host = recall(state.hosts, end.host, now)
    host.seen = now
    return host


@inlined
def station_of(state: State, mac: int, now: int) -> Station:
    """What is known of a MAC that has just sent a frame."""
    station = recall(state.stations, mix(mac, 0), now)
    station.seen = now
    return station


@compiled
def _contest(flow: Flow, host: Host, mac: int, now: int) -> None:
    flow.tally.conflicting_mac = mac
    flow.signals.owner_silence_s = max(flow.signals.owner_silence_s, age_s(now, host.owner_seen))


@inlined
def _conflicts(flow: Flow, packet: Packet, host: Host, station: Station, mac: int) -> bool:
    """Note that a MAC uses the packet's source address, and tell whether another one owns it."""
    source, now = packet.key.ends[0], packet.now
    if is_unspecified(source):
        return False
    wait = _RESIDENT_WAIT if station.host and station.host != host.key else _NEWCOMER_WAIT
    owns = not host.owner_seen or host.owner == mac or now - host.owner_seen > wait
    if packet.key.protocol_type == IS_ARP or (owns and host.owner != mac):
        flow.signals.binding_changes += host.owner_seen != 0 and host.claimant != mac
        host.claimant = mac
    if not owns:
        _contest(flow, host, mac, now)
        return True
    host.owner, host.owner_seen = mac, now
    if not station.host and packet.key.ether_type != IPV6:
        station.host = host.key
    return False


@compiled
def _watch_arp(state: State, flow: Flow, packet: Packet, way: int, sender: Host) -> None:
    signals, now, ends = flow.signals, packet.now, packet.key.ends
    gratuitous = ends[0].low == ends[1].low
    signals.arp_gratuitous += gratuitous
    signals.arp_sender_mismatches += packet.src_mac not in (packet.arp_mac, NO_MAC)
    if packet.arp_operation == ARP_REQUEST:
        signals.arp_requests += 1
        flow.connection.sides[way].asked = now
    elif packet.arp_operation == ARP_REPLY:
        asker = flow.connection.sides[1 - way]
        signals.arp_replies += 1
        signals.arp_unsolicited_replies += now - asker.asked > _ARP_ANSWER_TIME
        asker.asked = 0
    station = station_of(state, packet.arp_mac, now)
    sender.announcer, sender.announced = packet.arp_mac, True
    if _conflicts(flow, packet, sender, station, packet.arp_mac):
        signals.arp_conflicts += 1
        station.lied, station.is_router = now, False
    if not is_unspecified(ends[0]):
        recall(station.claims, sender.key, now).seen = now


@inlined
def _watch_link(
    state: State, flow: Flow, packet: Packet, way: int, sender: Host, receiver: Host
) -> None:
    signals, now, key = flow.signals, packet.now, packet.key
    to_group = packet.dst_mac & GROUP_BIT != 0
    signals.broadcast_packets += to_group and packet.dst_mac != NO_MAC
    if key.protocol_type == IS_ARP:
        _watch_arp(state, flow, packet, way, sender)
    if packet.src_mac == NO_MAC:
        return
    station = station_of(state, packet.src_mac, now)
    age = age_s(now, station.first)
    signals.mac_age_s = min(signals.mac_age_s, age) if flow.tally.packets else age
    claimed = 0
    for claim in range(len(station.claims)):
        claimed += now - station.claims[claim].seen <= MINUTE
    signals.mac_claimed_addresses = max(signals.mac_claimed_addresses, claimed)
    # A router relays DHCP under the address of another of its legs, which that MAC does not own.
    if key.protocol == NO_PROTOCOL or key.ends[0].port == key.ends[1].port == _DHCP_SERVER:
        return
    if not (station.is_router and sender.is_routed and sender.owner != packet.src_mac):
        signals.src_mac_mismatches += _conflicts(flow, packet, sender, station, packet.src_mac)
    if to_group or not receiver.owner_seen or receiver.owner == packet.dst_mac:
        return
    if not recall(state.stations, mix(packet.dst_mac, 0), now).is_router:
        signals.dst_mac_mismatches += 1
        _contest(flow, receiver, packet.dst_mac, now)


@compiled
def _pair_key(key: Key) -> int:
    service = key.ends[1].port << 16 | key.protocol_type << 8 | key.protocol & 0xFF
    return mix(mix(key.ends[0].host, key.ends[1].host), service)


@compiled
def expect_hosts(state: State, packet: Packet) -> None:
    """Start fetching what `watch_hosts` will need if the packet starts a flow."""
    expect(state.pairs, _pair_key(packet.key))
    expect(state.hosts, packet.key.ends[0].host)
    expect(state.stations, mix(packet.src_mac, 0))


@compiled
def _start_row(state: State, flow: Flow, now: int, source: Host, is_new: bool) -> None:
    signals = flow.signals
    pair = recall(state.pairs, _pair_key(flow.connection.key), now)
    signals.new_pair = is_new and not pair.seen
    pair.seen = now
    signals.pair_age_s = age_s(now, pair.first)
    signals.src_new_pairs_per_min = add_to_rate(
        source.new_pairs, now / MINUTE, signals.new_pair + 0
    )
    signals.src_ip_age_s = age_s(now, source.first_sent) if source.first_sent else 0.0


@compiled
def count_closed(state: State, connection: Connection, now: int) -> None:
    """Take a connection off its destination's count of open ones."""
    host = host_of(state, connection.key.ends[1], now)
    host.open_connections = max(host.open_connections - 1, 0)
    connection.counted_open = False


@compiled
def watch_hosts(state: State, flow: Flow, packet: Packet, way: int, is_new: bool) -> None:
    """Add a packet to what is known of its hosts, and that to the flow's row."""
    signals, connection, now = flow.signals, flow.connection, packet.now
    sender, receiver = (
        host_of(state, packet.key.ends[0], now),
        host_of(state, packet.key.ends[1], now),
    )
    source, destination = (receiver, sender) if way else (sender, receiver)
    sender.first_sent = sender.first_sent if sender.first_sent else now
    _watch_link(state, flow, packet, way, sender, receiver)
    if not state.with_rows:  # Readings need only what tells a router from a relay.
        return

    seconds = now / SECOND
    sent = add_to_rate(sender.sent, seconds, 1)
    received = add_to_rate(receiver.received, seconds, 1)
    received_bytes = add_to_rate(receiver.received_bytes, seconds, packet.frame_bytes)
    if way and not flow.tally.packets:  # The row may never have a forward packet.
        sent, received = (
            add_to_rate(source.sent, seconds, 0),
            add_to_rate(destination.received, seconds, 0),
        )
        received_bytes = add_to_rate(destination.received_bytes, seconds, 0)
    if not way or not flow.tally.packets:
        signals.src_packets_per_s = max(signals.src_packets_per_s, sent)
        signals.dst_packets_per_s = max(signals.dst_packets_per_s, received)
        signals.dst_bytes_per_s = max(signals.dst_bytes_per_s, received_bytes)
    if not flow.tally.packets:
        _start_row(state, flow, now, source, is_new)
        signals.src_flows_per_min = add_to_rate(source.flows_from, now / MINUTE, is_new + 0)
        signals.dst_flows_per_min = add_to_rate(destination.flows_to, now / MINUTE, is_new + 0)

    if connection.established and connection.closed == connection.counted_open:
        connection.counted_open = not connection.closed
        step = -1 if connection.closed else 1
        destination.open_connections = max(destination.open_connections + step, 0)
    signals.dst_open_connections = destination.open_connections
