"""A plan: everything about a run that its scenario, grid and seed decide, as plain data.

The emulation reads nothing else, and the manifest keeps a copy. Times are in seconds from the
moment when the network is up.
"""

import re
from functools import cached_property
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from powergrid.feeder import Feeder
from powergrid.points import LAYOUTS, EmulatedProtocol, Point, default_points
from powergrid.telemetry import topic_of

DeviceKind = Literal[
    "switch", "access-point", "control-centre", "broker", "server", "workstation", "laptop",
    "meter", "sensor", "breaker", "tap-changer", "inverter", "turbine", "battery", "charger",
    "phasor-unit",
]  # fmt: skip
EventKind = Literal[
    "reboot", "reconnect-storm", "replacement", "firmware", "switching", "line-fault", "fade",
    "inventory", "login", "roam",
]  # fmt: skip
Quantity = Literal["voltage_pu", "power_kw", "reactive_kvar", "setting"]

BRIDGE_KINDS = ("switch", "access-point")
PORTS = {"mqtt": 1883, "modbus": 502, "iec104": 2404, "dnp3": 20000, "c37118": 4712}
PREFIX_LENGTH = 22
NAME = re.compile(r"[A-Za-z0-9_-]{1,40}")


class Link(BaseModel):
    """How a link treats packets, the same in each direction."""

    rate_kbit_s: int
    delay_ms: float
    jitter_ms: float
    loss_percent: float
    overhead_bytes: int = 0
    """The air time that each frame costs beyond its own length."""
    power_dbm: int = 20
    """Virtual radios have no path loss, so distance lowers the transmit power instead."""


class Bridge(BaseModel):
    """The switch, or an access point."""

    name: str
    position: tuple[float, float]
    mac: str
    channel: int | None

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

    @property
    def wireless(self) -> bool:
        """Whether the device is behind an access point."""
        return self.uplink != "switch"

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
