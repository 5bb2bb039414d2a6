"""Find the frames in a stretch of a pcap or pcapng file."""

from enum import IntEnum
from typing import Annotated

from capture.compiled.jit import Bytes, be16, be32, compiled, entry, le16, le32
from capture.compiled.records import SECOND, Record

MAX_FRAME_BYTES = 1 << 20
MAX_BLOCK_BYTES = 16 << 20
MAX_INTERFACES = 256
LAST_SECOND = 1 << 33  # The year 2242, which leaves room for sums of times in 64 bits.

# Link types of our own, for entries that are not ordinary frames.
HEARTBEAT, BAD_TIME = -1, -2

SECTION_BLOCK, INTERFACE_BLOCK = 0x0A0D0D0A, 1
_OLD_PACKET_BLOCK, _SIMPLE_PACKET_BLOCK, _STATISTICS_BLOCK, _PACKET_BLOCK = 2, 3, 5, 6


class Stop(IntEnum):
    """Why indexing stopped."""

    NEEDS_BYTES = 0
    FULL = 1
    HEADER_BLOCK = 2
    TOO_LARGE = 3
    BAD_LENGTH = 4
    NO_INTERFACE = 5


class Frame(Record):
    time: int
    order: int  # The latest time so far in its capture, by which captures are merged.
    offset: int
    size: int
    wire_size: int
    link_type: int
    mark: int  # Ground truth, packed by `capture.flows.truth`.
    sets_back: bool  # The capture's clock was set back just before this frame.


class Interface(Record):
    link_type: int
    snap_length: int
    ticks_per_s: int
    offset_s: int


class Cursor(Record):
    """Where a reader stands in its capture, and what the headers so far have said."""

    at: int
    stop: int
    is_pcapng: bool
    big_endian: bool
    record_header_bytes: int
    time: int  # Of the last frame, as stamped.
    clock: int  # As mended.
    latest: int
    late: int  # How many more frames are known to be late.
    strays: int
    packets: int
    interface_count: int
    interfaces: Annotated[list[Interface], MAX_INTERFACES]


@compiled
def _word(cursor: Cursor, data: Bytes, at: int) -> int:
    return be32(data, at) if cursor.big_endian else le32(data, at)


@compiled
def _stamp(cursor: Cursor, frame: Frame, time: int) -> None:
    cursor.time = frame.time = time
    frame.mark, frame.sets_back = 0, False


@compiled
def _pcap_records(cursor: Cursor, data: Bytes, frames: list[Frame]) -> int:
    interface = cursor.interfaces[0]
    tick = SECOND // interface.ticks_per_s
    for count in range(len(frames)):
        at = cursor.at
        offset = at + cursor.record_header_bytes
        if offset > len(data):
            return count
        size = _word(cursor, data, at + 8)
        if size > MAX_FRAME_BYTES:
            cursor.stop = Stop.TOO_LARGE.value
            return count
        if offset + size > len(data):
            return count
        frame = frames[count]
        _stamp(cursor, frame, _word(cursor, data, at) * SECOND + _word(cursor, data, at + 4) * tick)
        frame.offset, frame.size = offset, size
        frame.wire_size = max(size, _word(cursor, data, at + 12))
        frame.link_type = interface.link_type
        cursor.at = offset + size
        cursor.packets += 1
    cursor.stop = Stop.FULL.value
    return len(frames)


@compiled
def _block_time(cursor: Cursor, interface: Interface, block: Bytes) -> int:
    """A block's time in nanoseconds, or -1 when no calendar has it."""
    ticks = _word(cursor, block, 12) << 32 | _word(cursor, block, 16)
    seconds, rest = ticks // interface.ticks_per_s, ticks % interface.ticks_per_s
    if ticks < 0 or not -interface.offset_s <= seconds < LAST_SECOND - interface.offset_s:
        return -1
    if interface.ticks_per_s <= 1 << 32:
        fraction = rest * SECOND // interface.ticks_per_s
    else:
        fraction = int(rest / (interface.ticks_per_s / SECOND))
    return (seconds + interface.offset_s) * SECOND + fraction


@compiled
def _packet_block(cursor: Cursor, block: Bytes, kind: int, frame: Frame) -> int:
    """Describe a packet or statistics block as a frame, or return what is wrong with it."""
    head = 12 if kind == _SIMPLE_PACKET_BLOCK else 20 if kind == _STATISTICS_BLOCK else 28
    room = len(block) - head - 4
    if room < 0:
        return Stop.BAD_LENGTH.value
    number = 0 if kind == _SIMPLE_PACKET_BLOCK else _word(cursor, block, 8)
    if kind == _OLD_PACKET_BLOCK:
        number = be16(block, 8) if cursor.big_endian else le16(block, 8)
    if number >= cursor.interface_count:
        return Stop.NO_INTERFACE.value
    interface = cursor.interfaces[number]
    frame.offset, frame.link_type = cursor.at + head, interface.link_type
    if kind == _SIMPLE_PACKET_BLOCK:
        time = cursor.time  # It has none of its own.
        frame.size = frame.wire_size = _word(cursor, block, 8)
        if interface.snap_length:
            frame.size = min(frame.size, interface.snap_length)
    else:
        time = _block_time(cursor, interface, block)
        if kind == _STATISTICS_BLOCK:
            frame.link_type, frame.size, frame.wire_size = HEARTBEAT, 0, 0
            time = max(time, 0)
        else:
            frame.size = _word(cursor, block, 20)
            frame.wire_size = max(frame.size, _word(cursor, block, 24))
    if frame.size > room:
        return Stop.BAD_LENGTH.value
    if frame.size > MAX_FRAME_BYTES:
        return Stop.TOO_LARGE.value
    if time < 0:
        frame.link_type, time = BAD_TIME, cursor.time
    _stamp(cursor, frame, time)
    cursor.packets += frame.link_type != HEARTBEAT
    return 0


@compiled
def _pcapng_blocks(cursor: Cursor, data: Bytes, frames: list[Frame]) -> int:
    count = 0
    while cursor.at + 12 <= len(data) and not cursor.stop:
        at = cursor.at
        kind, length = _word(cursor, data, at), _word(cursor, data, at + 4)
        if count == len(frames):
            cursor.stop = Stop.FULL.value
        elif kind in (SECTION_BLOCK, INTERFACE_BLOCK):
            cursor.stop = Stop.HEADER_BLOCK.value
        elif length < 12 or length % 4:
            cursor.stop = Stop.BAD_LENGTH.value
        elif length > MAX_BLOCK_BYTES:
            cursor.stop = Stop.TOO_LARGE.value
        elif at + length > len(data):
            break
        elif _word(cursor, data, at + length - 4) != length:
            cursor.stop = Stop.BAD_LENGTH.value
        elif kind in (_PACKET_BLOCK, _SIMPLE_PACKET_BLOCK, _OLD_PACKET_BLOCK, _STATISTICS_BLOCK):
            cursor.stop = _packet_block(cursor, data[at : at + length], kind, frames[count])
            count += not cursor.stop
        if not cursor.stop:
            cursor.at += length
    return count


@entry
def index_frames(cursors: list[Cursor], data: Bytes, frames: list[Frame]) -> int:
    """Fill `frames` from the cursor on, move the cursor past them, and return their number."""
    cursor = cursors[0]
    cursor.stop = Stop.NEEDS_BYTES.value
    if cursor.is_pcapng:
        return _pcapng_blocks(cursor, data, frames)
    return _pcap_records(cursor, data, frames)
