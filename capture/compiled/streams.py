"""Put a connection's payloads in order, and give their bytes to `capture.compiled.framing`.

A segment that comes early waits for those before it. One that lies behind the stream goes to a
second stream of its own, if it says anything new: it came late, or a relay passed it on.
"""

from capture.compiled.framing import add_bytes, read_frame
from capture.compiled.jit import (
    NO_TEXT,
    Bytes,
    be32,
    compiled,
    fill,
    inlined,
    view,
)
from capture.compiled.packet import ACK, NO_PROTOCOL, RST, SYN, TCP, UDP, Packet
from capture.compiled.records import SECOND
from capture.compiled.stash import append, contents
from capture.compiled.state import TALKS, Flow, Half, State, Stream
from capture.compiled.tcp import ahead
from capture.protocols.message import COPY, FOREIGN, IN_ORDER, LATE, REPLAY
from capture.protocols.registry import UNKNOWN, measure, recognise

MOST_EARLY, MOST_EARLY_BYTES, LONGEST_WAIT = 1024, 256 << 10, 5 * SECOND
MOST_TRIES = 32
"""How many payloads may be foreign to every protocol before a connection is left alone."""
_ENTRY = 12  # Before an early segment's bytes: its sequence number, its size, and how many follow.
_UDP_HEADER = 8


@inlined
def _restart(stream: Stream, position: int, is_lost: bool) -> None:
    stream.next, stream.skip, stream.partial.size = position, 0, 0
    stream.is_lost = stream.is_excused = is_lost
    stream.is_altered = False


@compiled
def _open_talk(state: State, flow: Flow) -> None:
    """When none is free, the connection borrows talk 0 for one packet."""
    index = state.talk_pool.free
    if index:
        state.talk_pool.free = state.talks[index].chain
    elif state.talk_pool.used < TALKS - 1:
        state.talk_pool.used += 1
        index = state.talk_pool.used
    fill(state.talks[index], 0)
    flow.connection.talk = index


@compiled
def _add_next(state: State, flow: Flow, way: int, sequence: int, data: Bytes, size: int) -> None:
    """Add the part of a segment that the stream has not had. It starts no later than the stream."""
    stream = state.talks[flow.connection.talk].halves[way].stream
    known = ahead(stream.next, sequence)
    if known < size:
        data, stream.next = view(data, known, len(data)), sequence + size
        add_bytes(state, flow, way, IN_ORDER, data, size - known - len(data), False)


@compiled
def _release(state: State, flow: Flow, way: int, until: int) -> None:
    """Add the early segments whose turn has come. Bytes before `until` are not waited for."""
    arena, half = state.reader.arena, state.talks[flow.connection.talk].halves[way]
    stream, held = half.stream, contents(arena, half.early)
    start = stream.next
    while True:
        at, first, least = 0, -1, 0
        while at + _ENTRY <= len(held):
            lead = ahead(be32(held, at), start)
            is_new = lead + be32(held, at + 4) > stream.next - start
            if is_new and (first < 0 or lead < least):
                first, least = at, lead
            at += _ENTRY + be32(held, at + 8)
        if first < 0:
            half.early.size = half.early_count = 0
            return
        gap = start + least - stream.next
        if gap > 0 and ahead(start + least, until) > 0:
            return
        if gap > 0:
            half.hole_start, half.hole_end = stream.next, start + least
            stream.next = start + least
            add_bytes(state, flow, way, IN_ORDER, NO_TEXT, gap, False)
        data = view(held, first + _ENTRY, first + _ENTRY + be32(held, first + 8))
        _add_next(state, flow, way, start + least, data, be32(held, first + 4))


@inlined
def _release_all(state: State, flow: Flow, way: int) -> None:
    half = state.talks[flow.connection.talk].halves[way]
    if half.early_count:
        _release(state, flow, way, half.stream.next + (1 << 31) - 1)


