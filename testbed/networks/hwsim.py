"""Mininet with virtual radios, hostapd and wpa_supplicant: real 802.11 from packages alone."""

from testbed.networks import wpa
from testbed.networks.layout import Layout, Wiring
from testbed.networks.radios import new_radio
from testbed.plan import Plan


def build(plan: Plan) -> Layout:
    """Give each access point and station a radio, and start their daemons."""
    wiring = Wiring(plan)
    wiring.add_remaining_nodes()
    for name, bridge in plan.access_points.items():
        wiring.layout.radios[name] = new_radio(bridge.mac).interface
    # All are made before any leaves, or their interfaces would share a name.
    radios = {device.name: new_radio(device.mac) for device in plan.devices if device.wireless}
    for device in plan.devices:
        if radio := radios.get(device.name):
            wiring.add_host(device, radio.interface)
            radio.move_to(wiring.layout.hosts[device.name])
        else:
            wiring.add_cable(device)
    for name, interface in wiring.layout.radios.items():
        wpa.start_access_point(plan.wifi, plan.access_points[name], interface)
    layout = wiring.finish()
    for device in plan.devices:
        if device.wireless:
            wpa.start_station(plan, device, layout.hosts[device.name])
    return layout
