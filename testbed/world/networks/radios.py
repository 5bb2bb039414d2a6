"""`mac80211_hwsim` radios, which hear only those made in the same namespace, and die with it."""

import itertools
import secrets
import struct
from functools import cache
from pathlib import Path
from typing import NamedTuple

from testbed.world.medium.hwsim import NEW_RADIO
from testbed.world.networks.host import Host
from testbed.world.networks.netlink import Netlink

RUN_PREFIX = f"gr{secrets.token_hex(4)}"
"""Radios' names are shared by the whole machine, whatever their namespace."""
_RADIO_NAME, _ADDRESS = 17, 22
_SET_WIPHY_NETNS, _WIPHY, _NAMESPACE = 49, 1, 219
_FOLDER = Path("/sys/class/ieee80211")
_numbers = itertools.count()
_link = cache(Netlink)


class Radio(NamedTuple):
    """A radio and its one interface."""

    name: str
    interface: str

    def move_to(self, host: Host) -> None:
        """Hand the radio to a device."""
        numbers = {
            _WIPHY: int((_FOLDER / self.name / "index").read_text()),
            _NAMESPACE: host.namespace,
        }
        packed = {kind: struct.pack("=I", number) for kind, number in numbers.items()}
        _link("nl80211").ask(_SET_WIPHY_NETNS, packed)


def new_radio(mac: str | None = None, group: str = "own") -> Radio:
    """Make a radio in this namespace."""
    name = f"{RUN_PREFIX}{group}{next(_numbers):03}"
    address = {_ADDRESS: bytes.fromhex(mac.replace(":", ""))} if mac else {}
    _link("MAC80211_HWSIM").ask(NEW_RADIO, {_RADIO_NAME: name.encode(), **address})
    (interface,) = (_FOLDER / name / "device/net").iterdir()
    return Radio(name, interface.name)


def start_monitor(interface: str, channel: int, host: Host) -> None:
    """Make a radio listen to a whole channel, and able to inject frames on it."""
    host.run("iw", "dev", interface, "set", "type", "monitor")
    # Linux 6.1 also stays on the channel that the interface came up on, so it comes up twice.
    for _ in range(2):
        host.run("ip", "-batch", "-", script=f"link set {interface} down\nlink set {interface} up")
        host.run("iw", "dev", interface, "set", "channel", str(channel))
