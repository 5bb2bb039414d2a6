"""A kernel capture ring (`TPACKET_V2`), which costs no system call for each packet."""

import array
import mmap
import socket
import struct
from collections.abc import Iterable
from functools import cached_property

from capture.sources.packet_sockets import (
    ETH_P_ALL,
    PACKET_RX_RING,
    PACKET_VERSION,
    SOL_PACKET,
    newly_dropped,
)

# What a classic BPF filter can ask about a packet, from linux/filter.h.
PACKET_TYPE, INTERFACE_INDEX, MARK, HARDWARE_TYPE = 4, 8, 20, 28
_ANCILLARY, _LOAD, _JUMP_IF_EQUAL, _RETURN = 0xFFFFF000, 0x20, 0x15, 0x06
_SO_ATTACH_FILTER = 26
_HEADER = struct.Struct("IIIHHII12xi")
_BLOCK_BYTES = 1 << 16

Condition = tuple[int, int]
Packet = tuple[int, bytes, int, int]
"""Nanoseconds since the epoch, the captured bytes, the length on the wire, and the interface."""


class Ring:
    """Captures from every interface of the namespace in which it is made."""

    def __init__(
        self,
        *,
        slots: int,
        slot_bytes: int,
        require: Iterable[Condition],
        refuse: Iterable[Condition] = (),
    ) -> None:
        self._socket = sock = socket.socket(
            socket.AF_PACKET, socket.SOCK_RAW, socket.htons(ETH_P_ALL)
        )
        self._slot_bytes = slot_bytes
        self._offset = 0
        _attach_filter(sock, require, refuse)
        sock.setsockopt(SOL_PACKET, PACKET_VERSION, 1)
        self._size = size = slots * slot_bytes
        shape = struct.pack("4I", _BLOCK_BYTES, size // _BLOCK_BYTES, slot_bytes, slots)
        sock.setsockopt(SOL_PACKET, PACKET_RX_RING, shape)
        self.dropped()  # whatever came before the filter was not wanted

    @cached_property
    def _memory(self) -> mmap.mmap:
        # Mapped only by the reader: User-Mode Linux corrupts such a mapping when it forks one.
        return mmap.mmap(self._socket.fileno(), self._size)

    def drain(self) -> list[Packet]:
        """Take the packets that are waiting."""
        memory, offset = self._memory, self._offset
        packets: list[Packet] = []
        while True:
            header = _HEADER.unpack_from(memory, offset)
            status, length, kept, start, _, seconds, nanos, interface = header
            if not status & 1:
                self._offset = offset
                return packets
            frame = memory[offset + start : offset + start + kept]
            packets.append((seconds * 1_000_000_000 + nanos, frame, length, interface))
            memory[offset : offset + 4] = b"\0\0\0\0"
            offset = (offset + self._slot_bytes) % len(memory)

    def dropped(self) -> int:
        """How many packets found the ring full since this was last asked."""
        return newly_dropped(self._socket)


def _attach_filter(
    sock: socket.socket, require: Iterable[Condition], refuse: Iterable[Condition]
) -> None:
    program = []
    for wanted, conditions in ((1, require), (0, refuse)):
        for subject, value in conditions:
            program += [
                (_LOAD, 0, 0, _ANCILLARY + subject),
                (_JUMP_IF_EQUAL, wanted, 1 - wanted, value),
                (_RETURN, 0, 0, 0),
            ]
    program.append((_RETURN, 0, 0, 0xFFFF))
    code = array.array("B", b"".join(struct.pack("HBBI", *step) for step in program))
    sock.setsockopt(
        socket.SOL_SOCKET, _SO_ATTACH_FILTER, struct.pack("HP", len(program), code.buffer_info()[0])
    )
