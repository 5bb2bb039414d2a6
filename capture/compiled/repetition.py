"""The `repetition` group: what relaying, tampering and replay leave on the wire."""

from capture.compiled.jit import Bytes, be32, compiled, fingerprint, inlined, mix, u8
from capture.compiled.packet import (
    FIN,
    IS_ARP,
    IS_WIFI,
    NO_PROTOCOL,
    RST,
    SYN,
    TCP,
    WIFI_CONTROL,
    WIFI_RETRY,
    Packet,
    is_unspecified,
)
from capture.compiled.records import SECOND
from capture.compiled.state import Flow, Signals, State
from capture.compiled.tables import age_s, expect, recall
from capture.compiled.tcp import ahead

RELAY_TIME = 5 * SECOND
_STALE_TICKS = 1000
_SHORTEST_PAYLOAD = 8  # Shorter ones are keep-alives and acknowledgements, the same everywhere.
_END_OPTION, _NO_OPTION, _TIMESTAMP_OPTION = 0, 1, 8


@compiled
def _tcp_timestamp(packet: Packet, frame: Bytes) -> int:
    at = packet.transport_at + 20
    while at + 10 <= packet.payload_at:
        option = u8(frame, at)
        if option == _TIMESTAMP_OPTION:
            return be32(frame, at + 2)
        if option == _END_OPTION:
            break
        at += 1 if option == _NO_OPTION else max(u8(frame, at + 1), 2)
    return 0


@inlined
def _watch_tcp(flow: Flow, packet: Packet, frame: Bytes, way: int) -> None:
    signals, sides = flow.signals, flow.connection.sides
    signals.stale_segments += packet.stale
    signals.sequence_gaps += packet.after_gap
    signals.zero_windows += not packet.window and not packet.flags & (SYN | FIN | RST)
    stamp, side = _tcp_timestamp(packet, frame), sides[way]
    if stamp:
        lead = ahead(stamp, side.tcp_timestamp) if side.tcp_timestamp else 1
        signals.stale_timestamps += lead < -_STALE_TICKS
        if lead > 0:
            side.tcp_timestamp = stamp
    in_flight = 0
    for sender in range(2):
        if sides[sender].has_sequence and sides[1 - sender].has_acknowledged:
            lead = ahead(sides[sender].next_sequence, sides[1 - sender].acknowledged)
            in_flight = max(in_flight, lead)
    signals.unacknowledged_bytes = in_flight


@inlined
def _watch_frame(state: State, signals: Signals, packet: Packet) -> None:
    frame = recall(state.frames, packet.frame_key, packet.now)
    if frame.seen:
        signals.repeated_frames += 1
        age = age_s(packet.now, frame.seen)
        signals.repeated_frame_age_s = max(signals.repeated_frame_age_s, age)
    frame.seen = packet.now


@inlined
def content_of(packet: Packet) -> int:
    """A hash of the payload, with its length in the low bits."""
    return packet.content << 20 | packet.payload_bytes & 0xFFFFF


@inlined
def _watch_segment(state: State, flow: Flow, packet: Packet) -> None:
    """Compare a packet with the last one that had its place in the connection."""
    segment, content = recall(state.segments, packet.segment_key, packet.now), content_of(packet)
    packet.relayed = packet.now - segment.seen <= RELAY_TIME and segment.sender != packet.src_mac
    if packet.relayed:
        flow.signals.relayed_packets += 1
        packet.altered = segment.content != content
        packet.copied_before, segment.copy_content = segment.copy_content == content, content
    else:
        if segment.seen and packet.retransmitted:  # TCP may resend another length.
            packet.altered = (
                segment.content != content and not (segment.content ^ content) & 0xFFFFF
            )
        segment.seen, segment.content, segment.copy_content = packet.now, content, -1
        segment.sender, segment.receiver = packet.src_mac, packet.dst_mac
        segment.ttl, segment.vlan_id = packet.ttl, packet.vlan_id
    flow.signals.altered_packets += packet.altered


@inlined
def _watch_payload(state: State, flow: Flow, packet: Packet) -> None:
    """Look for the same payload, sent earlier to the same host."""
    signals, ends, serial = flow.signals, packet.key.ends, flow.connection.serial
    payload = recall(state.payloads, packet.payload_key, packet.now)
    if not payload.seen:
        payload.sender = ends[0].host
    else:
        other_connection, other_host = payload.detail != serial, payload.sender != ends[0].host
        signals.repeated_payloads += not other_connection
        signals.other_connection_payloads += other_connection
        signals.other_host_payloads += other_host
        if other_connection or other_host:
            age = age_s(packet.now, payload.seen)
            signals.copied_payload_age_s = max(signals.copied_payload_age_s, age)
    payload.seen, payload.detail = packet.now, serial


@inlined
def _watch_response(flow: Flow, packet: Packet, way: int) -> None:
    client = flow.connection.sides[1 - flow.connection.server]
    if way != flow.connection.server:
        client.asked = packet.now
    elif client.asked:
        wait = age_s(packet.now, client.asked)
        flow.signals.response_time_s = max(flow.signals.response_time_s, wait)
        client.asked = 0


@compiled
def digest_packet(state: State, flow: Flow, packet: Packet, frame: Bytes, way: int) -> None:
    """Work out the keys that `watch_repetition` needs."""
    place, is_tcp = packet.ip_id, packet.key.protocol == TCP
    if is_tcp and packet.payload_bytes:
        place = packet.sequence
    elif is_tcp:
        place = mix(packet.sequence << 8 | packet.flags, packet.acknowledgement << 16 | place)
    packet.segment_key = mix(flow.connection.serial << 1 | way, place)
    expect(state.segments, packet.segment_key)
    packet.content = fingerprint(frame, packet.payload_at, packet.payload_end)
    if not state.with_rows:
        return
    if packet.payload_bytes:
        packet.payload_key = mix(packet.content, packet.key.ends[1].host)
        expect(state.payloads, packet.payload_key)
    packet.frame_key = mix(fingerprint(frame, packet.link_at, packet.payload_at), packet.content)
    expect(state.frames, packet.frame_key)


@compiled
def watch_repetition(state: State, flow: Flow, packet: Packet, frame: Bytes, way: int) -> None:
    """Compare a packet with those before it, and mark it if it is a relayed copy."""
    key = packet.key
    if key.protocol_type == IS_ARP or packet.later_fragment:
        return
    if key.protocol_type == IS_WIFI and (
        key.wifi_type == WIFI_CONTROL or packet.wifi_flags & WIFI_RETRY
    ):
        return  # Like ARP, these repeat by nature.
    if state.with_rows:
        _watch_frame(state, flow.signals, packet)
    if key.protocol == NO_PROTOCOL:
        return
    if key.protocol == TCP and state.with_rows:
        _watch_tcp(flow, packet, frame, way)
    if packet.keep_alive or is_unspecified(key.ends[0]):
        return
    _watch_segment(state, flow, packet)
    if state.with_rows and packet.payload_bytes and not (packet.relayed or packet.retransmitted):
        _watch_response(flow, packet, way)
        if packet.payload_end - packet.payload_at >= _SHORTEST_PAYLOAD:
            _watch_payload(state, flow, packet)
