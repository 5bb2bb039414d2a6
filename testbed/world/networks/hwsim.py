"""Mininet with virtual radios, hostapd and wpa_supplicant: real 802.11 from packages alone."""

from testbed.planning.plan import Plan
from testbed.world.networks import wpa
from testbed.world.networks.layout import Cabling, Layout
from testbed.world.networks.radios import new_radio


def build(plan: Plan) -> Layout:
    """Give each access point and station a radio, and start their daemons."""
    cabling = Cabling(plan)
    cabling.add_remaining_nodes()
    for name, bridge in plan.access_points.items():
        cabling.layout.radios[name] = new_radio(bridge.mac).interface
    # All are made before any leaves, or their interfaces would share a name.
    radios = {device.name: new_radio(device.mac) for device in plan.devices if device.wireless}
    for device in plan.devices:
        if radio := radios.get(device.name):
            cabling.add_host(device, radio.interface)
            radio.move_to(cabling.layout.hosts[device.name])
        else:
            cabling.add_cable(device)
    for name, interface in cabling.layout.radios.items():
        wpa.start_access_point(plan.wifi, plan.access_points[name], interface)
    layout = cabling.finish()
    for device in plan.devices:
        if device.wireless:
            wpa.start_station(plan, device, layout.hosts[device.name])
    return layout
