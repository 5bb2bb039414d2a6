"""The flow table and the clock: find each packet's flow, and decide when rows and flows end.

Every flow waits in a queue, to be checked for silence one timeout after it joined. With slices,
flows that have packets in the current slice are also on a list, which is emptied when the clock
passes the slice's end. Whatever writes rows stops when `rows` is full, to resume later.
"""

from typing import Any

from capture.compiled.fragments import adopt_orphan, place_fragment
from capture.compiled.frames import BAD_TIME, HEARTBEAT, LAST_SECOND, Frame
from capture.compiled.hops import is_mesh_copy
from capture.compiled.hosts import count_closed
from capture.compiled.jit import Bytes, compiled, entry, fill, inlined, mix, prefetch
from capture.compiled.link import decode
from capture.compiled.packet import ACK, NO_PROTOCOL, SYN, Endpoint, Key, Packet, Skip
from capture.compiled.records import DAY, SECOND
from capture.compiled.routers import is_routed_copy
from capture.compiled.rows import add_packet, finish_row, start_connection
from capture.compiled.state import Flow, Row, State
from capture.compiled.streams import end_streams
from capture.compiled.tables import insert, remove

END = -3
"""The link type of a last frame that finishes every flow."""
# A flood turns a full table over in seconds, and must not take a quiet meter's connection with it.
_REPRIEVES_A_PACKET, _MOST_REPRIEVES = 16, 64
_LONGEST_STEP = 120 * SECOND  # Further back, it may be another capture, joined on.


@inlined
def _hash(key: Key, seed: int) -> int:
    """The same both ways. The secret seed keeps crafted traffic from filling one bucket."""
    source, destination = key.ends[0], key.ends[1]
    a = mix(mix(source.high ^ seed, source.low), source.port)
    b = mix(mix(destination.high ^ seed, destination.low), destination.port)
    return mix(min(a, b) ^ key.protocol << 16 ^ key.ether_type, max(a, b))


@inlined
def _same(end: Endpoint, other: Endpoint) -> bool:
    return end.low == other.low and end.port == other.port and end.high == other.high


@inlined
def _direction(key: Key, other: Key) -> int:
    """0 if two keys are the same, 1 if one is the other reversed, and otherwise -1."""
    if (
        key.protocol == other.protocol
        and key.ether_type == other.ether_type
        and key.protocol_type == other.protocol_type
        and key.wifi_type == other.wifi_type
    ):
        for way in range(2):
            if _same(key.ends[0], other.ends[way]) and _same(key.ends[1], other.ends[1 - way]):
                return way
    return -1


@inlined
def _is_full(state: State, rows: list[Row]) -> bool:
    return state.rows == len(rows) or state.reader.readings.is_due


@compiled
def _enqueue(state: State, flows: list[Flow], index: int, clock: int) -> None:
    flow = flows[index]
    flow.due, flow.next_due = clock + state.timeout, 0
    flow.reprieves = max(flow.reprieves - 1, 0)
    if state.first_due:
        flows[state.last_due].next_due = index
    else:
        state.first_due = index
    state.last_due = index


@compiled
def _end_connection(state: State, flow: Flow, rows: list[Row]) -> None:
    if flow.connection.talk:
        end_streams(state, flow)
    finish_row(state, flow, rows)
    if flow.connection.counted_open:
        count_closed(state, flow.connection, state.clock + DAY)


@compiled
def _check_first(
    state: State, flows: list[Flow], buckets: Any, rows: list[Row], keep: bool, clock: int
) -> None:
    """Send the first flow of the queue to its back, or end it."""
    index = state.first_due
    state.first_due = flows[index].next_due
    prefetch(flows, state.first_due + 0)
    if keep:
        _enqueue(state, flows, index, clock)
    else:
        _end_connection(state, flows[index], rows)
        remove(state.pool, buckets, flows, index)


@compiled
def _advance(state: State, flows: list[Flow], buckets: Any, rows: list[Row], frame: Frame) -> bool:
    """Move the clock to a frame's time, finishing what that ends. False if `rows` filled up first.

    Where the capture's clock was set back, the engine's goes on from where it was.
    """
    stamp = frame.time
    back = max(state.clock - state.set_back - stamp, 0) if frame.sets_back else 0
    overflowing = stamp > LAST_SECOND * SECOND - state.set_back - back
    ending = frame.link_type == END or back > _LONGEST_STEP or overflowing
    time = stamp if overflowing else stamp + state.set_back + back
    if state.slice and (ending or not 0 <= stamp - state.slice_start < state.slice):
        while state.first_in_slice:
            if _is_full(state, rows):
                return False
            flow = flows[state.first_in_slice]
            finish_row(state, flow, rows)
            state.first_in_slice, flow.in_slice = flow.next_in_slice, False
        state.slice_start = stamp - stamp % state.slice
    while state.first_due and (ending or flows[state.first_due].due < time):
        if _is_full(state, rows):
            return False
        flow = flows[state.first_due]
        keep = not ending and time - flow.connection.last <= state.timeout
        is_over = not state.slice and time - flow.tally.first > state.timeout
        if keep and is_over and frame.link_type == HEARTBEAT:  # Someone is waiting for the row.
            finish_row(state, flow, rows)
        _check_first(state, flows, buckets, rows, keep, time)
    state.clock, state.set_back = time, time - stamp
    state.steps_back += back > 0
    return True


