"""What left the attacks' marked sockets, waiting to be matched to the sensor's sightings."""

from collections import deque
from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

from capture.labels import Role
from capture.provenance.pcapng import Block

SECOND_NS = 1_000_000_000
# A mark is read as the frame leaves its last queue, so the sensor sees it almost at once.
_FLIGHT_NS = SECOND_NS // 2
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
        self._waiting: dict[bytes, deque[tuple[int, Tag]]] = {}

    def claim(self, time_ns: int, key: bytes) -> Tag | None:
        """The tag of the marked frame that this sighting is, if any. Call in order of time."""
        if time_ns + _FLIGHT_NS > self._read_until_ns:
            self._read_ahead(time_ns)
        queue = self._waiting.get(key)
        while queue and queue[0][0] <= time_ns:
            sent_ns, tag = queue.popleft()
            if time_ns - sent_ns <= _FLIGHT_NS:
                return tag
        return None

    def _read_ahead(self, time_ns: int) -> None:
        oldest_ns = time_ns - _FLIGHT_NS
        self._waiting = {k: q for k, q in self._waiting.items() if q and q[-1][0] >= oldest_ns}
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
