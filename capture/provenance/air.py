"""Tag 802.11 frames: by the Ethernet frame that they carry, or by the radio that sent them."""

from capture.provenance.authors import Authors
from capture.provenance.ethernet import EthernetTracer
from capture.provenance.mesh import ethernet_in, is_mesh_data
from capture.provenance.origins import (
    FLIGHT_NS,
    Origins,
    Tag,
    frame_key,
    management_key,
    without_radiotap,
)
from capture.provenance.sightings import Sightings
from capture.provenance.wpa2 import Keyring

LAG_NS = FLIGHT_NS
"""A station's frame is on the air before it is on the wire, so the air is read this late."""
RETRY = 0x08
_MANAGEMENT, _DATA = 0, 2
_PROTECTED, _TO_DS = 0x40, 0x01
_DISASSOCIATION, _DEAUTHENTICATION = 0xA0, 0xC0


def carries_traffic(frame: bytes) -> bool:
    """Whether an 802.11 frame is the radio's copy of an Ethernet frame."""
    return frame[0] >> 2 & 3 == _DATA and (bool(frame[1] & _PROTECTED) or is_mesh_data(frame))


class AirTracer:
    """Must be shown the air in order, each frame after the wire's next `LAG_NS`."""

    def __init__(
        self,
        origins: Origins,
        wire: EthernetTracer,
        on_wire: Sightings,
        keyring: Keyring,
        rogues: dict[bytes, int],
        authors: Authors,
    ) -> None:
        """`rogues` gives the attack behind each access point that an attack runs."""
        self._origins, self._wire, self._on_wire = origins, wire, on_wire
        self._keyring, self._rogues, self._authors = keyring, rogues, authors
        self._first_tries: dict[bytes, Tag | None] = {}

    def tag(self, time_ns: int, captured: bytes) -> Tag | None:
        """The frame's part in an attack, or None if it is normal. A retry is as its first try."""
        frame = without_radiotap(captured)
        # A forger uses another's address, but not its sequence numbers.
        which = frame[:1] + frame[4:16] + frame[22:24]
        if frame[1] & RETRY:
            tag = self._first_tries.get(which)
        elif tag := self._first_try(time_ns, frame):
            if len(self._first_tries) > 1 << 16:
                self._first_tries = dict(list(self._first_tries.items())[-1 << 12 :])
            self._first_tries.pop(which, None)
            self._first_tries[which] = tag
        else:
            self._first_tries.pop(which, None)
        if tag and tag.role == "attack" and frame[0] in (_DISASSOCIATION, _DEAUTHENTICATION):
            for end in (frame[4:10], frame[10:16]):
                self._authors.dismissals.add(end, time_ns, tag.attack)
        return tag

    def _first_try(self, time_ns: int, frame: bytes) -> Tag | None:
        kind = frame[0] >> 2 & 3
        if kind == _DATA:
            self._keyring.learn(frame)
        copy = carries_traffic(frame)
        if (attack := self._rogues.get(frame[10:16])) is not None:
            return Tag(attack, "relayed" if copy else "attack")
        if (attack := self._rogues.get(frame[4:10])) is not None:
            return None if copy else Tag(attack, "response")
        if kind == _MANAGEMENT:
            return self._origins.claim(time_ns, management_key(frame))
        is_calm = time_ns - self._on_wire.tagged_ns > 5 * FLIGHT_NS
        if not copy or (is_calm and not self._origins.is_busy(time_ns)):
            return None
        is_mesh = not frame[1] & _PROTECTED
        if not (inner := ethernet_in(frame) if is_mesh else self._keyring.ethernet(frame)):
            return None
        key = frame_key(inner)
        if seen := self._on_wire.find(
            time_ns, key, "either" if is_mesh else "after" if frame[1] & _TO_DS else "before"
        ):
            return seen[1]
        # It was lost in the air, and is judged by its sender's mark or by its connection.
        return self._origins.peek(time_ns, key) or self._wire.peek(time_ns, inner)
