"""What every driver builds, and the cabling that they share."""

from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any

from testbed.planning.plan import Device, Plan
from testbed.world.linux import run_tool
from testbed.world.networks.host import Host
from testbed.world.networks.mininet_base import BareInterface, Link, Mininet, Switch


@dataclass
class Layout:
    """Interface names, by the name of the device or bridge in the plan.

    Bridges and their ports are all in the run's first namespace, where the sensor is.
    """

    hosts: dict[str, Host] = field(default_factory=dict)
    bridges: dict[str, str] = field(default_factory=dict)
    trunks: list[str] = field(default_factory=list)
    cables: dict[str, str] = field(default_factory=dict)
    """The bridge's end of each cabled device's link."""
    radios: dict[str, str] = field(default_factory=dict)
    """Each access point's wireless interface."""
    routers: dict[str, Host] = field(default_factory=dict)
    ports: dict[str, str] = field(default_factory=dict)
    """The bridge that each port belongs to."""


class Cabling:
    """Adds a plan's nodes and cables to a Mininet network, and joins them with Linux bridges."""

    def __init__(self, plan: Plan, net: Any = None) -> None:
        self.plan = plan
        self.net = net or Mininet(controller=None, build=False)
        self.layout = Layout()
        self.nodes: dict[str, Any] = {}
        # Interface names have 15 characters, so nodes are numbered.
        self.ids = {device.name: f"h{n}" for n, device in enumerate(plan.devices)}
        self.ids |= {bridge.name: f"s{n}" for n, bridge in enumerate(plan.bridges)}
        self.ids |= {router.name: f"r{n}" for n, router in enumerate(plan.routers)}

    def add_remaining_nodes(self, but: Container[str] = ()) -> None:
        """Add a plain node for each device and bridge that the driver has not added itself."""
        for name, node_id in self.ids.items():
            if name in self.nodes or name in but:
                continue
            if not node_id.startswith("s"):
                self.nodes[name] = self.net.addHost(node_id)
            else:
                self.nodes[name] = self.net.addSwitch(node_id, cls=Switch)

    def add_cable(self, device: Device) -> None:
        """Join a device to its bridge with a veth pair."""
        own_end, self.layout.cables[device.name] = self._veth(device.name, device.uplink)
        self.add_host(device, own_end)

    def add_host(self, device: Device, interface: str) -> None:
        """Record a device's interface. One with no cable needs no node, but only a namespace."""
        node = self.nodes.get(device.name)
        self.layout.hosts[device.name] = Host(node and node.pid, interface)

    def finish(self) -> Layout:
        """Cable the access points and routers to their switches, and start the bridges."""
        layout = self.layout
        plan = self.plan
        for name, bridge in plan.access_points.items():
            near, far = self._veth(name, plan.segments[bridge.zone].switch)
            layout.ports[near] = name
            layout.trunks += [near, far]
        for router in plan.routers:
            switches = (plan.segments[port.zone].switch for port in router.ports)
            legs = [self._veth(router.name, switch)[0] for switch in switches]
            layout.routers[router.name] = Host(self.nodes[router.name].pid, *legs)
        layout.bridges = {bridge.name: self.ids[bridge.name] for bridge in self.plan.bridges}
        layout.ports |= {radio: name for name, radio in layout.radios.items()}
        script = [f"link add {b} up type bridge mcast_snooping 0" for b in layout.bridges.values()]
        script += [
            f"link set {port} master {self.ids[name]} up" for port, name in layout.ports.items()
        ]
        # Stations are isolated, so their frames for each other turn round on the tapped bridge.
        script += [
            f"link set {radio} type bridge_slave hairpin on"
            for name, radio in layout.radios.items()
            if not plan.access_points[name].is_mesh
        ]
        run_tool("ip", "-batch", "-", script="\n".join(script))
        # A host with no link holds the spare addresses, so that even they are the run's own.
        shelved = "\n".join(f"address add {ip}/32 dev lo" for ip in self.plan.spare_ips)
        Host(None, "lo").run("ip", "-batch", "-", script=shelved)
        return layout

    def _veth(self, name: str, bridge: str) -> tuple[str, str]:
        near, far = self.nodes[name], self.nodes[bridge]
        link = Mininet.addLink(self.net, near, far, cls=Link, intf=BareInterface)
        self.layout.ports[link.intf2.name] = bridge
        return link.intf1.name, link.intf2.name
