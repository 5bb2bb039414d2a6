"""Live inputs for the flow engine, which end cleanly when they are told to stop."""

import io
import os
import select
import socket
import struct
import time
from contextlib import suppress
from threading import Event
from typing import Any, Final

from capture.errors import UserError
from capture.provenance.pcapng import ETHERNET, RADIOTAP, Writer
from capture.sources import packet_sockets as linux

_POLL_S: Final = 0.02
_FULL_PIPE, _REFILL_S = 1 << 15, 0.002
_STAMP_LAG_NS: Final = 10_000_000
"""How long a packet may take from its timestamp to the socket's queue."""
_SNAP_BYTES: Final = 1 << 18  # Cards join segments, and a cut one would leave a gap in its stream.
_BYTES_A_READ: Final = 4 << 20
_QUEUE_BYTES: Final = 32 << 20
_PACKETS_A_READ: Final = 2048

_SO_RCVBUFFORCE, _SO_TIMESTAMPNS = 33, 35  # From asm-generic/socket.h.
_RAW_IP: Final = 101
_LINK_TYPES: Final = {
    linux.ARPHRD_ETHER: ETHERNET,
    linux.ARPHRD_LOOPBACK: ETHERNET,
    linux.ARPHRD_RADIOTAP: RADIOTAP,
    linux.ARPHRD_NONE: _RAW_IP,
}
_TIMESPEC: Final = struct.Struct("ll")


class Pipe(io.RawIOBase):
    """A pipe that reads as ended once `stop` is set and nothing more is waiting in it."""

    def __init__(self, name: str, descriptor: int, stop: Event) -> None:
        self.name, self._descriptor, self._stop = name, descriptor, stop
        self._drained = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._drained:
            self._drained = self._stop.is_set()
            if self._readable_within(0 if self._drained else _POLL_S):
                return self._read_waiting(memoryview(buffer))
        return 0

    def _readable_within(self, seconds: float) -> bool:
        return bool(select.select([self._descriptor], [], [], seconds)[0])

    def _read_waiting(self, buffer: memoryview) -> int:
        """A pipe holds only 64 KiB, and a batch for each would halve the speed of a fast writer."""
        filled = 0
        while count := os.readv(self._descriptor, [buffer[filled:]]):
            filled += count
            if filled == len(buffer) or not self._readable_within(
                _REFILL_S * (count >= _FULL_PIPE)
            ):
                break
        return filled


class Interface(io.RawIOBase):
    """What a network interface hears, as a pcapng stream with heartbeats. It sends nothing.

    The kernel's queue is the only buffer: what does not fit is dropped there, and counted.
    """

    def __init__(self, name: str, stop: Event) -> None:
        self.name, self._stop = name, stop
        self._socket = _listen(name)
        self._ready = io.BytesIO()
        self._writer = Writer(self._ready, [_LINK_TYPES[self._socket.getsockname()[3]]])
        self._unread = memoryview(b"")
        self._frame = memoryview(bytearray(_SNAP_BYTES))
        self._stopped_ns: int | None = None
        self._ended = False
        self._dropped = 0

    @property
    def dropped(self) -> int:
        """Packets lost so far because the reader fell behind."""
        self._dropped += linux.newly_dropped(self._socket)
        return self._dropped

    @property
    def warnings(self) -> list[str]:
        """What to say of any such loss."""
        lost = f"{self.dropped:,} packets were dropped unseen, because reading fell behind"
        return [lost] if self.dropped else []

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._unread and not self._ended:
            self._receive()
            self._unread = memoryview(self._ready.getvalue())
            self._ready.seek(0)
            self._ready.truncate()
        count = min(len(buffer), len(self._unread))
        buffer[:count], self._unread = self._unread[:count], self._unread[count:]
        return count

    def close(self) -> None:
        with suppress(AttributeError):  # The socket may never have opened.
            self._socket.close()
        super().close()

    def _receive(self) -> None:
        select.select([self._socket], [], [], _POLL_S)
        now_ns = time.time_ns()
        if self._stop.is_set() and self._stopped_ns is None:
            self._stopped_ns = now_ns
        space = socket.CMSG_SPACE(_TIMESPEC.size)
        for _ in range(_PACKETS_A_READ):
            try:
                length, notes, _, _ = self._socket.recvmsg_into(
                    [self._frame], space, socket.MSG_TRUNC
                )
            except BlockingIOError:
                self._writer.heartbeat(now_ns - _STAMP_LAG_NS)
                self._ended = self._stopped_ns is not None
                return
            except OSError as error:
                raise UserError(f"cannot read {self.name} any more: {error.strerror}") from None
            seconds, nanoseconds = _TIMESPEC.unpack(notes[0][2])
            time_ns = seconds * 1_000_000_000 + nanoseconds
            self._writer.packet(time_ns, self._frame[:length].tobytes(), length)
            if self._stopped_ns is not None and time_ns > self._stopped_ns:
                self._ended = True
            if self._ended or self._ready.tell() > _BYTES_A_READ:
                return


def _listen(name: str) -> socket.socket:
    if not hasattr(socket, "AF_PACKET"):
        raise UserError("listening on an interface needs Linux; pipe `tcpdump -U -w -` in instead")
    known = {each: index for index, each in socket.if_nameindex()}
    if name not in known:
        raise UserError(f"no interface {name!r}; there are {', '.join(known)}")
    try:
        listener = socket.socket(socket.AF_PACKET, socket.SOCK_RAW | socket.SOCK_NONBLOCK, 0)
    except PermissionError:
        raise UserError(
            f"listening on {name} needs root or CAP_NET_RAW; or pipe `tcpdump -U -w -` in"
        ) from None
    listener.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _QUEUE_BYTES)
    with suppress(PermissionError):  # Only an administrator may pass the system's ceiling.
        listener.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, _QUEUE_BYTES)
    listener.bind((name, linux.ETH_P_ALL))
    hardware = listener.getsockname()[3]
    if hardware not in _LINK_TYPES:
        listener.close()
        raise UserError(f"{name} has link type {hardware}; pipe `tcpdump -U -w -` in instead")
    # Loopback shows each packet both leaving and arriving.
    listener.setsockopt(
        linux.SOL_PACKET, linux.PACKET_IGNORE_OUTGOING, int(hardware == linux.ARPHRD_LOOPBACK)
    )
    promiscuous = struct.pack("iHH8x", known[name], linux.PACKET_MR_PROMISC, 0)
    listener.setsockopt(linux.SOL_PACKET, linux.PACKET_ADD_MEMBERSHIP, promiscuous)
    return listener
