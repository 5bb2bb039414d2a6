"""What a utility knows of its own grid: the feeder, and which address reports on which element."""

from collections import Counter
from functools import cached_property
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from powergrid.feeder import Appliance, Feeder
from powergrid.points import Address, Point, Protocol, default_points

MAX_POINTS = 100_000
_USUAL_PERIOD_S = 10.0


class Instrument(BaseModel):
    """A field device. With an `element` and no points of its own, it has the default map."""

    model_config = ConfigDict(extra="forbid")

    ip: Address
    element: str | None = None
    protocol: Protocol
    period_s: float = Field(gt=0, allow_inf_nan=False)


class Wiring(BaseModel):
    """`master` is the control centre, whose polls the instruments answer."""

    model_config = ConfigDict(extra="forbid")

    format_version: int = Field(2, ge=1, le=2)
    feeder: Feeder
    master: Address
    instruments: list[Instrument] = []
    points: list[Point] = Field([], max_length=MAX_POINTS)
    """Once loaded, this holds the default maps too."""

    def period_s(self, point: Point) -> float:
        """How often a point is reported."""
        return self._periods_s.get((point.ip, point.protocol), _USUAL_PERIOD_S)

    @cached_property
    def _periods_s(self) -> dict[tuple[str | None, str], float]:
        return {(each.ip, each.protocol): each.period_s for each in self.instruments}

    @model_validator(mode="after")
    def _is_connected(self) -> Self:
        buses, elements = self.feeder.buses_kv, self.feeder.elements
        wanted = {"source", *(element.bus for element in elements.values())}
        wanted |= {each.upstream for each in elements.values() if not isinstance(each, Appliance)}
        if missing := wanted - set(buses):
            raise ValueError(f"the feeder has no bus named {min(missing)!r}")
        if misnamed := [key for key, element in elements.items() if element.name != key]:
            raise ValueError(f"the element {misnamed[0]!r} has another `name` inside")
        named = {each.element for each in self.instruments if each.element is not None}
        if missing := named.union(point.element for point in self.points) - set(elements):
            raise ValueError(f"the feeder has no element named {min(missing)!r}")
        if len(self._periods_s) < len(self.instruments):
            raise ValueError("two instruments have the same address")
        return self

    @model_validator(mode="after")
    def _is_mapped(self) -> Self:
        mapped = {(point.ip, point.protocol) for point in self.points}
        for each in self.instruments:
            if (each.ip, each.protocol) in mapped:
                continue
            if each.element is None:
                raise ValueError(f"the instrument {each.ip} needs an `element`, or `points`")
            self.points += default_points(
                each.ip, each.protocol, self.feeder.elements[each.element]
            )
        if not self.points:
            raise ValueError("the wiring needs `instruments` or `points`")
        address, count = Counter(point.address for point in self.points).most_common(1)[0]
        if count > 1:
            raise ValueError(f"the point {' '.join(filter(None, address))} is given {count} times")
        return self