@compiled
def _hold(state: State, half: Half, sequence: int, data: Bytes, size: int) -> None:
    entry = state.reader.scratch
    for place in range(_ENTRY):
        entry[place] = (sequence, size, len(data))[place // 4] >> 24 - 8 * (place % 4) & 0xFF
    if not half.early_count:
        half.early_since = state.clock
    half.early_count += 1
    if append(state.reader.arena, half.early, view(entry, 0, _ENTRY)):
        append(state.reader.arena, half.early, data)


@compiled
def _add_again(state: State, flow: Flow, packet: Packet, way: int, data: Bytes) -> None:
    """Read a segment that lies behind the stream."""
    half = state.talks[flow.connection.talk].halves[way]
    sequence, size = packet.sequence, packet.payload_bytes
    if packet.relayed or (packet.altered and not packet.stale):
        origin = COPY
    elif ahead(sequence, half.hole_start) >= 0 and ahead(half.hole_end, sequence) > 0:
        origin, size = LATE, min(size, ahead(half.hole_end, sequence))
        if ahead(half.hole_end, sequence) == size:
            half.hole_end = sequence
        else:
            half.hole_start = sequence + size
    elif packet.stale:
        origin = REPLAY
    else:
        return
    if origin != half.second_origin or ahead(sequence, half.second.next):
        _restart(half.second, sequence, True)
    half.second_origin, half.second.next = origin, sequence + size
    half.second.is_altered |= packet.altered
    data = view(data, 0, size)
    add_bytes(state, flow, way, origin, data, size - len(data), False)


@compiled
def _add_segment(state: State, flow: Flow, packet: Packet, way: int, data: Bytes) -> None:
    half, side = state.talks[flow.connection.talk].halves[way], flow.connection.sides[way]
    sequence, size = packet.sequence + (packet.flags & SYN != 0), packet.payload_bytes
    if not half.is_started:
        start = sequence - packet.gap_bytes
        from_opening = side.sent_syn and ahead(start, side.first_sequence) == 1
        _restart(half.stream, start, not from_opening)
        half.stream.is_excused &= not side.sent_syn  # Nothing was missed: it was turned away.
        half.is_started, half.hole_end = True, start
        half.hole_start = start if side.sent_syn else start - MOST_EARLY_BYTES
    lead = ahead(sequence, half.stream.next)
    if packet.relayed or lead + size <= 0:
        _add_again(state, flow, packet, way, data)
    elif lead <= 0:
        _add_next(state, flow, way, sequence, data, size)
        if half.early_count:
            _release(state, flow, way, half.stream.next)
    else:
        _hold(state, half, sequence, data, size)
        if half.early_count >= MOST_EARLY or half.early.size >= MOST_EARLY_BYTES:
            _release_all(state, flow, way)


@compiled
def _add_datagram(state: State, flow: Flow, packet: Packet, way: int, data: Bytes) -> None:
    """A datagram is a stream of its own, of which IP's fragments are the segments."""
    half = state.talks[flow.connection.talk].halves[way]
    stream = half.second if packet.relayed else half.stream
    position = packet.ip_id << 20 | max(packet.fragment_at - _UDP_HEADER, 0)
    if not packet.later_fragment:
        _restart(stream, position, False)
    if position == stream.next:
        stream.next += packet.payload_bytes
        stream.is_altered |= packet.altered
        origin, missing = COPY if packet.relayed else IN_ORDER, packet.payload_bytes - len(data)
        add_bytes(state, flow, way, origin, data, missing, not packet.more_fragments)


@inlined
def _may_be_a_message(flow: Flow, packet: Packet, way: int, data: Bytes) -> bool:
    """Most payloads are of no grid protocol, and are turned away here, before they cost memory."""
    connection = flow.connection
    is_midway = packet.key.protocol == TCP and not connection.sides[way].sent_syn
    if packet.after_gap or (is_midway and connection.protocol != UNKNOWN):
        return True
    if packet.later_fragment or len(data) == 0:
        return False
    if connection.protocol != UNKNOWN and measure(connection.protocol + 0, data, False) != FOREIGN:
        return True
    if connection.tries < MOST_TRIES and recognise(data, packet.key.protocol)[1] != FOREIGN:
        return True
    if not (packet.relayed or packet.retransmitted):
        flow.signals.grid_malformed += connection.protocol != UNKNOWN
        connection.tries = min(connection.tries + 1, MOST_TRIES)
    return False


@compiled
def end_streams(state: State, flow: Flow) -> None:
    """Read what was waiting, since nothing more will come, and free the connection's talk."""
    index = flow.connection.talk + 0
    for way in range(2):
        _release_all(state, flow, way)
        if (
            state.talks[index].halves[way].stream.partial.size
            and flow.connection.key.protocol == TCP
        ):
            add_bytes(state, flow, way, IN_ORDER, NO_TEXT, 0, True)
    if index:
        state.talks[index].chain, state.talk_pool.free = state.talk_pool.free, index
    flow.connection.talk = 0


@compiled
def _stop_waiting(state: State, flow: Flow, packet: Packet, way: int) -> None:
    """What the receiver acknowledges, only the sensor missed. It will not be sent again."""
    for sender in range(2):
        half = state.talks[flow.connection.talk].halves[sender]
        if not half.early_count:
            continue
        if flow.connection.closed or state.clock - half.early_since > LONGEST_WAIT:
            _release_all(state, flow, sender)
        elif sender != way and packet.flags & ACK:
            _release(state, flow, sender, packet.acknowledgement)


@inlined
def follow_streams(state: State, flow: Flow, packet: Packet, frame: Bytes, way: int) -> None:
    """Read the messages that a packet completes."""
    connection, transport = flow.connection, packet.key.protocol
    if connection.talk and transport == TCP:
        halves = state.talks[connection.talk].halves
        if packet.flags & SYN and halves[way].is_started and not packet.retransmitted:
            end_streams(state, flow)
        elif halves[0].early_count or halves[1].early_count:
            _stop_waiting(state, flow, packet, way)
    if not packet.payload_bytes or packet.keep_alive or packet.copied_before:
        return
    if connection.protocol == UNKNOWN and connection.tries >= MOST_TRIES:
        return
    data = view(frame, packet.payload_at, packet.payload_end)
    if transport == NO_PROTOCOL and connection.protocol != UNKNOWN:
        read_frame(state, flow, way, data, packet.payload_bytes)
    if transport != UDP and (transport != TCP or packet.later_fragment or packet.flags & RST):
        return
    if not connection.talk:
        if not _may_be_a_message(flow, packet, way, data):
            return
        _open_talk(state, flow)
    if transport == TCP:
        _add_segment(state, flow, packet, way, data)
    else:
        _add_datagram(state, flow, packet, way, data)
    if not connection.talk:
        end_streams(state, flow)
