"""Mininet-WiFi, with every adaptation that running it from a plain checkout takes.

Its own clean-up kills processes by name and unloads the radio module, so it is never called: the
run's namespaces take everything with them.
"""

import importlib.util
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

import mininet.util

from testbed.planning.plan import Plan
from testbed.world.networks import wpa
from testbed.world.networks.layout import Cabling, Layout
from testbed.world.networks.mesh import add_meshes
from testbed.world.networks.mininet_base import tame
from testbed.world.networks.radios import RUN_PREFIX, new_radio

# Imported by upstream for plots, aircraft and wmediumd, none of which is used here.
_UNUSED = (
    "FlightRadar24", "PIL", "bitstring", "matplotlib", "matplotlib.animation", "matplotlib.cbook",
    "matplotlib.image", "matplotlib.patches", "matplotlib.pyplot", "mpl_toolkits",
    "mpl_toolkits.mplot3d", "pkg_resources", "pylab", "requests",
)  # fmt: skip


def build(plan: Plan) -> Layout:
    """Let Mininet-WiFi make the radios and stations and start their daemons."""
    _import_adapted(Path(os.environ["MININET_WIFI"], "mn_wifi"))
    net = import_module("mn_wifi.net").Mininet_wifi(
        accessPoint=import_module("mn_wifi.nodelib").LinuxBridge,
        controller=None,
        build=False,
        ssid=plan.wifi.ssid,
        encrypt="wpa2",
        passwd=plan.wifi.passphrase,
    )
    cabling = Cabling(plan, net)
    stations = wpa.stations(plan)
    for bridge in wpa.access_points(plan):
        name = bridge.name
        node = cabling.nodes[name] = net.addAccessPoint(
            cabling.ids[name],
            channel=bridge.channel,
            mac=bridge.mac,
            config=_joined(wpa.access_point_settings(plan.wifi)),
        )
        cabling.layout.radios[name] = node.params["wlan"][0]
    for device in stations:
        node = cabling.nodes[device.name] = net.addStation(cabling.ids[device.name], mac=device.mac)
        cabling.add_host(device, node.params["wlan"][0])
    cabling.add_remaining_nodes()
    net.configureNodes()
    add_meshes(cabling)
    for device in plan.devices:
        if not device.wireless:
            cabling.add_cable(device)
    layout = cabling.finish()
    for device in stations:
        node = cabling.nodes[device.name]
        node.wintfs[0].config = _joined(wpa.station_settings(plan, device))
        net.addLink(node, cabling.nodes[device.uplink])
    return layout


def _joined(settings: dict[str, object]) -> str:
    """Lines for a daemon's configuration, in the form of upstream's `config` parameter."""
    return ",".join(f"{key}={value}" for key, value in settings.items())


def _import_adapted(package: Path) -> None:
    sys.modules.update({name: MagicMock() for name in _UNUSED})
    sys.modules["six"] = MagicMock(string_types=(str,))
    # Added to Mininet after its last release.
    mininet.util.fmtBps = getattr(mininet.util, "fmtBps", str)
    # By location, so that nothing else beside a system-wide installation comes onto the path.
    spec = importlib.util.spec_from_file_location("mn_wifi", package / "__init__.py")
    assert spec and spec.loader
    sys.modules["mn_wifi"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["mn_wifi"])
    tame(import_module("mn_wifi.node").Node_wifi)
    tame(import_module("mn_wifi.nodelib").LinuxBridge)  # it would insist on brctl, and not use it

    def create_radio(_module: Any, _number: int) -> None:
        new_radio(group="mn")

    # Upstream would load the module, make radios with a C tool, find them through debugfs (which
    # only the machine's real root can read), and log to a fixed path in /tmp.
    module = import_module("mn_wifi.module").Mac80211Hwsim
    module.externally_managed = True
    module.create_hwsim = create_radio
    module.get_hwsim_list = lambda _: f"ls /sys/class/ieee80211 | grep ^{RUN_PREFIX}mn"
    module.logging_to_file = lambda _module, _path: None
