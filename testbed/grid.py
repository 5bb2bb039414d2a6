"""A grid as a description: a feeder, and the devices that watch and control it."""

import math
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

from powergrid.feeder import SETTINGS, Appliance, Feeder
from powergrid.points import EmulatedProtocol
from testbed.planning.movement import Movement, Route, Wandering, Waypoint
from testbed.planning.movement import Position as Position
from testbed.planning.plan import BRIDGE_KINDS, NAME, DeviceKind, Program
from testbed.planning.propagation import OUTDOORS, Air, Antenna
from testbed.planning.zones import MAIN, service

MAX_DEVICES, MAX_ZONES, MAX_PROGRAMS = 500, 32, 100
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
_FARTHEST_M = 10_000_000
_LINK_LIMITS = {
    "rate_kbit_s": (10, 10_000_000), "delay_ms": (0, 400), "jitter_ms": (0, 100),
    "loss_percent": (0, 100),
}  # fmt: skip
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
    antenna: Antenna = field(default_factory=Antenna)
    movement: Movement | None = None
    link: dict[str, float] = field(default_factory=dict)
    channel: int | None = None
    is_mesh: bool = False


class Grid:
    """Builds a grid. Each method adds a device and returns its name, such as `meter-3`.

    Every grid starts with a switch, and on it a control centre, an MQTT broker, a server and an
    engineering workstation. Other devices join the nearest access point, unless they are `wired`.
    Positions are in metres. The methods that add no device change those that are there.
    """

    def __init__(self, feeder: Feeder) -> None:
        self.feeder = feeder
        self.air = OUTDOORS
        self.vlans: dict[str, int | None] = {}
        self.routers: dict[str, tuple[bool, tuple[str, ...]]] = {}
        self.rules: list[tuple[str, str, list[str]]] = []
        self.programs: list[Program] = []
        self.remarks: list[str] = []
        self._zones: dict[str, str] = {}
        self._nodes = {"switch": Node("switch", (0, 0))}
        self._uplinks: dict[str, str] = {}
        for kind in _CORE:
            self._add(Node(kind, (0, 0)), wired=True, name=kind)

    def access_point(self, at: Position, *, channel: int | None = None, mesh: bool = False) -> str:
        """Add a WPA2 access point, wired to the switch. Add these before their stations.

        With `mesh` it is the gateway of an 802.11s mesh, whose stations relay for each other.
        """
        if channel is not None and channel not in range(1, 12):
            raise ValueError("a channel is from 1 to 11")
        return self._add(Node("access-point", at, channel=channel, is_mesh=mesh), wired=True)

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

    def workstation(self, at: Position) -> str:
        """Add another computer on a cable."""
        return self._add(Node("workstation", at), wired=True)

    def propagation(self, model: str = "logDistance", **parameters: float) -> None:
        """Choose a model by Mininet-WiFi's names. Stations may then be any distance away."""
        self.air = Air.model_validate({"model": model} | parameters)

    def radio(self, name: str, **antenna: float) -> None:
        """Set a radio's `power_dbm`, `gain_dbi`, `height_m` or `elevation_m`."""
        self._change(name, antenna=Antenna(**self._node(name).antenna.model_dump() | antenna))

    def link(self, name: str, **limits: float) -> None:
        """Set a device's `rate_kbit_s`, `delay_ms`, `jitter_ms` or, on a cable, `loss_percent`."""
        for key, value in limits.items():
            if key not in _LINK_LIMITS:
                raise ValueError(f"a link has no {key!r}, only {', '.join(_LINK_LIMITS)}")
            if not _LINK_LIMITS[key][0] <= value <= _LINK_LIMITS[key][1]:
                raise ValueError("{} must be from {} to {}".format(key, *_LINK_LIMITS[key]))
        if "rate_kbit_s" in limits:
            limits |= {"rate_kbit_s": round(limits["rate_kbit_s"]), "overhead_bytes": 0}
        self._change(name, link=self._node(name).link | limits)

    def move(
        self, station: str, path: Sequence[tuple[float, Position]], *, repeat: bool = False
    ) -> None:
        """Move a station in straight lines, so that it is at each position at each second."""
        waypoints = [Waypoint(time_s, *position) for time_s, position in path]
        self._set_moving(station, Route(waypoints=waypoints, repeat=repeat))

    def wander(
        self,
        station: str,
        corners: tuple[Position, Position],
        *,
        speed_m_s: tuple[float, float] = (0.5, 1.5),
        pause_s: tuple[float, float] = (0, 0),
        start_s: float = 0,
    ) -> None:
        """Move a station between random waypoints in a rectangle."""
        way = Wandering(corners=corners, speed_m_s=speed_m_s, pause_s=pause_s, start_s=start_s)
        self._set_moving(station, way)

    def zone(self, name: str, *members: str, vlan: int | None = None) -> str:
        """Put cabled devices, and access points with their stations, in a subnet of their own."""
        if not NAME.fullmatch(name) or name in self._nodes or name in self.routers:
            raise ValueError(f"a zone needs a name of its own, of letters and digits, not {name!r}")
        others = [each for zone, each in self.vlans.items() if zone != name]
        if vlan is not None and (vlan not in range(1, 4095) or vlan in others):
            raise ValueError("each zone's vlan is a number of its own, from 1 to 4094")
        if len(others) >= MAX_ZONES:
            raise ValueError(f"a grid has at most {MAX_ZONES} zones")
        for member in members:
            if self._node(member) and self.uplink(member) != "switch":
                raise ValueError(f"{member} is in the zone of {self.uplink(member)}; name that")
            self._zones[member] = name
        self.vlans[name] = vlan or self.vlans.get(name)
        return name

    def router(self, *zones: str) -> str:
        """Join these zones, or all of them."""
        return self._join("router", zones)

    def firewall(self, *zones: str) -> str:
        """Join zones, passing only what `allow` has named and the answers to it."""
        return self._join("firewall", zones)

    def allow(self, source: str, target: str, *services: str) -> None:
        """Let one zone, device or kind of device open connections to another, on every firewall."""
        self.rules.append((source, target, [service(each) for each in services]))

    def program(self, device: str, command: str | Sequence[str], *, start_s: float = 5) -> None:
        """Run a program of your own on a device. It can call the others by their names."""
        words = ["sh", "-c", command] if isinstance(command, str) else list(map(str, command))
        if self._node(device).kind in BRIDGE_KINDS:
            raise ValueError(f"{device} has no address, so it cannot run {shlex.join(words)}")
        if not words or not start_s >= 0 or len(self.programs) >= MAX_PROGRAMS:
            raise ValueError(f"up to {MAX_PROGRAMS} programs, each with a command and start_s >= 0")
        self.programs.append(Program(device=device, command=words, start_s=start_s, folder="."))

    def rename(self, name: str, new: str) -> str:
        """Give a device that you added another name, before anything refers to it."""
        if not NAME.fullmatch(new) or new.startswith("switch") or new in self._nodes:
            raise ValueError(f"{new!r} is taken, or is not a name of letters, digits and hyphens")
        if name in _CORE or not self._node(name):
            raise ValueError(f"{name} keeps its name")
        self._nodes[new], self._uplinks[new] = self._nodes.pop(name), self._uplinks.pop(name)
        self._uplinks |= {each: new for each, own in self._uplinks.items() if own == name}
        return new

    def attach(self, station: str, access_point: str) -> None:
        """Have a device start at this access point, and not the nearest, or at `switch`."""
        is_fixed = station in _CORE or self._node(station).kind in BRIDGE_KINDS
        if is_fixed or self._node(access_point).kind not in BRIDGE_KINDS:
            raise ValueError(f"{station} cannot be a station of {access_point}")
        self._uplinks[station] = access_point

    def hosts(self) -> list[str]:
        """The devices that have an address."""
        return [name for name, node in self.nodes().items() if node.kind not in BRIDGE_KINDS]

    def zone_of(self, name: str) -> str:
        """A device's zone, which for a station is its access point's."""
        return self._zones.get(name) or self._zones.get(self.uplink(name), MAIN)

    def nodes(self) -> dict[str, Node]:
        """Every device by name, in the order of adding."""
        return dict(self._nodes)

    def uplink(self, name: str) -> str:
        """The switch or access point that a device is attached to."""
        return self._uplinks.get(name, "")

    def _node(self, name: str) -> Node:
        if name not in self._nodes:
            raise ValueError(f"the grid has no device {name!r}")
        return self._nodes[name]

    def _change(self, name: str, **changes: Any) -> None:
        self._nodes[name] = replace(self._node(name), **changes)

    def _set_moving(self, station: str, movement: Movement) -> None:
        if self._node(station) and self.uplink(station) == "switch":
            raise ValueError(f"{station} is on a cable, so it cannot move")
        self._change(station, movement=movement)

    def _join(self, kind: str, zones: tuple[str, ...]) -> str:
        if len(set(zones)) == 1 or not self.vlans or len(self.routers) >= MAX_ZONES:
            raise ValueError(f"a {kind} joins two or more zones, which are made first")
        name = f"{kind}-{1 + sum(each.startswith(kind) for each in self.routers)}"
        self.routers[name] = (kind == "firewall", tuple(dict.fromkeys(zones)))
        return name

    def _add(self, node: Node, wired: bool, name: str | None = None) -> str:
        nodes = self.nodes()
        if len(nodes) >= MAX_DEVICES:
            raise ValueError(f"a grid has at most {MAX_DEVICES} devices")
        if node.protocol is not None:
            self._check_field_device(node, nodes)
        if not all(abs(each) <= _FARTHEST_M for each in node.position):
            raise ValueError(f"a position is two numbers, within {_FARTHEST_M:,} m of (0, 0)")
        number = 1 + sum(n.kind == node.kind for n in nodes.values())
        while not name and f"{node.kind}-{number}" in nodes:
            number += 1
        name = name or f"{node.kind}-{number}"
        distances = {
            other: math.dist(node.position, n.position)
            for other, n in nodes.items()
            if n.kind == "access-point"
        }
        uplink = "switch" if wired else min(distances, key=distances.__getitem__, default="")
        reach_m = MAX_RADIO_RANGE_M if self.air is OUTDOORS else math.inf
        if not wired and not (uplink and (nodes[uplink].is_mesh or distances[uplink] <= reach_m)):
            raise ValueError(f"{name} has no access point within {MAX_RADIO_RANGE_M} m")
        self._nodes[name], self._uplinks[name] = node, uplink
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
