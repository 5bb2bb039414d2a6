"""Tag 802.11 frames: by the Ethernet frame that they carry, or by the radio that sent them."""

from capture.provenance.authors import Authors
from capture.provenance.origins import (
    SECOND_NS,
    Origins,
    Tag,
    frame_key,
    management_key,
    without_radiotap,
)
from capture.provenance.wpa2 import Keyring

LAG_NS = SECOND_NS // 50
"""A station's frame is on the air just before the sensor has it, so the air is read this late."""
_QUEUED_NS = 5 * SECOND_NS  # the longest that an access point holds a frame
_MANAGEMENT, _DATA = 0, 2
_PROTECTED = 0x40
_DISASSOCIATION, _DEAUTHENTICATION = 0xA0, 0xC0


def carries_traffic(frame: bytes) -> bool:
    """Whether an 802.11 frame is the radio's copy of an Ethernet frame."""
    return frame[0] >> 2 & 3 == _DATA and bool(frame[1] & _PROTECTED)


class AirTracer:
    """Must be shown the Ethernet sightings and the air, merged in order of time."""

    def __init__(
        self, origins: Origins, keyring: Keyring, rogues: dict[bytes, int], authors: Authors
    ) -> None:
        """`rogues` gives the attack behind each access point that an attack runs."""
        self._origins = origins
        self._keyring = keyring
        self._rogues = rogues
        self._authors = authors
        self._recent: dict[bytes, tuple[int, Tag]] = {}
        self._forget_at_ns = 0

    def sighted(self, time_ns: int, frame: bytes, tag: Tag | None) -> None:
        """Note an Ethernet frame's tag, which replaces that of any identical frame before it."""
        if tag:
            self._recent[frame_key(frame)] = (time_ns, tag)
        elif self._recent:
            self._recent.pop(frame_key(frame), None)

    def tag(self, time_ns: int, captured: bytes) -> Tag | None:
        """The frame's part in an attack, or None if it is normal."""
        if time_ns > self._forget_at_ns:
            self._forget_at_ns = time_ns + _QUEUED_NS
            self._recent = {k: v for k, v in self._recent.items() if time_ns - v[0] < _QUEUED_NS}
        frame = without_radiotap(captured)
        kind = frame[0] >> 2 & 3
        if kind == _DATA:
            self._keyring.learn(frame)
        copy = carries_traffic(frame)
        if (attack := self._rogues.get(frame[10:16])) is not None:
            return Tag(attack, "relayed" if copy else "attack")
        if (attack := self._rogues.get(frame[4:10])) is not None:
            return None if copy else Tag(attack, "response")
        if kind == _MANAGEMENT:
            tag = self._origins.claim(time_ns, management_key(frame))
            if tag and frame[0] in (_DISASSOCIATION, _DEAUTHENTICATION):
                for end in (frame[4:10], frame[10:16]):
                    self._authors.dismissals.add(end, time_ns, tag.attack)
            return tag
        if copy and self._recent and (inner := self._keyring.ethernet(frame)):
            return self._recent.get(frame_key(inner), (0, None))[1]
        return None
