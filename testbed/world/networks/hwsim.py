"""Mininet with virtual radios, hostapd and wpa_supplicant: real 802.11 from packages alone."""

from testbed.planning.plan import Plan
from testbed.world.networks import wpa
from testbed.world.networks.layout import Cabling, Layout
from testbed.world.networks.mesh import add_meshes
from testbed.world.networks.radios import new_radio


def build(plan: Plan) -> Layout:
    """Give each access point and station a radio, and start their daemons."""
    cabling = Cabling(plan)
    cabling.add_remaining_nodes(but={device.name for device in plan.devices if device.wireless})
    add_meshes(cabling)
    for bridge in wpa.access_points(plan):
        interface = cabling.layout.radios[bridge.name] = new_radio(bridge.mac).interface
        wpa.start_access_point(plan.wifi, bridge, interface)
    # All are made before any leaves, or their interfaces would share a name.
    for device, radio in [(each, new_radio(each.mac)) for each in wpa.stations(plan)]:
        cabling.add_host(device, radio.interface)
        radio.move_to(cabling.layout.hosts[device.name])
    for device in plan.devices:
        if not device.wireless:
            cabling.add_cable(device)
    layout = cabling.finish()
    for device in wpa.stations(plan):
        wpa.start_station(plan, device, layout.hosts[device.name])
    return layout
