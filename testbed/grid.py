"""A grid as a description: a feeder, and a graph of the devices that watch and control it."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

import networkx as nx

from powergrid.feeder import SETTINGS, Appliance, Feeder
from powergrid.points import EmulatedProtocol
from testbed.planning.plan import NAME, DeviceKind

Position = tuple[float, float]
MAX_DEVICES = 500
MAX_RADIO_RANGE_M = 300
_CORE: tuple[DeviceKind, ...] = ("control-centre", "broker", "server", "workstation")
_CONTROLLERS: dict[str, DeviceKind] = {
    "line": "breaker",
    "transformer": "tap-changer",
    "solar": "inverter",
    "wind": "turbine",
    "battery": "battery",
    "charger": "charger",
}
PolledProtocol = Literal["modbus", "iec104", "dnp3"]


@dataclass(frozen=True)
class Node:
    """One device. A field device reports on one `element` of the feeder."""

    kind: DeviceKind
    position: Position
    element: str | None = None
    protocol: EmulatedProtocol | None = None
    period_s: float = 0
    reconnects: bool = False


class Grid:
    """Builds a grid. Each method adds a device and returns its name, such as `meter-3`.

    Every grid starts with a switch, and on it a control centre, an MQTT broker, a server and an
    engineering workstation. Other devices join the nearest access point, unless they are `wired`.
    Positions are in metres.
    """

    def __init__(self, feeder: Feeder) -> None:
        self.feeder = feeder
        self.graph = nx.Graph()
        self.graph.add_node("switch", node=Node("switch", (0, 0)))
        for kind in _CORE:
            self._add(Node(kind, (0, 0)), wired=True, name=kind)

    def access_point(self, at: Position) -> str:
        """Add a WPA2 access point, wired to the switch. Add these before their stations."""
        return self._add(Node("access-point", at), wired=True)

    def meter(self, load: str, at: Position, *, period_s: float = 5, wired: bool = False) -> str:
        """Add a smart meter that publishes an appliance's readings over MQTT."""
        if not isinstance(self.feeder.elements.get(load), Appliance):
            raise ValueError(f"a meter needs one of the feeder's appliances, and {load!r} is not")
        return self._add(Node("meter", at, load, "mqtt", period_s), wired)

    def sensor(
        self,
        element: str,
        at: Position,
        *,
        protocol: PolledProtocol = "modbus",
        period_s: float = 1,
        reconnects: bool = False,
        wired: bool = False,
    ) -> str:
        """Add a device that only measures. With `reconnects`, each poll is a new connection."""
        return self._add(Node("sensor", at, element, protocol, period_s, reconnects), wired)

    def controller(
        self,
        element: str,
        at: Position,
        *,
        protocol: PolledProtocol = "modbus",
        period_s: float = 2,
        wired: bool = False,
    ) -> str:
        """Add whatever controls this element: a breaker, tap changer, inverter and so on."""
        kind = getattr(self.feeder.elements.get(element), "kind", "")
        if kind not in SETTINGS:
            raise ValueError(f"the feeder has no element named {element!r} that takes commands")
        return self._add(Node(_CONTROLLERS[kind], at, element, protocol, period_s), wired)

    def phasor_unit(
        self, element: str, at: Position, *, frames_per_s: int = 10, wired: bool = True
    ) -> str:
        """Add a phasor measurement unit that streams over C37.118."""
        if not 1 <= frames_per_s <= 50:
            raise ValueError("a phasor unit sends 1 to 50 frames a second")
        return self._add(Node("phasor-unit", at, element, "c37118", 1 / frames_per_s), wired)

    def laptop(self, at: Position) -> str:
        """Add a maintenance laptop, which roams and logs in to devices."""
        return self._add(Node("laptop", at), wired=False)

    def nodes(self) -> dict[str, Node]:
        """Every device by name, in the order of adding."""
        return dict(self.graph.nodes(data="node"))

    def uplink(self, name: str) -> str:
        """The switch or access point that a device is attached to, which was its first link."""
        return str(next(iter(self.graph[name])))

    def _add(self, node: Node, wired: bool, name: str | None = None) -> str:
        nodes = self.nodes()
        if len(nodes) >= MAX_DEVICES:
            raise ValueError(f"a grid has at most {MAX_DEVICES} devices")
        if node.protocol is not None:
            self._check_field_device(node, nodes)
        name = name or f"{node.kind}-{1 + sum(n.kind == node.kind for n in nodes.values())}"
        distances = {
            other: math.dist(node.position, n.position)
            for other, n in nodes.items()
            if n.kind == "access-point"
        }
        uplink = "switch" if wired else min(distances, key=distances.__getitem__, default="")
        if not wired and distances.get(uplink, math.inf) > MAX_RADIO_RANGE_M:
            raise ValueError(f"{name} has no access point within {MAX_RADIO_RANGE_M} m")
        self.graph.add_node(name, node=node)
        self.graph.add_edge(name, uplink)
        return name

    def _check_field_device(self, node: Node, nodes: dict[str, Node]) -> None:
        if node.protocol not in get_args(EmulatedProtocol):
            raise ValueError(f"the protocol must be one of {', '.join(get_args(PolledProtocol))}")
        if not 0.02 <= node.period_s <= 3600:
            raise ValueError("period_s must be between 0.02 and 3600")
        element = self.feeder.elements.get(node.element or "")
        if element is None:
            raise ValueError(f"the feeder has no element named {node.element!r}")
        if not NAME.fullmatch(element.bus):
            raise ValueError(f"bus {element.bus!r} needs a name of letters, digits and hyphens")
        if any(other.element == node.element for other in nodes.values()):
            raise ValueError(f"{node.element} already has a device")
