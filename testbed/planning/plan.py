"""A plan: everything about a run that its scenario, grid and seed decide, as plain data.

The emulation reads nothing else, and the manifest keeps a copy. Times are in seconds from the
moment when the network is up.
"""

import math
import re
from functools import cached_property
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from powergrid.feeder import Feeder
from powergrid.points import LAYOUTS, EmulatedProtocol, Point, default_points
from powergrid.telemetry import topic_of
from testbed.planning.movement import Movement, Route, Waypoint
from testbed.planning.propagation import OUTDOORS, Air, Antenna
from testbed.planning.zones import MAIN, Router, Rule, Zone

DeviceKind = Literal[
    "switch", "access-point", "control-centre", "broker", "server", "workstation", "laptop",
    "meter", "sensor", "breaker", "tap-changer", "inverter", "turbine", "battery", "charger",
    "phasor-unit",
]  # fmt: skip
EventKind = Literal[
    "reboot", "reconnect-storm", "replacement", "firmware", "switching", "line-fault", "fade",
    "inventory", "login", "roam", "interference",
]  # fmt: skip
Quantity = Literal["voltage_pu", "power_kw", "reactive_kvar", "setting"]

BRIDGE_KINDS = ("switch", "access-point")
EVERYWHERE, BACKHAUL = "everywhere", "backhaul"
PREFIX_LENGTH = 22
NAME = re.compile(r"[A-Za-z0-9_-]{1,40}")
_DRIVE_S, _PARKED_M = 15, 20
_MARGIN_DB = 3


class Link(BaseModel):
    """How a link treats packets, the same in each direction.

    For a station it is what its own hardware can do, and the medium adds the air.
    """

    rate_kbit_s: int
    delay_ms: float
    jitter_ms: float
    loss_percent: float
    """Only on a cable, such as the one that stands in for the air on the `wired` network."""
    overhead_bytes: int = 0
    """The time that each frame costs beyond its own length."""


class Bridge(BaseModel):
    """A zone's switch, an access point, or the gateway of a mesh."""

    name: str
    position: tuple[float, float]
    mac: str
    channel: int | None
    antenna: Antenna = Antenna()
    is_mesh: bool = False
    zone: str = MAIN

    @property
    def frequency_mhz(self) -> int:
        """The centre of the access point's channel."""
        assert self.channel
        return 2407 + 5 * self.channel


class Device(BaseModel):
    """A host on the network."""

    name: str
    kind: DeviceKind
    position: tuple[float, float]
    uplink: str
    link: Link
    ip: str
    mac: str
    spare_mac: str
    """The address that it has after being replaced."""
    element: str | None
    protocol: EmulatedProtocol | None
    period_s: float
    reconnects: bool
    response_ms: float
    password: str
    antenna: Antenna = Antenna()
    movement: Movement | None = None
    zone: str = MAIN

    @property
    def wireless(self) -> bool:
        """Whether the device is behind an access point."""
        return not self.uplink.startswith("switch")

    @property
    def has_page(self) -> bool:
        """Whether it serves the maintenance page."""
        return self.protocol in ("modbus", "iec104", "dnp3")


class Event(BaseModel):
    """Something benign that happens to a device."""

    kind: EventKind
    start: float
    duration: float
    device: str
    strength_db: float = 0
    """How deep a fade is, or how far interference stands above the noise."""
    towards: str | None = None
    """The access point that a laptop is carried to."""


class Program(BaseModel):
    """A user's own program, and the folder in which it starts."""

    device: str
    command: list[str]
    start_s: float
    folder: str


class Tap(BaseModel):
    """Where the sensor stands, and the share of frames that it misses."""

    place: str = EVERYWHERE
    loss_percent: float = 0


