"""What an attack is, and all that it can reach.

An attack opens no socket and knows no interface. The testbed lends it a `Foothold` on a device of
the emulated grid, which sends only to that grid's hosts, at a bounded rate, for a bounded time.
"""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from random import Random
from typing import Annotated, Any, ClassVar, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from powergrid.device_map import DeviceMap
from powergrid.feeder import Feeder
from powergrid.telemetry import MeterReport, Reading

MAX_RATE = 5000
Rate = Annotated[float, Field(gt=0, le=MAX_RATE, description="Packets or requests a second.")]
RADIO_DISTANCE_M = 20
Distance = Annotated[
    float, Field(ge=1, le=2000, description="Metres from the attacker's radio to the first victim.")
]


class Device(Protocol):
    """A host of the emulated grid."""

    @property
    def name(self) -> str: ...
    @property
    def kind(self) -> str: ...
    @property
    def ip(self) -> str: ...
    @property
    def protocol(self) -> str | None: ...
    @property
    def element(self) -> str | None: ...
    @property
    def period_s(self) -> float: ...
    @property
    def uplink(self) -> str: ...
    @property
    def wireless(self) -> bool: ...
    @property
    def has_page(self) -> bool: ...


class Stream(Protocol):
    """A TCP connection."""

    def write(self, data: bytes) -> None: ...
    async def read(self) -> bytes: ...


class Master(Protocol):
    """A session in a field device's own protocol."""

    async def read(self) -> Reading: ...
    async def command(self, setting: int) -> None: ...


class Publisher(Protocol):
    """A session with the MQTT broker."""

    def publish(self, report: MeterReport) -> None: ...


class RogueRadio(Protocol):
    """An access point of the attack's own."""

    def send(self, frame: bytes) -> None: ...
    def frames(self) -> AsyncIterator[bytes]: ...


class Foothold(Protocol):
    """An attack's hold on one device, which carries on with its normal work."""

    @property
    def device(self) -> Device: ...
    @property
    def victims(self) -> Sequence[Device]: ...
    @property
    def devices(self) -> Sequence[Device]: ...
    @property
    def spare_ips(self) -> Sequence[str]:
        """Addresses of the grid's spare equipment, which is not plugged in."""

    feeder: Feeder
    rng: Random
    notes: dict[str, Any]
    """What the attack wants on record. It joins the evidence, but cannot prove success."""

    def mac(self, device: Device) -> bytes:
        """A device's hardware address. For one in another zone, it is the router's."""

    def next_hop(self, sender: Device, receiver: Device) -> str:
        """The address that the sender looks up to reach the receiver: its own, or a router's."""

    def partner(self, device: Device) -> Device:
        """The host that a field device reports to."""

    def port(self, device: Device) -> int:
        """The TCP port of a field device's protocol."""

    def points(self, device: Device) -> DeviceMap:
        """The point map of a sensor, controller or phasor unit."""

    def now(self) -> float:
        """The time, in epoch seconds."""

    def ticks(self, rate: float, jitter: float = 0.4) -> AsyncIterator[int]:
        """Count at about `rate` a second, starting at once, until the attack's time is up."""

    def send(self, frame: bytes, *, relayed: bool = False) -> None:
        """Send an Ethernet frame. `relayed` says that it is another's, passed on unchanged."""

    def frames(self) -> AsyncIterator[bytes]:
        """The Ethernet frames that arrive at this device."""

    def wiretap(self, device: Device) -> AsyncIterator[bytes]:
        """A device's traffic, as a tap on its cable or a listener with the Wi-Fi key sees it."""

    def datagram(self, victim: Device, port: int, payload: bytes) -> None:
        """Send a UDP datagram."""

    def connect(self, victim: Device, port: int) -> AbstractAsyncContextManager[Stream]:
        """Open a TCP connection."""

    def session(self, victim: Device) -> AbstractAsyncContextManager[Master]:
        """Talk to a sensor or controller as the control centre would."""

    def publisher(self, client_id: str) -> AbstractAsyncContextManager[Publisher]:
        """Connect to the broker."""

    async def log_in(self, victim: Device, password: str) -> bool:
        """Try a password at a device's maintenance page."""

    def report(self) -> MeterReport:
        """What this device would truly report now, if it is a field device."""

    def take_over(self) -> AbstractContextManager[None]:
        """Stop this meter's own reports, so that the attack can make them instead."""

    def station(self, victim: Device) -> bytes:
        """A station's address on the air, whatever its zone."""

    def bssid(self, victim: Device) -> bytes:
        """The address of a station's access point."""

    def inject(self, frame: bytes) -> None:
        """Transmit an 802.11 frame on the first victim's channel."""

    def jam(self, seconds: float) -> None:
        """Fill that channel with one frame of junk, up to 12 ms long, whoever else is sending."""

    def rogue_access_point(self) -> AbstractAsyncContextManager[RogueRadio]:
        """Offer the grid's own network, at 20 dBm, on the first victim's channel."""


