"""Which attack made what a host received. The tracers write this down as they label."""

from bisect import bisect_right
from collections.abc import Callable, Hashable
from operator import itemgetter

from capture.provenance.origins import SECOND_NS


class Log:
    """For each key, who was last behind it: an attack's number, or None for normal work."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, list[tuple[int, int | None]]] = {}

    def add(self, key: Hashable, time_ns: int, attack: int) -> None:
        """Note one deed. Call in order of time."""
        self._entries.setdefault(key, []).append((time_ns, attack))

    def hand_over(self, key: Hashable, time_ns: int, attack: int | None) -> None:
        """Note a deed only if its author is not the last one's."""
        entries = self._entries.get(key)
        if attack != (entries[-1][1] if entries else None):
            self._entries.setdefault(key, []).append((time_ns, attack))

    def author(self, key: Hashable, time_s: float, within_s: float = float("inf")) -> int | None:
        """The attack behind the last deed up to this time, if it was one, and recent enough."""
        entries = self._entries.get(key, [])
        place = bisect_right(entries, time_s * SECOND_NS, key=itemgetter(0))
        if place and time_s - entries[place - 1][0] / SECOND_NS <= within_s:
            return entries[place - 1][1]
        return None


class Authors:
    """`identify` gives the key of a published message, or None for one of no interest."""

    def __init__(self, identify: Callable[[bytes], Hashable | None] = lambda _body: None) -> None:
        self.identify = identify
        self.streams = Log()
        """New TCP data, by the sender's address and port, and the receiver's address."""
        self.messages = Log()
        """MQTT messages that an attack sent or altered."""
        self.bindings = Log()
        """An attack's ARP claims, by address, hardware address, and that of the host told."""
        self.dismissals = Log()
        """Forged deauthentications and disassociations, by each of their two ends."""
