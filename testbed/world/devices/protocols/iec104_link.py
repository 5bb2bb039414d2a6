"""IEC 60870-5-104's link layer, which is the same at both ends: numbering, window and timers."""

import asyncio
import struct
from collections import deque
from math import inf

from testbed.world.devices.stream import Stream

K, W = 12, 4
"""The most frames that may await acknowledgement, and how many are acknowledged at a time."""
T1_S, T2_S, T3_S = 15.0, 10.0, 20.0
"""The longest wait for an answer, before acknowledging, and before testing a silent link."""

_START_BYTE, _LONGEST = 0x68, 253
_SUPERVISORY, _STARTDT, _STARTED, _STOPDT, _STOPPED, _TESTFR, _TESTED = (
    0x01, 0x07, 0x0B, 0x13, 0x23, 0x43, 0x83,
)  # fmt: skip
_NUMBERS = 32768
_MOST_WAITING = 256
_HEADER = struct.Struct("<BBHH")


class Link:
    """Carries ASDUs in order, and closes the connection if the peer breaks a rule."""

    def __init__(self, stream: Stream) -> None:
        self.started = False
        self._stream = stream
        self._loop = asyncio.get_running_loop()
        self._sent = self._received = self._owed = 0
        self._stopping = False
        self._waiting: deque[bytes] = deque()
        self._unacknowledged: deque[float] = deque()  # when each was sent
        self._heard_at = self._loop.time()
        self._owed_since = self._tested_at = inf
        self._loop.call_later(min(T1_S, T2_S, T3_S), self._watch)

    @property
    def full(self) -> bool:
        """Whether a further ASDU would have to wait."""
        return len(self._unacknowledged) >= K

    async def start(self) -> None:
        """As the controlling station, start data transfer."""
        self._control(_STARTDT)
        while not self.started:
            await self.receive()

    def send(self, *asdus: bytes) -> None:
        """Send as many as the window allows, and the rest when the peer has caught up."""
        if self.started:
            self._waiting += asdus
        if len(self._waiting) > _MOST_WAITING:
            self._stream.close()
        frames = []
        while self._waiting and not self.full:
            asdu = self._waiting.popleft()
            header = _HEADER.pack(_START_BYTE, 4 + len(asdu), self._sent << 1, self._received << 1)
            frames.append(header + asdu)
            self._sent = (self._sent + 1) % _NUMBERS
            self._unacknowledged.append(self._loop.time())
            self._owed, self._owed_since = 0, inf
        if frames:
            self._stream.write_if_open(b"".join(frames))

    async def receive(self) -> bytes | None:
        """Take one frame, and return its ASDU if it has one."""
        buffer = self._stream.buffer
        while len(buffer) < 2 or (buffer[0] == _START_BYTE and len(buffer) < 2 + buffer[1]):
            await self._stream.more()
        if buffer[0] != _START_BYTE or not 4 <= buffer[1] <= _LONGEST:
            raise ValueError("not an IEC 104 frame")
        frame = self._stream.take(2 + buffer[1])
        _, _, first, second = _HEADER.unpack_from(frame)
        self._heard_at = self._loop.time()
        if first & 3 == 3:
            self._obey(first)
            return None
        if first & 1:
            self._acknowledged_to(second >> 1)
            return None
        if not (self.started or self._stopping) or first >> 1 != self._received:
            raise ValueError("an I-frame came before STARTDT, or out of sequence")
        self._received = (self._received + 1) % _NUMBERS
        self._owed, self._owed_since = self._owed + 1, min(self._owed_since, self._heard_at)
        self._acknowledged_to(second >> 1)
        if self._owed >= W:
            self._acknowledge()
        return frame[_HEADER.size :] if self.started else None

    def _obey(self, function: int) -> None:
        if function in (_STARTDT, _STARTED):
            self.started, self._stopping = True, False
            if function == _STARTDT:
                self._control(_STARTED)
        elif function == _STOPDT:
            self.started, self._stopping = False, True
            self._waiting.clear()
            self._acknowledge()
            self._finish_stopping()
        elif function == _TESTFR:
            self._control(_TESTED)
        elif function == _TESTED:
            self._tested_at = inf

    def _acknowledged_to(self, number: int) -> None:
        outstanding = (self._sent - number) % _NUMBERS
        if outstanding > len(self._unacknowledged):
            raise ValueError("a frame was acknowledged that had not been sent")
        while len(self._unacknowledged) > outstanding:
            self._unacknowledged.popleft()
        self._finish_stopping()
        self.send()

    def _finish_stopping(self) -> None:
        if self._stopping and not self._unacknowledged:
            self._stopping = False
            self._control(_STOPPED)

    def _acknowledge(self) -> None:
        if self._owed:
            self._owed, self._owed_since = 0, inf
            self._control(_SUPERVISORY, self._received)

    def _control(self, function: int, number: int = 0) -> None:
        self._stream.write_if_open(_HEADER.pack(_START_BYTE, 4, function, number << 1))

    def _watch(self) -> None:
        """One timer serves all three, so that a frame costs no timer of its own."""
        now = self._loop.time()
        soon = now + 0.002  # a loop may fire a timer up to a millisecond early
        asked_at = min(self._tested_at, self._unacknowledged[0] if self._unacknowledged else inf)
        if self._stream.closed or asked_at + T1_S <= soon:
            self._stream.close()
            return
        if self._owed_since + T2_S <= soon:
            self._acknowledge()
        if self._tested_at == inf and self._heard_at + T3_S <= soon:
            self._tested_at = now
            self._control(_TESTFR)
        idle_at = self._heard_at + T3_S if self._tested_at == inf else inf
        due_at = min(
            min(asked_at, now) + T1_S, min(self._owed_since, now) + T2_S, idle_at, now + T3_S
        )
        self._loop.call_at(due_at, self._watch)
