"""A distribution feeder as data: buses, the branches between them and the appliances on them."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

ApplianceKind = Literal["home", "shop", "industry", "solar", "wind", "battery", "charger"]


class _Finite(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class Line(_Finite):
    """A cable or overhead line. Its setting is 1 when closed and 0 when open."""

    kind: Literal["line"] = "line"
    name: str
    upstream: str
    bus: str
    r_ohm: float = Field(gt=0)
    x_ohm: float = Field(ge=0)
    rated_kw: float = Field(gt=0)


class Transformer(_Finite):
    """A transformer whose setting is its tap position: a higher tap raises the voltage below."""

    kind: Literal["transformer"] = "transformer"
    name: str
    upstream: str
    bus: str
    rated_kw: float = Field(gt=0)
    impedance_pu: float = Field(default=0.05, gt=0)
    resistance_pu: float = Field(default=0.01, ge=0)
    tap_step_pu: float = 0.0125


class Appliance(_Finite):
    """A load or generator. Where it can be controlled, its setting is in percent of its rating."""

    kind: ApplianceKind
    name: str
    bus: str
    rated_kw: float = Field(gt=0)
    rated_kvar: float


Element = Annotated[Line | Transformer | Appliance, Field(discriminator="kind")]

SETTINGS: dict[str, tuple[int, int, int]] = {
    "line": (0, 1, 1),
    "transformer": (-8, 0, 8),
    "solar": (0, 100, 100),
    "wind": (0, 100, 100),
    "charger": (0, 100, 100),
    "battery": (-100, 0, 100),
}
"""The lowest, initial and highest setting of each kind of element that takes commands."""


class Feeder(_Finite):
    """A radial feeder, grown outwards from the bus named `source`.

    Each branch adds the bus at its far end, and shares its name.
    """

    buses_kv: dict[str, Annotated[float, Field(gt=0)]]
    elements: dict[str, Element] = {}

    @classmethod
    def supplied_at(cls, kv: float) -> "Feeder":
        """Start a feeder at its `source` bus."""
        return cls(buses_kv={"source": kv})

    def transformer(self, upstream: str, bus: str, *, kv: float, rated_kw: float) -> str:
        """Add a transformer down to a new bus, and return its name."""
        self._add(Transformer(name=bus, upstream=upstream, bus=bus, rated_kw=rated_kw), upstream)
        self.buses_kv[bus] = kv
        return bus

    def line(self, upstream: str, bus: str, *, r_ohm: float, x_ohm: float, rated_kw: float) -> str:
        """Add a line out to a new bus, and return its name."""
        line = Line(
            name=bus, upstream=upstream, bus=bus, r_ohm=r_ohm, x_ohm=x_ohm, rated_kw=rated_kw
        )
        self._add(line, upstream)
        self.buses_kv[bus] = self.buses_kv[upstream]
        return bus

    def appliance(
        self, bus: str, kind: ApplianceKind, rated_kw: float, rated_kvar: float | None = None
    ) -> str:
        """Add a load or generator, and return its name. Loads default to a 0.96 power factor."""
        if rated_kvar is None:
            rated_kvar = 0.0 if kind in SETTINGS else 0.3 * rated_kw
        name = f"{kind}-{1 + sum(element.kind == kind for element in self.elements.values())}"
        self._add(
            Appliance(kind=kind, name=name, bus=bus, rated_kw=rated_kw, rated_kvar=rated_kvar), bus
        )
        return name

    def supply_of(self, element: str) -> list[str]:
        """The branches that feed the bus at which an element is measured, the nearest first."""
        into = {
            each.bus: each for each in self.elements.values() if not isinstance(each, Appliance)
        }
        branches, bus = [], self.elements[element].bus
        while branch := into.pop(bus, None):
            branches.append(branch.name)
            bus = branch.upstream
        return branches

    def _add(self, element: Element, onto: str) -> None:
        if onto not in self.buses_kv:
            raise ValueError(f"the feeder has no bus named {onto!r}")
        if element.name in self.elements or element.name in self.buses_kv:
            raise ValueError(f"the feeder already has something named {element.name!r}")
        self.elements[element.name] = element
