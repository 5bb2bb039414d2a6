"""Find again, in another capture, a frame that has been tagged."""

from bisect import bisect_left
from collections.abc import Hashable
from operator import itemgetter
from typing import Literal

from capture.provenance.origins import FLIGHT_NS, SECOND_NS, Tag

Sighting = tuple[int, Tag | None]
_CLOCKS_NS = SECOND_NS // 10_000
"""By how much two taps' stamps of one frame can differ."""


class Sightings:
    """The last seconds' frames. Identical ones, as after a replay, are told apart by their time."""

    def __init__(self) -> None:
        self._seen: dict[Hashable, list[Sighting]] = {}
        self._forget_at_ns = 0
        self.tagged_ns = -FLIGHT_NS
        """When the latest frame that has a tag was seen."""

    def add(self, time_ns: int, key: Hashable, tag: Tag | None) -> None:
        """Call in order of time."""
        if time_ns > self._forget_at_ns:
            self._forget_at_ns, oldest_ns = time_ns + FLIGHT_NS, time_ns - 3 * FLIGHT_NS
            self._seen = {
                key: own[bisect_left(own, oldest_ns, key=itemgetter(0)) :]
                for key, own in self._seen.items()
                if own[-1][0] >= oldest_ns
            }
        self._seen.setdefault(key, []).append((time_ns, tag))
        if tag:
            self.tagged_ns = time_ns

    def find(
        self, time_ns: int, key: Hashable, side: Literal["before", "after", "either"]
    ) -> Sighting | None:
        """The nearest sighting on that side of a time, if it is near enough to be the same."""
        own = self._seen.get(key, [])
        edge_ns = time_ns + {"before": _CLOCKS_NS, "after": -_CLOCKS_NS, "either": 0}[side]
        place = bisect_left(own, edge_ns, key=itemgetter(0))
        near = own[max(place - (side != "after"), 0) : place + (side != "before")]
        found = min(near, key=lambda each: abs(each[0] - time_ns), default=None)
        return found if found and abs(found[0] - time_ns) <= FLIGHT_NS else None
