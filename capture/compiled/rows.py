"""The life of a connection and of its rows: start, add packets, finish."""

from capture.compiled.cic import count_packet, finish_cic
from capture.compiled.grid import count_http
from capture.compiled.hosts import expect_hosts, watch_hosts
from capture.compiled.jit import Bytes, compiled, copy, fill, view
from capture.compiled.kdd import finish_kdd, look_around, name_service, note_error
from capture.compiled.packet import (
    ACK,
    EAPOL,
    GROUP_BIT,
    IS_ICMP,
    NO_MAC,
    NO_PROTOCOL,
    SYN,
    TCP,
    URG,
    Packet,
)
from capture.compiled.radio import watch_radio
from capture.compiled.repetition import digest_packet, watch_repetition
from capture.compiled.state import ROLE_SHIFT, Flow, Row, State
from capture.compiled.streams import follow_streams
from capture.compiled.tables import age_s
from capture.compiled.tcp import OTH, SF, follow_tcp
from capture.protocols.registry import expected_protocol
from capture.services import SERVICES

_HTTP = SERVICES.index("http")


@compiled
def start_connection(state: State, flow: Flow, packet: Packet) -> int:
    """Make the packet the first of a new connection, and return its direction."""
    connection = flow.connection
    way = 1 if packet.flags & (SYN | ACK) == SYN | ACK else 0
    fill(connection, 0)
    copy(connection.key, packet.key)
    if way:
        copy(connection.key.ends[0], packet.key.ends[1])
        copy(connection.key.ends[1], packet.key.ends[0])
    state.connections += 1
    connection.serial = state.connections
    connection.first = connection.last = packet.time
    connection.flag = OTH if packet.key.protocol == TCP else SF
    if state.with_kdd or state.with_signals:
        name_service(connection, packet)
    if state.with_signals:
        connection.protocol = expected_protocol(connection.key, connection.server + 0)
    return way


@compiled
def _start_row(state: State, flow: Flow, packet: Packet, is_new: bool) -> None:
    tally = flow.tally
    fill(tally, 0)
    tally.first = tally.active_since = packet.time
    state.rows_started += 1
    tally.serial, tally.set_back = state.rows_started, state.set_back
    tally.macs[0] = tally.macs[1] = tally.conflicting_mac = NO_MAC
    tally.vlan_id = packet.vlan_id
    tally.icmp_type = tally.icmp_code = -1
    if packet.key.protocol_type == IS_ICMP and not packet.later_fragment:
        tally.icmp_type, tally.icmp_code = packet.icmp_type, packet.icmp_code
    if state.with_kdd and packet.key.protocol != NO_PROTOCOL:
        look_around(state.windows, flow, state.clock, is_new)
    if state.with_signals:
        fill(flow.signals, 0)
        flow.functions[0] = flow.functions[1] = flow.functions[2] = flow.functions[3] = 0
        flow.signals.grid_function_code = -1
        flow.signals.grid_second_master = flow.connection.second_master
        flow.signals.mqtt_reading_shift = flow.connection.reading_shift
        flow.signals.mqtt_other_words = flow.connection.other_words
        flow.signals.silence_before_s = age_s(packet.time, flow.connection.last)


@compiled
def _watch(state: State, flow: Flow, packet: Packet, frame: Bytes, way: int, is_new: bool) -> None:
    tally = flow.tally
    if not tally.ways[way].sizes.count:  # What a side sends from says more than what it is sent to.
        tally.macs[way] = packet.src_mac
        if tally.macs[1 - way] & GROUP_BIT and not tally.ways[1 - way].sizes.count:
            tally.macs[1 - way] = packet.dst_mac
    watch_hosts(state, flow, packet, way, is_new)
    watch_repetition(state, flow, packet, frame, way)
    flow.signals.eapol_frames += packet.key.ether_type == EAPOL
    if packet.is_wifi:
        watch_radio(state, flow.signals, packet, frame)
    is_repeat = (
        packet.relayed or packet.later_fragment or (packet.retransmitted and not packet.stale)
    )
    if flow.connection.service == _HTTP and not is_repeat:
        count_http(flow.signals, view(frame, packet.payload_at, packet.payload_end))


@compiled
def add_packet(
    state: State, flow: Flow, packet: Packet, frame: Bytes, way: int, is_new: bool
) -> None:
    """Add a packet to its connection and to the row being filled."""
    connection, tally = flow.connection, flow.tally
    if state.with_signals:
        if is_new:
            expect_hosts(state, packet)
        if not packet.later_fragment:  # One that had to wait no longer has its bytes.
            digest_packet(state, flow, packet, frame, way)
    if packet.key.protocol == TCP and not packet.later_fragment:
        error = connection.error
        follow_tcp(connection, packet, way)
        if state.with_kdd and connection.error != error and not is_new:
            note_error(state.windows, connection)
    if not tally.packets:
        _start_row(state, flow, packet, is_new)
    if state.with_signals:
        _watch(state, flow, packet, frame, way, is_new)
    count_packet(state, flow, packet, way)
    connection.last = packet.time
    if state.with_signals:
        connection.sides[way].ttl = packet.ttl
        follow_streams(state, flow, packet, frame, way)
    connection.sides[way].bytes += packet.payload_bytes
    connection.urgent += packet.flags & URG != 0
    connection.wrong_fragments += packet.wrong_fragment
    if packet.mark >> ROLE_SHIFT:
        tally.marked += 1
        if packet.mark >> ROLE_SHIFT > tally.mark >> ROLE_SHIFT:
            tally.mark = packet.mark


@compiled
def finish_row(state: State, flow: Flow, rows: list[Row]) -> None:
    """Write out the flow's row, if it has packets. There must be room for one."""
    connection, tally, key = flow.connection, flow.tally, flow.connection.key
    if not tally.packets or not state.with_rows:
        tally.packets = 0
        return
    row = rows[state.rows]
    state.rows += 1
    copy(row.key, key)
    row.first_seen, row.last_seen = tally.first - tally.set_back, connection.last - tally.set_back
    row.flow_id, row.serial = connection.serial, tally.serial
    row.slice_start = state.slice_start if state.slice else row.first_seen
    row.src_port, row.dst_port = key.ends[0].port, key.ends[1].port
    row.protocol, row.ether_type, row.vlan_id = key.protocol, key.ether_type, tally.vlan_id
    row.src_mac, row.dst_mac = tally.macs[0], tally.macs[1]
    row.conflicting_mac = tally.conflicting_mac
    row.sensor_age_s = age_s(tally.first, state.start)
    row.mark, row.attack_fraction = tally.mark, tally.marked / tally.packets
    finish_cic(state, flow, row)
    if state.with_kdd:
        fill(row.kdd, 0)
        finish_kdd(flow, row.kdd)
    if state.with_signals:
        copy(row.signals, flow.signals)
    tally.packets = tally.serial = 0
