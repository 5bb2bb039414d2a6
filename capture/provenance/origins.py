"""What left the attacks' marked sockets, waiting to be matched to the sensor's sightings."""

import math
from collections import deque
from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

from capture.labels import Role
from capture.provenance.pcapng import Block

SECOND_NS = 1_000_000_000
FLIGHT_NS = 5 * SECOND_NS // 2
"""The longest from a frame's leaving its host to its sighting, through a full queue and the air."""
# Enough to hold every header, and so a checksum of the rest.
_KEY_BYTES = 128


class Channel(IntEnum):
    """How an attack sent a frame."""

    OWN = 1
    RELAYED = 2
    INJECTED = 3


def mark_of(attack: int, channel: Channel) -> int:
    """The socket mark for an attack's number in the plan."""
    return 4 * attack + channel


class Tag(NamedTuple):
    """A packet's part in an attack. A normal packet has no tag."""

    attack: int
    role: Role


def frame_key(frame: bytes) -> bytes:
    """What identifies an Ethernet frame at any tap."""
    return frame[:_KEY_BYTES]


def management_key(frame: bytes) -> bytes:
    """What identifies an 802.11 frame, without the fields that the radio fills in."""
    return frame[:1] + frame[4:22] + frame[24:64]


def without_radiotap(frame: bytes) -> bytes:
    """The 802.11 frame behind a radiotap header."""
    return frame[int.from_bytes(frame[2:4], "little") :]


class Origins:
    """Each marked frame claims one sighting: the first identical one at or after its own time.

    So a replayed frame is claimed, and its identical original, which came earlier, is not.
    """

    def __init__(self, blocks: Iterable[Block]) -> None:
        self._blocks = iter(blocks)
        self._read_until_ns = 0
        self._earliest_ns = math.inf
        self._waiting: dict[bytes, deque[tuple[int, Tag]]] = {}

    def claim(self, time_ns: int, key: bytes) -> Tag | None:
        """The tag of the marked frame that this sighting is, if any. Call in order of time."""
        self._read_ahead(time_ns)
        queue = self._waiting.get(key)
        while queue and queue[0][0] <= time_ns:
            sent_ns, tag = queue.popleft()
            if time_ns - sent_ns <= FLIGHT_NS:
                return tag
        return None

    def peek(self, time_ns: int, key: bytes) -> Tag | None:
        """The tag of an identical marked frame that is on its way, which stays unclaimed."""
        self._read_ahead(time_ns)
        sent = self._waiting.get(key, ())
        return next((tag for sent_ns, tag in sent if 0 <= time_ns - sent_ns <= FLIGHT_NS), None)

    def is_busy(self, time_ns: int) -> bool:
        """Whether any marked frame was sent shortly before this time."""
        self._read_ahead(time_ns)
        return self._earliest_ns <= time_ns

    def _read_ahead(self, time_ns: int) -> None:
        if time_ns < self._read_until_ns:
            return
        for queue in self._waiting.values():
            while queue and queue[0][0] < time_ns - FLIGHT_NS:
                queue.popleft()
        self._waiting = {key: queue for key, queue in self._waiting.items() if queue}
        self._read_until_ns = time_ns + 2 * SECOND_NS
        for block in self._blocks:
            if block.frame is None:
                continue
            attack, channel = divmod(block.interface, 4)
            if channel == Channel.INJECTED:
                key = management_key(without_radiotap(block.frame))
            else:
                key = frame_key(block.frame)
            tag = Tag(attack, "relayed" if channel == Channel.RELAYED else "attack")
            self._waiting.setdefault(key, deque()).append((block.time_ns, tag))
            if block.time_ns > self._read_until_ns:
                self._read_until_ns = block.time_ns
                break
        self._earliest_ns = min((q[0][0] for q in self._waiting.values()), default=math.inf)
