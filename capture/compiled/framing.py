"""Cut ordered bytes into messages, have their module read them, and find the next after a loss."""

from capture.compiled.grid import count_message
from capture.compiled.jit import Bytes, compiled, fill, inlined, mix, view
from capture.compiled.packet import NO_PROTOCOL, TCP, Key
from capture.compiled.readings import (
    BATCH_MENTIONS,
    MOST_MENTIONS,
    NO_WORD,
    Action,
    known_word,
    new_word,
)
from capture.compiled.records import DAY
from capture.compiled.stash import append, contents, replace
from capture.compiled.state import Connection, Flow, State, Stream
from capture.compiled.text import write_address
from capture.protocols.message import (
    ANSWER,
    COPY,
    FOREIGN,
    IN_ORDER,
    LATE,
    MORE,
    READ,
    SERVER,
    WRITE,
    Message,
    Reader,
)
from capture.protocols.registry import UNKNOWN, measure, read, recognise

LONGEST_MESSAGE = 1 << 16
"""Of a longer message, only this much is read."""
LONGEST_SEARCH = 1 << 17
"""How many bytes are searched for the first message of a connection that was joined midway."""


@compiled
def _address_word(reader: Reader, key: Key, side: int) -> int:
    readings, host = reader.readings, key.ends[side].host
    word = known_word(readings.addresses, host)
    if word == NO_WORD and key.protocol != NO_PROTOCOL:
        text = view(reader.scratch, 0, write_address(reader.scratch[:], 0, key, side))
        word = new_word(readings, readings.addresses, host, text, -1)
    return word


@inlined
def _action(message: Message) -> int:
    if message.is_disruptive:
        return Action.DISRUPT.value
    if message.kind in (READ, WRITE) and not message.is_housekeeping:
        return Action.READ.value if message.kind == READ else Action.WRITE.value
    if message.is_publication or (message.count > 0 and not message.is_command):
        return Action.REPORT.value
    return Action.REQUEST.value if message.kind > ANSWER else Action.OTHER.value


@compiled
def _mention(reader: Reader, way: int) -> None:
    """Add the message to the list of them."""
    readings, message, heading = reader.readings, reader.message, reader.readings.heading
    if message.is_carrier or readings.mention_count == MOST_MENTIONS:
        return
    mention = readings.mentions[readings.mention_count]
    mention.row, mention.protocol, mention.forward = heading.row, heading.protocol, not way
    mention.function = message.function if message.kind else -1
    mention.unit, mention.point, mention.points = heading.unit, heading.point, heading.points
    mention.refused, mention.action = message.refusal, _action(message)
    flags = mention.action << 2 | way << 1 | mention.refused
    details = heading.points << 24 | (mention.function & 0x1FF) << 8 | flags
    mention.key = mix(mix(heading.row, heading.names), details)
    readings.mention_count += 1
    readings.is_due |= readings.mention_count >= BATCH_MENTIONS


@compiled
def _read_message(state: State, flow: Flow, way: int, data: Bytes) -> None:
    """The envelope already says how the message came."""
    reader, connection = state.reader, flow.connection
    envelope, message, key = reader.envelope, reader.message, connection.key
    envelope.now, envelope.connection = state.clock + DAY, mix(connection.serial, -1)
    envelope.direction = mix(connection.serial, way)
    envelope.sender, envelope.receiver = key.ends[way].host, key.ends[1 - way].host
    envelope.from_server, envelope.is_first = way == connection.server, not connection.has_roles
    envelope.saw_opening, envelope.dialect = connection.sides[way].sent_syn, connection.dialect
    if envelope.listing:
        heading = reader.readings.heading
        heading.time, heading.row = connection.last - state.set_back, flow.tally.serial
        heading.protocol, heading.unit, heading.point = connection.protocol, NO_WORD, NO_WORD
        heading.names = heading.points = 0
        heading.src_ip = _address_word(reader, key, way)
        heading.dst_ip = _address_word(reader, key, 1 - way)
    fill(message, 0)
    read(connection.protocol + 0, reader, data)
    connection.dialect, connection.has_spoken = envelope.dialect, True
    if message.sent_by and not connection.has_roles:
        connection.server = way if message.sent_by == SERVER else 1 - way
        connection.has_roles = True
    if state.with_rows:
        count_message(state, flow)
    if reader.readings.wants_mentions and envelope.origin in (IN_ORDER, LATE):
        _mention(reader, way)


