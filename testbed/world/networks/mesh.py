"""802.11s meshes, which the kernel runs by itself. They are open, so every hop can be labelled."""

from testbed.planning.plan import Bridge, Plan
from testbed.world.linux import run_tool
from testbed.world.medium.process import OVERHEARD
from testbed.world.networks.host import Host
from testbed.world.networks.layout import Cabling
from testbed.world.networks.radios import Radio, new_radio

PEERING_S = 4
"""Long enough for neighbours to hear each other's beacons, and for the gateway's first word."""
_PEER_MARGIN_DB = 7
# Meters stand still, so a path is kept for a minute, and not for the usual five seconds.
_SETTINGS = ("mesh_hwmp_active_path_timeout=60000", "mesh_max_peer_links=16", "mesh_ttl=16")
_GATEWAY = ("mesh_gate_announcements=1", "mesh_hwmp_rootmode=4", "mesh_hwmp_rann_interval=30000")


def add_meshes(cabling: Cabling) -> None:
    """Give each gateway and mesh point a radio. Their nodes must be there already."""
    plan, layout = cabling.plan, cabling.layout
    gateways = [bridge for bridge in plan.access_points.values() if bridge.is_mesh]
    for bridge in gateways:
        layout.radios[bridge.name] = _point(bridge.mac, f"mesh{cabling.ids[bridge.name]}")[1]
    for device in filter(plan.in_mesh, plan.devices):
        radio, interface = _point(device.mac, f"mesh{cabling.ids[device.name]}")
        cabling.add_host(device, interface)
        radio.move_to(layout.hosts[device.name])
    if gateways:
        script = f"link add {OVERHEARD} up type veth peer name mesh-tap\nlink set mesh-tap up"
        run_tool("ip", "-batch", "-", script=script)


def _point(mac: str, name: str) -> tuple[Radio, str]:
    radio = new_radio(mac)
    run_tool("ip", "link", "set", radio.interface, "name", name)
    run_tool("iw", "dev", name, "set", "type", "mp")
    return radio, name


def join(plan: Plan, gateway: Bridge, host: Host, *, as_gateway: bool = False) -> None:
    """Have an interface that is up join a gateway's mesh."""
    weakest_dbm = max(round(plan.air.noise_th + _PEER_MARGIN_DB), -100)
    host.run(
        "iw", "dev", host.interface, "mesh", "join", f"{plan.wifi.ssid}-{gateway.mac[-5:]}",
        "freq", str(gateway.frequency_mhz), "NOHT", "mcast-rate", "6",
        f"mesh_rssi_threshold={weakest_dbm}", *_SETTINGS, *(_GATEWAY if as_gateway else ()),
    )  # fmt: skip