class Condition(BaseModel):
    """A state of the grid for which an attack waits."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    device: str
    quantity: Quantity
    above: float | None = None
    below: float | None = None

    def met_by(self, value: float) -> bool:
        """Whether the quantity is inside both bounds."""
        return (self.above is None or value > self.above) and (
            self.below is None or value < self.below
        )


class PlannedAttack(BaseModel):
    """An attack, with its devices chosen and its parameters drawn."""

    id: str
    kind: str
    script: str | None = Field(default=None, exclude_if=lambda script: script is None)
    """The source of an attack that is not built in."""
    attackers: list[str]
    victims: list[str]
    start: float
    duration: float
    when: Condition | None
    futile: bool
    parameters: dict[str, Any]


class Wifi(BaseModel):
    """The one wireless network that every access point offers."""

    ssid: str
    passphrase: str
    protect_management_frames: bool


class Plan(BaseModel):
    """The whole of a run."""

    scenario: str
    grid: str
    seed: int
    duration_s: float
    clock_s: int
    """The grid's date and time at the start, in seconds from the epoch."""
    feeder: Feeder
    subnet: str
    wifi: Wifi
    bridges: list[Bridge]
    devices: list[Device]
    spare_ips: list[str]
    """Addresses of spare equipment: a host of the run holds them, and it is not plugged in."""
    events: list[Event]
    attacks: list[PlannedAttack]
    air: Air = OUTDOORS
    zones: list[Zone] = []
    """Empty for a network that is one `subnet`."""
    routers: list[Router] = []
    rules: list[Rule] = []
    programs: list[Program] = []
    sensor: Tap = Tap()
    remarks: list[str] = []
    """What the grid's script asked for and does not get."""

    @cached_property
    def by_name(self) -> dict[str, Device]:
        """The devices by name."""
        return {device.name: device for device in self.devices}

    @cached_property
    def field_devices(self) -> list[Device]:
        """The devices that report on the feeder."""
        return [device for device in self.devices if device.protocol]

    @cached_property
    def access_points(self) -> dict[str, Bridge]:
        """The bridges that have a radio, by name."""
        return {bridge.name: bridge for bridge in self.bridges if bridge.channel}

    @cached_property
    def segments(self) -> dict[str, Zone]:
        """The zones by name, or the one that a flat network is."""
        zones = self.zones or [Zone(name=MAIN, subnet=self.subnet, switch="switch")]
        return {zone.name: zone for zone in zones}

    @cached_property
    def router_legs(self) -> dict[bytes, str]:
        """The IP address of each router's leg, by its hardware address."""
        ports = (port for router in self.routers for port in router.ports)
        return {bytes.fromhex(port.mac.replace(":", "")): port.ip for port in ports}

    @property
    def sensor_sees_all(self) -> bool:
        """Whether the sensor's capture is every frame, once and as it was sent."""
        return self.sensor == Tap() and not any(zone.vlan for zone in self.zones)

    def whole(self, capture: str) -> str:
        """The capture that has every frame, from which labels come. It may be the sensor's own."""
        return capture if self.sensor_sees_all else f"whole-{capture}"

    @property
    def sensor_hears_air(self) -> bool:
        """Whether the sensor stands where there is a radio to listen with."""
        return bool(self.access_points) and self.sensor.place in (EVERYWHERE, *self.access_points)

    def next_hop(self, sender: Device, receiver: Device) -> str:
        """The address in the sender's zone at which its packets for the receiver arrive."""
        gateways = self.segments[sender.zone].gateways
        return gateways.get(self.segments[receiver.zone].subnet, receiver.ip)

    def in_mesh(self, device: Device) -> bool:
        """Whether a device is a mesh point, and no access point's station."""
        return device.wireless and self.access_points[device.uplink].is_mesh

    def may_join(self, device: Device) -> list[Bridge]:
        """A fixed station is set up for its own access point, and one that moves takes any."""
        if device.movement is None and device.kind != "laptop":
            return [self.access_points[device.uplink]]
        return [b for b in self.access_points.values() if b.zone == device.zone and not b.is_mesh]

    def starts_in_range(self, device: Device) -> bool:
        """Whether a station and its access point are sure to hear each other at first."""
        bridge = self.access_points[device.uplink]
        distance_m, ends = math.dist(device.position, bridge.position), (device, bridge)
        weaker_dbm = min(
            self.air.signal_dbm(one.antenna, other.antenna, distance_m)
            for one, other in (ends, ends[::-1])
        )
        return weaker_dbm >= self.air.noise_th + _MARGIN_DB + 2 * self.air.shadowing_db

    def movement_of(self, device: Device) -> Movement | None:
        """A station's own movement, or else the trips of its `roam` events."""
        waypoints = [Waypoint(0, *device.position)]
        for event in self.events:
            if event.device == device.name and event.towards and event.start > waypoints[-1].time_s:
                x, y = self.access_points[event.towards].position
                leaves_s = event.start + max(event.duration, _DRIVE_S)
                waypoints += [
                    Waypoint(event.start, *device.position),
                    Waypoint(event.start + _DRIVE_S, x, y + _PARKED_M),
                    Waypoint(leaves_s, x, y + _PARKED_M),
                    Waypoint(leaves_s + _DRIVE_S, *device.position),
                ]
        return device.movement or (Route(waypoints=waypoints) if waypoints[1:] else None)

    def partner(self, device: Device) -> Device:
        """The host that a field device reports to."""
        return self.by_name["broker" if device.protocol == "mqtt" else "control-centre"]

    def points(self, device: Device) -> list[Point]:
        """A field device's point map. The device, attacks and the wiring all take it from here."""
        assert device.protocol and device.element
        return default_points(
            device.ip,
            device.protocol,
            self.feeder.elements[device.element],
            unit=LAYOUTS[device.protocol].unit or topic_of(device.name),
            controls=device.kind != "sensor",
        )
