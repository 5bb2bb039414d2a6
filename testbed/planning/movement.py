"""Where a station is at each time: on a given path, or between random waypoints."""

import math
from collections.abc import Iterator
from itertools import count, pairwise
from random import Random
from typing import NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

Position = tuple[float, float]
_MOST_WAYPOINTS = 100_000


class Waypoint(NamedTuple):
    """A place, and when it is reached."""

    time_s: float
    x: float
    y: float


class Route(BaseModel):
    """Straight lines between waypoints. With `repeat`, it starts again when it ends."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    waypoints: list[Waypoint] = Field(min_length=1, max_length=_MOST_WAYPOINTS)
    repeat: bool = False

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        times = [0, *(each.time_s for each in self.waypoints)]
        if any(later < earlier for earlier, later in pairwise(times)):
            raise ValueError("a route's times must start at 0 or later, and never go back")
        if self.repeat and times[-1] < 1:
            raise ValueError("a route that repeats must take a second or more")
        return self

    def visit(self, start: Position, _rng: Random) -> Iterator[Waypoint]:
        """Its waypoints, from the station's own position at time 0."""
        for lap in count() if self.repeat else [0]:
            since_s = lap * self.waypoints[-1].time_s
            yield Waypoint(since_s, *start)
            yield from (Waypoint(since_s + time_s, x, y) for time_s, x, y in self.waypoints)


class Wandering(BaseModel):
    """The random waypoint model: choose a place and a speed, go there, and pause."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    corners: tuple[Position, Position]
    speed_m_s: tuple[float, float]
    pause_s: tuple[float, float] = (0, 0)
    start_s: float = Field(0, ge=0)

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if not 0 < self.speed_m_s[0] <= self.speed_m_s[1] <= 100:
            raise ValueError("speed_m_s is (lowest, highest), above 0 and at most 100")
        if not 0 <= self.pause_s[0] <= self.pause_s[1]:
            raise ValueError("pause_s is (shortest, longest), and not negative")
        if math.dist(*self.corners) < 1:
            raise ValueError("the corners of the area must be a metre or more apart")
        return self

    def visit(self, start: Position, rng: Random) -> Iterator[Waypoint]:
        """Waypoints without end."""
        (left, bottom), (right, top) = self.corners
        time_s, here = self.start_s, start
        while True:
            yield Waypoint(time_s, *here)
            there = rng.uniform(left, right), rng.uniform(bottom, top)
            time_s += math.dist(here, there) / rng.uniform(*self.speed_m_s)
            yield Waypoint(time_s, *there)
            time_s, here = time_s + rng.uniform(*self.pause_s), there


Movement = Route | Wandering


class Track:
    """Follows a movement. Ask it about times in order."""

    def __init__(self, movement: Movement, start: Position, rng: Random) -> None:
        self._ahead = movement.visit(start, rng)
        self._last = self._next = Waypoint(0, *start)

    def at(self, time_s: float) -> Position:
        """The position at a time of the scenario."""
        while self._next.time_s <= time_s:
            self._last = self._next
            self._next = next(self._ahead, None) or self._last._replace(time_s=math.inf)
        (began_s, x, y), (ends_s, to_x, to_y) = self._last, self._next
        share = max(time_s - began_s, 0) / (ends_s - began_s or 1)
        return x + share * (to_x - x), y + share * (to_y - y)
