"""Parse a pcap or pcapng stream that arrives in arbitrary chunks."""

import struct
from collections.abc import Generator, Iterator
from typing import Any, NamedTuple, NoReturn

import numpy as np

from capture.compiled.clock import mend_clock
from capture.compiled.frames import (
    LAST_SECOND,
    MAX_BLOCK_BYTES,
    MAX_FRAME_BYTES,
    MAX_INTERFACES,
    SECTION_BLOCK,
    Cursor,
    Frame,
    Stop,
    index_frames,
)
from capture.compiled.jit import Bytes
from capture.errors import UserError

# Magic number: ticks in a second, and the size of a record's header.
_PCAP_KINDS = {0xA1B2C3D4: (10**6, 16), 0xA1B23C4D: (10**9, 16), 0xA1B2CD34: (10**6, 24)}
_PCAP_MAGICS = {
    struct.pack(f"{order}I", magic): (order, *kind)
    for magic, kind in _PCAP_KINDS.items()
    for order in "<>"
}
_SECTION_MAGIC = SECTION_BLOCK.to_bytes(4)
_SECTION_ORDERS = {struct.pack(f"{order}I", 0x1A2B3C4D): order for order in "<>"}
MAGICS = (*_PCAP_MAGICS, _SECTION_MAGIC)
_RESOLUTION_OPTION, _OFFSET_OPTION = 9, 14
_FRAMES_AT_ONCE = 1 << 15
_FAULTS = {
    Stop.TOO_LARGE: f"a record is over the limit of {MAX_FRAME_BYTES >> 20} MiB for a packet"
    f" or {MAX_BLOCK_BYTES >> 20} MiB for a block",
    Stop.BAD_LENGTH: "a block's lengths disagree",
    Stop.NO_INTERFACE: "a packet names an interface that the file does not describe",
}


class Chunk(NamedTuple):
    """Frames, as `Frame` records, and the bytes that their offsets point into."""

    data: Bytes
    frames: Any


def join(chunks: list[Chunk]) -> Chunk:
    """Copy chunks into one, with only the bytes that their frames span."""
    joined = np.empty(sum(len(chunk.frames) for chunk in chunks), chunks[0].frames.dtype)
    pieces, count, size = [], 0, 0
    for data, frames in chunks:
        start, end = int(frames[0]["offset"]), int(frames[-1]["offset"] + frames[-1]["size"])
        part = joined[count : count + len(frames)]
        part[:] = frames
        part["offset"] += size - start
        pieces.append(data[start:end].data)
        count, size = count + len(frames), size + end - start
    return Chunk(np.frombuffer(b"".join(pieces), np.uint8), joined)