@compiled
def read_frame(state: State, flow: Flow, way: int, data: Bytes, size: int) -> None:
    """Read the one message of a frame without IP. Padding may follow it."""
    envelope = state.reader.envelope
    length = measure(flow.connection.protocol + 0, data, False) if len(data) else MORE
    if 0 < length <= size:
        envelope.origin, envelope.after_gap = IN_ORDER, False
        envelope.is_whole, envelope.listing = length <= len(data), state.reader.readings.is_wanted
        _read_message(state, flow, way, view(data, 0, length))
    else:
        flow.signals.grid_malformed += length != MORE or len(data) == size


@inlined
def _measure(connection: Connection, stream: Stream, data: Bytes, at: int, segment: int) -> int:
    """The length of a message at `at`. `segment` is the size of the one that `data` is, or 0.

    A lost stream needs strict proof, unless the message is exactly one segment.
    """
    rest, protocol, length = view(data, at, len(data)), connection.protocol + 0, FOREIGN
    if protocol != UNKNOWN:
        length = measure(protocol, rest, False)
        if length > 0 and stream.is_lost and (at or length != segment):
            length = measure(protocol, rest, True)
    if length == FOREIGN and not connection.has_spoken and not at:
        protocol, length = recognise(rest, connection.key.protocol)
        if length > 0:
            connection.protocol = protocol
    return length


@inlined
def _pass_over(flow: Flow, stream: Stream, size: int) -> int:
    """Give up the message that should start here. Returns how many of `size` bytes to pass."""
    connection = flow.connection
    stream.is_lost = stream.after_gap = True
    if connection.has_spoken:
        return 1
    if stream.is_excused and connection.protocol != UNKNOWN:
        connection.searched += 1
        stream.is_excused = connection.searched < LONGEST_SEARCH
        return 1
    connection.tries = min(connection.tries + 1, 1 << 16)
    return size


@compiled
def add_bytes(
    state: State, flow: Flow, way: int, origin: int, data: Bytes, missing: int, is_end: bool
) -> None:
    """Take a stream's next bytes. After them `missing` ones were not captured, or it ends."""
    reader, connection = state.reader, flow.connection
    half, envelope = state.talks[connection.talk].halves[way], reader.envelope
    stream = half.stream if origin == IN_ORDER else half.second
    segment = 0 if stream.skip or stream.partial.size else len(data) + missing
    data, stream.skip = view(data, stream.skip, len(data)), max(stream.skip - len(data), 0)
    kept = stream.partial.size
    is_joined = kept > 0 and append(reader.arena, stream.partial, data)
    if is_joined:
        data = contents(reader.arena, stream.partial)
    elif kept:
        stream.is_lost = stream.is_excused = True  # The start of the message was overwritten.
    at, is_last, is_foreign = 0, is_end or missing > 0, False
    while at < len(data):
        length = _measure(connection, stream, data, at, segment)
        is_short = length == MORE or min(length, LONGEST_MESSAGE) > len(data) - at
        if is_short and not is_last:
            break
        if length == FOREIGN or (is_short and (length == MORE or not missing)):
            is_cut = is_short and (missing > 0 or connection.key.protocol == TCP)
            if is_cut and not stream.is_lost:
                at = len(data)
                break
            is_foreign |= not (is_cut or stream.is_excused or (stream.is_lost and at < kept))
            at += _pass_over(flow, stream, len(data) - at)
            continue
        envelope.origin, envelope.after_gap = origin, stream.after_gap
        envelope.is_whole = not is_short and length <= LONGEST_MESSAGE
        envelope.is_altered = stream.is_altered
        is_news = origin in (IN_ORDER, LATE) or (origin == COPY and stream.is_altered)
        envelope.listing = is_news and reader.readings.is_wanted
        _read_message(state, flow, way, view(data, at, at + min(length, LONGEST_MESSAGE)))
        at += length
        stream.is_lost = stream.is_excused = stream.after_gap = False
    if at or not is_joined:
        replace(reader.arena, stream.partial, view(data, at, len(data)))
    stream.is_altered &= stream.partial.size > 0
    stream.skip += max(at - len(data), 0) - missing
    if stream.skip < 0:
        stream.skip, stream.is_lost, stream.is_excused, stream.after_gap = 0, True, True, True
    flow.signals.grid_malformed += (
        is_foreign and origin == IN_ORDER and connection.protocol != UNKNOWN
    )
