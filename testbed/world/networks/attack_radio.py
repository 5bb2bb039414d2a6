"""Extra radios for an attack on the air: one to inject frames, and one for a rogue access point."""

import cmath
import socket
import struct
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from random import Random
from typing import NamedTuple

from attacks.interface import RADIO_DISTANCE_M
from capture.provenance.origins import Channel, mark_of
from capture.sources.packet_sockets import ETH_P_ALL
from testbed.planning.movement import Position
from testbed.planning.plan import Plan, Wifi
from testbed.planning.propagation import Antenna
from testbed.planning.scripts import definition
from testbed.world.linux import run_tool
from testbed.world.medium.rates import air_time_s
from testbed.world.networks.host import Host, received
from testbed.world.networks.radios import new_radio, start_monitor
from testbed.world.networks.wpa import hostapd_file

_BARE_RADIOTAP = struct.pack("<BxHI", 0, 8, 0)
_UNANSWERED = struct.pack("<BxHIBxH", 0, 12, 0x8004, 2, 0x0008)
"""A radiotap header that asks for 1 Mbit/s, and for no acknowledgement."""
_VENDOR_ACTION = b"\xd0\0\0\0"
_POWER_DBM, _LONGEST_FRAME = 20, 1480


class RogueAccessPoint:
    """The Ethernet side of a rogue access point."""

    def __init__(self, host: Host, interface: str) -> None:
        self._host, self._interface = host, interface
        self._socket = host.open_raw(0, interface=interface)

    def send(self, frame: bytes) -> None:
        """Deliver a frame to a station."""
        with suppress(OSError):
            self._socket.send(frame)

    def frames(self) -> AsyncIterator[bytes]:
        """The frames that stations send."""
        return received(self._host.open_raw(ETH_P_ALL, interface=self._interface), both_ways=False)


class Planted(NamedTuple):
    """An attacker's pair of radios, which someone has left near the first victim."""

    number: int
    attacker: str
    injector: str
    bssid: str
    position: Position
    antenna: Antenna


def planted_radios(plan: Plan) -> Iterator[Planted]:
    """Those of every attack on the air."""
    for number, attack in enumerate(plan.attacks):
        for attacker in attack.attackers if definition(attack).needs_radio else ():
            rng, victim = (
                Random(f"{plan.seed} {number} {attacker}"),
                plan.by_name[attack.victims[0]],
            )
            bssid, injector = ("02:" + rng.randbytes(5).hex(":") for _ in range(2))
            distance_m = attack.parameters.get("distance_m", RADIO_DISTANCE_M)
            place = complex(*victim.position) + cmath.rect(distance_m, rng.uniform(0, cmath.tau))
            antenna = Antenna(power_dbm=_POWER_DBM, elevation_m=victim.antenna.elevation_m)
            yield Planted(number, attacker, injector, bssid, (place.real, place.imag), antenna)


class AttackRadio:
    """Two virtual radios in the attacker's namespace, on the first victim's channel."""

    def __init__(self, plan: Plan, planted: Planted, host: Host) -> None:
        number, self.bssid = planted.number, planted.bssid
        self._bridge = plan.access_points[plan.by_name[plan.attacks[number].victims[0]].uplink]
        self._host, self._mark = host, mark_of(number, Channel.INJECTED)
        self.interfaces = [f"inject{number}", f"rogue{number}"]
        for mac, name in zip((planted.injector, self.bssid), self.interfaces, strict=True):
            radio = new_radio(mac)
            run_tool("ip", "link", "set", radio.interface, "name", name)
            radio.move_to(host)
        assert self._bridge.channel
        start_monitor(self.interfaces[0], self._bridge.channel, host)

    def jam(self, seconds: float, rng: Random) -> None:
        """Transmit junk at the slowest rate, to nobody, and expect no answer."""
        length = min(max(int((seconds - air_time_s(0, 0)) * 125_000), 32), _LONGEST_FRAME)
        own = bytes.fromhex(self.bssid.replace(":", ""))[:5] + b"\0"
        header = _VENDOR_ACTION + b"\x02" + bytes(5) + own + own + b"\0\0\x7f"
        with suppress(OSError):
            self._socket.send(_UNANSWERED + header + rng.randbytes(length - len(header)))

    def inject(self, frame: bytes) -> None:
        """Transmit an 802.11 frame."""
        with suppress(OSError):
            self._socket.send(_BARE_RADIOTAP + frame)

    @contextmanager
    def access_point(self, wifi: Wifi) -> Iterator[RogueAccessPoint]:
        """Run hostapd with the grid's own name and key."""
        hostapd = self._host.start("hostapd", hostapd_file(wifi, self._bridge, self.interfaces[1]))
        try:
            yield RogueAccessPoint(self._host, self.interfaces[1])
        finally:
            hostapd.terminate()

    @cached_property
    def _socket(self) -> socket.socket:
        return self._host.open_raw(0, interface=self.interfaces[0], mark=self._mark)
