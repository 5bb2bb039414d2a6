"""`mac80211_hwsim` radios, which hear only those made in the same namespace, and die with it."""

import itertools
import secrets
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from pyroute2.netlink import NLM_F_REQUEST, genlmsg
from pyroute2.netlink.generic import GenericNetlinkSocket

from testbed.world.linux import run_tool
from testbed.world.networks.host import Host

RUN_PREFIX = f"gr{secrets.token_hex(4)}"
"""Radios' names are shared by the whole machine, whatever their namespace."""
_NEW_RADIO = 4
_numbers = itertools.count()


class _Request(genlmsg):  # type: ignore[misc]
    nla_map = ((17, "HWSIM_ATTR_RADIO_NAME", "string"), (22, "HWSIM_ATTR_PERM_ADDR", "l2addr"))


class Radio(NamedTuple):
    """A radio and its one interface."""

    name: str
    interface: str

    def move_to(self, host: Host) -> None:
        """Hand the radio to a device."""
        run_tool("iw", "phy", self.name, "set", "netns", str(host.pid))


def new_radio(mac: str | None = None, group: str = "own") -> Radio:
    """Make a radio in this namespace."""
    number = next(_numbers)
    name = f"{RUN_PREFIX}{group}{number:03}"
    request = _Request()
    request["cmd"], request["version"] = _NEW_RADIO, 1
    request["attrs"] = [("HWSIM_ATTR_RADIO_NAME", name)]
    request["attrs"] += [("HWSIM_ATTR_PERM_ADDR", mac)] if mac else []
    with closing(GenericNetlinkSocket()) as netlink:
        netlink.bind("MAC80211_HWSIM", _Request)
        # Success is acknowledged with the radio's number, which pyroute2 would take for an error.
        netlink.put(request, netlink.prid, NLM_F_REQUEST)
    (interface,) = Path("/sys/class/ieee80211", name, "device/net").iterdir()
    return Radio(name, interface.name)


def start_monitor(interface: str, channel: int, host: Host | None = None) -> None:
    """Make a radio listen to a whole channel, and able to inject frames on it."""
    run = host.run if host else run_tool
    run("iw", "dev", interface, "set", "type", "monitor")
    # Linux 6.1 also stays on the channel that the interface came up on, so it comes up twice.
    for _ in range(2):
        run("ip", "-batch", "-", script=f"link set {interface} down\nlink set {interface} up")
        run("iw", "dev", interface, "set", "channel", str(channel))
