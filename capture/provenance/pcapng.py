"""Write the sensor's pcapng files, and read those same files back to label them."""

import struct
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import BinaryIO, NamedTuple

ETHERNET, RADIOTAP = 1, 127
_SECTION, _INTERFACE, _STATISTICS, _PACKET = 0x0A0D0D0A, 1, 5, 6
_COMMENT, _TIME_RESOLUTION = 1, 9
_END_OF_OPTIONS = bytes(4)
_PACKET_HEADER = struct.Struct("<7I")
_WORD = struct.Struct("<I")


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)


def _block(kind: int, body: bytes) -> bytes:
    length = _WORD.pack(len(body) + 12)
    return _WORD.pack(kind) + length + body + length


def _option(code: int, value: bytes) -> bytes:
    return struct.pack("<HH", code, len(value)) + _padded(value) + _END_OF_OPTIONS


@cache
def _comment(text: str) -> bytes:
    return _option(_COMMENT, text.encode())


class Writer:
    """Appends packets, stamped in nanoseconds."""

    def __init__(self, file: BinaryIO, link_types: list[int]) -> None:
        self.packets = 0
        self._file = file
        self._latest_ns = 0
        file.write(_block(_SECTION, struct.pack("<IHHq", 0x1A2B3C4D, 1, 0, -1)))
        for link_type in link_types:
            options = _option(_TIME_RESOLUTION, b"\x09")
            file.write(_block(_INTERFACE, struct.pack("<HHI", link_type, 0, 0) + options))

    def packet(
        self, time_ns: int, frame: bytes, length: int, interface: int = 0, in_order: bool = True
    ) -> None:
        """Add a packet. Two cores can stamp out of order by microseconds, which is evened out."""
        if in_order:
            time_ns = self._latest_ns = max(time_ns, self._latest_ns)
        body = _padded(frame)
        size = len(body) + 32
        high, low = divmod(time_ns, 1 << 32)
        header = _PACKET_HEADER.pack(_PACKET, size, interface, high, low, len(frame), length)
        self._file.write(header + body + _WORD.pack(size))
        self.packets += 1

    def heartbeat(self, time_ns: int) -> None:
        """Promise, in a statistics block, that no later packet is older than this, and flush."""
        self._latest_ns = max(time_ns, self._latest_ns)
        self._file.write(_block(_STATISTICS, struct.pack("<3I", 0, *divmod(time_ns, 1 << 32))))
        self._file.flush()


class Block(NamedTuple):
    """A block as it was written. One that holds no packet has no `frame`."""

    time_ns: int
    frame: bytes | None
    interface: int
    raw: bytes

    def commented(self, comment: str) -> bytes:
        """The packet's block with a comment added."""
        return _block(_PACKET, self.raw[8:-4] + _comment(comment))


def read_blocks(path: Path) -> Iterator[Block]:
    """Every block of a file that `Writer` wrote. Other blocks take the time of the last packet."""
    time_ns = 0
    with path.open("rb", buffering=1 << 20) as file:
        while start := file.read(8):
            raw = start + file.read(_WORD.unpack_from(start, 4)[0] - 8)
            if _WORD.unpack_from(raw)[0] == _PACKET:
                _, _, interface, high, low, kept, _ = _PACKET_HEADER.unpack_from(raw)
                time_ns = high << 32 | low
                yield Block(time_ns, raw[28 : 28 + kept], interface, raw)
            else:
                yield Block(time_ns, None, 0, raw)