class Deliveries(NamedTuple):
    """What became of the readings that were due from one device."""

    on_time: int
    lost: int
    lost_to_attack: int
    """Of those lost, how many this attack's own packets were enough to stop."""
    lost_while_off: int
    """And how many fell due while the device or its broker was restarting."""


class Observations(Protocol):
    """What the testbed measured while an attack went on, and which of it the attack caused."""

    @property
    def victims(self) -> Sequence[Device]: ...
    @property
    def bystanders(self) -> Sequence[Device]:
        """Field devices that share no access point with an attacker or victim."""

    def series(self, device: Device, column: str, *, before: bool = False) -> NDArray[np.float64]:
        """A column of grid.parquet, one value a second, during the attack or the minute before."""

    def events(self, kind: str, device: Device | None = None) -> list[dict[str, Any]]:
        """Entries of journal.jsonl. `by_attacker` says whether this attack's packets caused one."""

    def packets(self, role: str, sender: Device | None = None) -> int:
        """How many frames have this role in the attack. A frame's radio copies do not count."""

    def deliveries(self, device: Device, *, before: bool = False) -> Deliveries:
        """The readings that were due during the attack, or in the minute before."""

    def misreadings(self, device: Device, quantity: str) -> NDArray[np.float64]:
        """The relative error of each filed reading that this attack made or altered."""

    def outage_s(self, breaker: Device) -> int:
        """For how long this attack's commands left a breaker open, even past the attack's end."""


class Effect(NamedTuple):
    """Whether an attack worked, and the measurements that say so."""

    succeeded: bool
    summary: str
    figures: dict[str, Any]


class Attack(BaseModel, ABC):
    """One kind of attack. Its fields are the parameters that a scenario may set."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    label: ClassVar[str]
    technique: ClassVar[str]
    """Its id in MITRE ATT&CK for ICS."""
    victims: ClassVar[int] = 1
    """How many victims it has unless the scenario says. 0 means all that fit."""
    from_victim: ClassVar[bool] = False
    """Whether it runs on its victims, having compromised them."""
    needs_radio: ClassVar[bool] = False
    """Its radio stands `distance_m` from the first victim, if it has a parameter of that name."""
    needs_access_point: ClassVar[bool] = False
    """Whether its victims must stay with one access point, as moving stations and meshes do not."""
    is_local: ClassVar[bool] = False
    """Whether it must be in its victims' zone, because a router would not pass it on."""

    @staticmethod
    def can_target(device: Device) -> bool:
        """Whether a field device can be the victim."""
        return True

    @staticmethod
    def can_run_on(device: Device) -> bool:
        """Whether a device can be the attacker."""
        return True

    async def prepare(self, foothold: Foothold) -> None:
        """Listen, from the start of the scenario until the attack begins."""
        return

    @abstractmethod
    async def run(self, foothold: Foothold) -> None:
        """Attack. It is cancelled if it runs more than a few seconds past its time."""

    @abstractmethod
    def effect(self, seen: Observations) -> Effect:
        """Judge the attack by what happened at its victims and in the grid."""