class Container:
    """The reader of one capture."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._cursors: Any = np.zeros(1, Cursor.dtype)
        self._cursor = self._cursors[0]
        self._order = ""  # Empty until the file's header has been read.
        self._rest = bytearray()
        self._position = 0
        self._unsettled: Chunk | None = None

    @property
    def packets(self) -> int:
        """How many whole packets have been read."""
        return int(self._cursor["packets"])

    @property
    def latest_ns(self) -> int:
        """The latest time of any packet or heartbeat so far."""
        return int(self._cursor["latest"])

    @property
    def strays(self) -> int:
        """How many packets had a stamp far from their neighbours'."""
        return int(self._cursor["strays"])

    def feed(self, chunk: bytes | memoryview) -> Iterator[Chunk]:
        """Yield the frames that `chunk` completes. They may point into it."""
        view = memoryview(chunk).toreadonly()
        # A record that straddles two chunks is joined with as little of the new one as will do.
        step = 4096
        while self._rest and view:
            held = len(self._rest)
            joined = bytes(self._rest) + view[:step]
            used = yield from self._parse(memoryview(joined))
            if used >= held:
                view, self._rest = view[used - held :], bytearray()
            else:
                view, self._rest = view[step:], bytearray(joined[used:])
                step *= 4
        if view:
            used = yield from self._parse(view)
            self._rest = bytearray(view[used:])

    def last_frames(self) -> Iterator[Chunk]:
        """Yield the frames whose times were waiting for later ones, which will not come."""
        if chunk := self._unsettled:
            self._unsettled = None
            mend_clock(self._cursors, chunk.frames, True)
            yield chunk

    def end(self) -> str | None:
        """Check that the capture is over, and return a warning if it was cut short."""
        if not self._order:
            fault = "is too short to be a capture" if self._rest else "is empty"
            raise UserError(f"{self.name} {fault}")
        if self._rest:
            return f"{self.name} is cut short: a partial record follows packet {self.packets:,}"
        return None

    def _parse(self, view: memoryview) -> Generator[Chunk, None, int]:
        """Yield the frames in `view`, and return how many of its bytes are done with."""
        cursor, data = self._cursor, np.frombuffer(view, np.uint8)
        cursor["at"] = 0
        going = bool(self._order) or self._read_file_header(view)
        while going:
            frames: Any = np.empty(min(len(view) // 16 + 1, _FRAMES_AT_ONCE), Frame.dtype)
            count = index_frames(self._cursors, data, frames)
            if count:
                yield from self._settle(Chunk(data, frames[:count]))
            stop = Stop(cursor["stop"])
            if stop in _FAULTS:
                yield from self.last_frames()
                self._damaged(_FAULTS[stop])
            going = stop == Stop.FULL or (stop == Stop.HEADER_BLOCK and self._read_block(view))
        self._position += int(cursor["at"])
        return int(cursor["at"])

    def _settle(self, chunk: Chunk) -> Iterator[Chunk]:
        data, frames = join([self._unsettled, chunk]) if self._unsettled else chunk
        count = mend_clock(self._cursors, frames, False)
        self._unsettled = join([Chunk(data, frames[count:])]) if count < len(frames) else None
        if count:
            yield Chunk(data, frames[:count])

    def _damaged(self, fault: str) -> NoReturn:
        raise UserError(
            f"{self.name} is damaged at byte {self._position + int(self._cursor['at']):,},"
            f" after packet {self.packets:,}: {fault}"
        )

    def _read_file_header(self, view: memoryview) -> bool:
        magic = bytes(view[:4])
        if len(magic) == 4 and magic not in MAGICS:
            raise UserError(f"{self.name} is not a pcap or pcapng capture")
        if len(view) < 24:
            return False
        if magic == _SECTION_MAGIC:
            self._cursor["is_pcapng"] = True
            return self._read_block(view)
        order, ticks_per_s, self._cursor["record_header_bytes"] = _PCAP_MAGICS[magic]
        major, snap_length, link_type = struct.unpack_from(f"{order}H10xII", view, 4)
        self._start_section(order, major, 2)
        self._add_interface(link_type & 0xFFFF, snap_length, ticks_per_s, 0)
        self._cursor["at"] = 24
        return True

    def _read_block(self, view: memoryview) -> bool:
        """Read the section or interface block at the cursor, if all of it has come."""
        block = view[int(self._cursor["at"]) :]
        is_section = block[:4] == _SECTION_MAGIC
        order = _SECTION_ORDERS.get(bytes(block[8:12])) if is_section else self._order
        if not order:
            self._damaged("a section has no byte-order mark")
        (length,) = struct.unpack_from(f"{order}I", block, 4)
        if length > MAX_BLOCK_BYTES:
            self._damaged(_FAULTS[Stop.TOO_LARGE])
        if length > len(block):
            return False
        if length < (28 if is_section else 20) or block[length - 4 : length] != block[4:8]:
            self._damaged(_FAULTS[Stop.BAD_LENGTH])
        if is_section:
            self._start_section(order, struct.unpack_from(f"{order}H", block, 12)[0], 1)
        else:
            self._read_interface(block[8 : length - 4])
        self._cursor["at"] += length
        return True

    def _start_section(self, order: str, version: int, known_version: int) -> None:
        if version != known_version:
            raise UserError(f"{self.name} has format version {version}, which is unknown")
        self._order = order
        self._cursor["big_endian"], self._cursor["interface_count"] = order == ">", 0

    def _read_interface(self, body: memoryview) -> None:
        link_type, snap_length = struct.unpack_from(f"{self._order}H2xI", body)
        ticks_per_s, offset_s, at = 10**6, 0, 8
        while at + 4 <= len(body):
            option, size = struct.unpack_from(f"{self._order}HH", body, at)
            value = body[at + 4 : at + 4 + size]
            if not option:
                break
            if option == _RESOLUTION_OPTION and len(value) == 1:
                ticks_per_s = (2 if value[0] & 0x80 else 10) ** (value[0] & 0x7F)
            elif option == _OFFSET_OPTION and len(value) == 8:
                (offset_s,) = struct.unpack(f"{self._order}q", value)
            at += 4 + size + -size % 4
        if ticks_per_s >= 1 << 63 or abs(offset_s) > LAST_SECOND:
            self._damaged("an interface has an impossible clock")
        self._add_interface(link_type, snap_length, ticks_per_s, offset_s)

    def _add_interface(self, *interface: int) -> None:
        count = self._cursor["interface_count"]
        if count == MAX_INTERFACES:
            raise UserError(f"{self.name} has over {MAX_INTERFACES} interfaces in one section")
        self._cursor["interfaces"][count] = interface
        self._cursor["interface_count"] += 1
