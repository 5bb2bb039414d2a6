"""What an attack is lent: marked sockets on one device, bounded in reach, rate and time."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, suppress
from functools import cached_property
from typing import Any

from attacks import interface
from capture.provenance.origins import Channel, mark_of
from capture.sources.packet_sockets import ETH_P_ALL
from powergrid.device_map import DeviceMap
from powergrid.telemetry import MeterReport
from testbed.planning.plan import Device
from testbed.planning.zones import PORTS
from testbed.world.devices.protocols import Master, http, session
from testbed.world.devices.protocols.mqtt import Session, broker_session
from testbed.world.devices.site import Site
from testbed.world.devices.stream import Stream, connect
from testbed.world.networks.attack_radio import AttackRadio, RogueAccessPoint
from testbed.world.networks.host import received

_IPV4, _ARP = b"\x08\x00", b"\x08\x06"
_EVERYONE = b"\xff" * 4  # as in a relayed request for an address
_SHORTEST_SLEEP_S = 0.005


class Foothold:
    """Implements `attacks.interface.Foothold`, which describes each method."""

    def __init__(self, site: Site, number: int, attacker: str, radio: AttackRadio | None) -> None:
        plan, self._planned = site.plan, site.plan.attacks[number]
        self.device = plan.by_name[attacker]
        self.victims = [plan.by_name[name] for name in self._planned.victims]
        self.devices = plan.devices
        self.spare_ips = plan.spare_ips
        self.feeder = plan.feeder
        self.rng = site.rng(f"{self._planned.id} {attacker}")
        self.notes: dict[str, Any] = {}
        self._site, self._number, self._radio = site, number, radio
        self._host = site.host(self.device)
        self._mark = mark_of(number, Channel.OWN)
        self._router_macs = {ip: mac for mac, ip in plan.router_legs.items()}
        ips = [*plan.spare_ips, *self._router_macs, *(d.ip for d in plan.devices)]
        self._own_ips = set(map(socket.inet_aton, ips))
        self._contacted: dict[str, float] = {}
        self._began_s: float | None = None
        self._spent = 0

    def begin(self) -> None:
        """Start the attack's time. Until now it could only listen."""
        self._began_s = self._site.clock.now()

    def mac(self, device: interface.Device) -> bytes:
        known = self._known(device)
        hop = self._site.plan.next_hop(self.device, known)
        return self._router_macs.get(hop) or self._site.host(known).mac()

    def next_hop(self, sender: interface.Device, receiver: interface.Device) -> str:
        return self._site.plan.next_hop(self._known(sender), self._known(receiver))

    def partner(self, device: interface.Device) -> Device:
        return self._site.plan.partner(self._known(device))

    def port(self, device: interface.Device) -> int:
        return PORTS[device.protocol or ""]

    def points(self, device: interface.Device) -> DeviceMap:
        return self._site.points(self._known(device))

    def now(self) -> float:
        return self._site.clock.epoch()

    async def ticks(self, rate: float, jitter: float = 0.4) -> AsyncIterator[int]:
        assert self._began_s is not None
        clock, end_s = self._site.clock, self._began_s + self._planned.duration
        due_s, count = clock.now(), 0
        rate = min(rate, interface.MAX_RATE)
        while due_s < end_s:
            if due_s > clock.now():
                await clock.until(max(due_s, clock.now() + _SHORTEST_SLEEP_S))
            yield count
            count += 1
            # After a hold-up it carries on at its rate, and does not make up for lost time.
            due_s = max(due_s, clock.now() - 0.05) + self.rng.uniform(1 - jitter, 1 + jitter) / rate
        await clock.until(end_s)

    def send(self, frame: bytes, *, relayed: bool = False) -> None:
        target = {_IPV4: frame[30:34], _ARP: frame[38:42]}.get(frame[12:14])
        if target not in self._own_ips and not (relayed and target == _EVERYONE):
            raise RuntimeError("an attack may address only the hosts of its own grid")
        self._spend()
        with suppress(OSError):  # a full queue drops it, as on any link
            self._raw[relayed].send(frame)

    def frames(self) -> AsyncIterator[bytes]:
        return received(self._host.open_raw(ETH_P_ALL), both_ways=False)

    def wiretap(self, device: interface.Device) -> AsyncIterator[bytes]:
        return received(self._site.host(self._known(device)).open_raw(ETH_P_ALL), both_ways=True)

    def datagram(self, victim: interface.Device, port: int, payload: bytes) -> None:
        address = (self._contact(victim).ip, port)
        with suppress(OSError):
            self._udp.sendto(payload, address)

    def connect(self, victim: interface.Device, port: int) -> AbstractAsyncContextManager[Stream]:
        return connect(self._host, self._contact(victim).ip, port, self._mark)

    def session(self, victim: interface.Device) -> AbstractAsyncContextManager[Master]:
        return session(self._host, self._contact(victim), self.points(victim), self.rng, self._mark)

    def publisher(self, client_id: str) -> AbstractAsyncContextManager[Session]:
        broker = self._contact(self._site.plan.by_name["broker"])
        return broker_session(self._host, broker, client_id, self._mark)

    async def log_in(self, victim: interface.Device, password: str) -> bool:
        return await http.log_in(self._host, self._contact(victim), password, self._mark)

    def report(self) -> MeterReport:
        return self._site.plant.report(self.device, self.now(), self.rng)

    @contextmanager
    def take_over(self) -> Iterator[None]:
        plant, since = self._site.plant, self.now()
        plant.taken_over[plant.row(self.device)] = True
        try:
            yield
        finally:
            plant.taken_over[plant.row(self.device)] = False
            self._site.journal.note(
                "given-back", self.device.name, attack=self._number, since=since
            )

    def station(self, victim: interface.Device) -> bytes:
        return self._site.host(self._known(victim)).mac()

    def bssid(self, victim: interface.Device) -> bytes:
        return bytes.fromhex(self._site.plan.access_points[victim.uplink].mac.replace(":", ""))

    def inject(self, frame: bytes) -> None:
        assert self._radio
        self._spend()
        self._radio.inject(frame)

    def jam(self, seconds: float) -> None:
        assert self._radio
        self._spend()
        self._radio.jam(seconds, self.rng)

    @asynccontextmanager
    async def rogue_access_point(self) -> AsyncIterator[RogueAccessPoint]:
        assert self._radio
        self._spend()
        self._site.journal.note(
            "rogue", self.device.name, attack=self._number, mac=self._radio.bssid
        )
        with self._radio.access_point(self._site.plan.wifi) as rogue:
            await asyncio.sleep(1)  # for hostapd to come up
            yield rogue

    @cached_property
    def _raw(self) -> dict[bool, socket.socket]:
        marks = {False: self._mark, True: mark_of(self._number, Channel.RELAYED)}
        return {relayed: self._host.open_raw(0, mark=mark) for relayed, mark in marks.items()}

    @cached_property
    def _udp(self) -> socket.socket:
        return self._host.open(socket.SOCK_DGRAM, mark=self._mark)

    def _known(self, device: interface.Device) -> Device:
        """The plan's own record, whatever address the attack's object may claim."""
        return self._site.plan.by_name[device.name]

    def _contact(self, victim: interface.Device) -> Device:
        self._spend()
        device, now = self._known(victim), self._site.clock.now()
        if now - self._contacted.get(device.name, -60) > 2:
            self._contacted[device.name], hop = now, self.next_hop(self.device, device)
            self._site.journal.note("contact", self.device.name, attack=self._number, peer=hop)
        return device

    def _spend(self) -> None:
        if self._began_s is None:
            raise RuntimeError("an attack may not send before it starts")
        self._spent += 1
        if self._spent > 1.1 * interface.MAX_RATE * (self._site.clock.now() - self._began_s + 1):
            raise RuntimeError(f"an attack may send at most {interface.MAX_RATE} packets a second")
