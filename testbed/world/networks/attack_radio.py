"""Extra radios for an attack on the air: one to inject frames, and one for a rogue access point."""

import socket
import struct
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from random import Random

from capture.provenance.origins import Channel, mark_of
from capture.sources.packet_sockets import ETH_P_ALL
from testbed.planning.plan import Plan, Wifi
from testbed.world.linux import run_tool
from testbed.world.networks.host import Host, received
from testbed.world.networks.radios import new_radio, start_monitor
from testbed.world.networks.wpa import hostapd_file

_BARE_RADIOTAP = struct.pack("<BxHI", 0, 8, 0)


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


class AttackRadio:
    """Two virtual radios in the attacker's namespace, on the first victim's channel."""

    def __init__(self, plan: Plan, number: int, attacker: str, host: Host) -> None:
        self._bridge = plan.access_points[plan.by_name[plan.attacks[number].victims[0]].uplink]
        self._host, self._mark = host, mark_of(number, Channel.INJECTED)
        self.bssid = "02:" + Random(f"{plan.seed} {number} {attacker}").randbytes(5).hex(":")
        self.interfaces = [f"inject{number}", f"rogue{number}"]
        for radio, name in zip((new_radio(), new_radio(self.bssid)), self.interfaces, strict=True):
            run_tool("ip", "link", "set", radio.interface, "name", name)
            radio.move_to(host)
        assert self._bridge.channel
        start_monitor(self.interfaces[0], self._bridge.channel, host)

    def inject(self, frame: bytes) -> None:
        """Transmit an 802.11 frame."""
        with suppress(OSError):
            self._socket.send(_BARE_RADIOTAP + frame)

    @contextmanager
    def access_point(self, wifi: Wifi) -> Iterator[RogueAccessPoint]:
        """Run hostapd with the grid's own name and key, at full power."""
        hostapd = self._host.start("hostapd", hostapd_file(wifi, self._bridge, self.interfaces[1]))
        try:
            yield RogueAccessPoint(self._host, self.interfaces[1])
        finally:
            hostapd.terminate()

    @cached_property
    def _socket(self) -> socket.socket:
        return self._host.open_raw(0, interface=self.interfaces[0], mark=self._mark)