@compiled
def _take(
    state: State, flows: list[Flow], buckets: Any, rows: list[Row], packet: Packet, frame: Bytes
) -> None:
    """Add a decoded packet to its flow. This writes one row at most."""
    may_be_copy = state.with_signals and (state.has_mesh or packet.mesh_sender != 0)
    if may_be_copy and not packet.later_fragment and is_mesh_copy(state, packet, frame):
        state.skipped[Skip.MESH_COPY.value] += 1
        return
    hash_, way = _hash(packet.key, state.seed), -1
    index = buckets[hash_ & len(buckets) - 1] + 0
    while index:
        if flows[index].hash == hash_:
            way = _direction(flows[index].connection.key, packet.key)
            if way >= 0:
                break
        index = flows[index].chain
    is_new = not index
    if is_new:
        while not state.pool.free and state.pool.used == len(flows) - 1:
            spared = flows[state.first_due].reprieves > 0
            state.evicted += not spared
            _check_first(state, flows, buckets, rows, spared, state.clock)
        index = insert(state.pool, buckets, flows, hash_)
        flows[index].reprieves = 0
        _enqueue(state, flows, index, state.clock)
    flow = flows[index]
    if not is_new:
        connection = flow.connection
        may_be_routed = connection.is_routed or packet.ttl != connection.sides[way].ttl
        if state.with_signals and may_be_routed and is_routed_copy(state, flow, packet, frame, way):
            state.skipped[Skip.ROUTED_COPY.value] += 1
            return
        packet.time = max(packet.time, connection.last)
        reopened = connection.closed and packet.flags & (SYN | ACK) == SYN
        is_new = reopened or packet.time - connection.last > state.timeout
        if is_new:
            _end_connection(state, flow, rows)
        elif not state.slice and packet.time - flow.tally.first > state.timeout:
            finish_row(state, flow, rows)
    if is_new:
        way = start_connection(state, flow, packet)
    if state.slice and not flow.in_slice:
        flow.in_slice, flow.next_in_slice = True, 0
        if state.first_in_slice:
            flows[state.last_in_slice].next_in_slice = index
        else:
            state.first_in_slice = index
        state.last_in_slice = index
    add_packet(state, flow, packet, frame, way, is_new)
    if flow.connection.established and not flow.connection.closed:
        flow.reprieves = min(flow.reprieves + _REPRIEVES_A_PACKET, _MOST_REPRIEVES)
    else:
        flow.reprieves = not is_new


@inlined
def _prepare(state: State, packet: Packet, frame: Frame, data: Bytes) -> int:
    """Decode a frame into `packet`, or return the reason to skip it."""
    fill(packet, 0)
    # A late packet cannot reopen its slice.
    packet.time = max(frame.time, state.slice_start) + state.set_back
    packet.now, packet.mark, packet.link_end = state.clock + DAY, frame.mark, frame.wire_size
    skip = decode(packet, data, frame.link_type, state.subframe_at)
    if skip:
        return skip
    if packet.key.protocol == NO_PROTOCOL and not state.with_signals:
        return Skip.NOT_IP.value
    return place_fragment(state, packet) if packet.first_fragment or packet.later_fragment else 0


@entry
def track(
    states: list[State],
    flows: list[Flow],
    buckets: Any,
    rows: list[Row],
    data: Bytes,
    frames: list[Frame],
) -> int:
    """Take frames until they run out or `rows` is full, and return how many were taken."""
    state = states[0]
    packet = state.packet
    for taken in range(len(frames)):
        frame = frames[taken]
        prefetch(data, frames[min(taken + 2, len(frames) - 1)].offset)
        is_packet = frame.link_type >= 0
        if frame.link_type == BAD_TIME:
            state.skipped[Skip.BAD_TIMESTAMP.value] += 1
            continue
        lead = frame.time - (state.clock - state.set_back)
        moves = lead > 0 or frame.sets_back or frame.link_type == END
        if moves and not _advance(state, flows, buckets, rows, frame):
            return taken
        if not is_packet:
            continue
        captured = data[frame.offset : frame.offset + frame.size]
        while True:  # For each packet of an aggregate.
            if _is_full(state, rows):
                return taken
            if not state.started:
                state.started, state.start = True, frame.time
            state.subframes += state.subframe_at > 0
            state.out_of_order += lead < 0 and not frame.sets_back
            skip = _prepare(state, packet, frame, captured)
            state.subframe_at, adopting = packet.next_subframe, packet.first_fragment
            state.skipped[skip] += 1
            while not skip:
                _take(state, flows, buckets, rows, packet, captured)
                if not adopting or not adopt_orphan(state, packet):
                    break
            if not state.subframe_at:
                break
    return len(frames)
