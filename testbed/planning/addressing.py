"""Draw a grid's subnets and addresses, and work out the routes between its zones."""

import ipaddress
from random import Random

from capture.errors import UserError
from testbed.grid import Grid
from testbed.planning.plan import PREFIX_LENGTH
from testbed.planning.zones import MAIN, Port, Router, Rule, Zone

_SPARES = 24


def new_mac(rng: Random) -> str:
    """A locally administered hardware address."""
    return "02:" + rng.randbytes(5).hex(":")


class Addresses:
    """`ips` has each device's. A grid with no zones is one subnet, and has no `zones` here."""

    def __init__(self, grid: Grid, rng: Random) -> None:
        nodes, self._grid = grid.nodes(), grid
        second, third = rng.randrange(16, 250), 4 * rng.randrange(64)
        names = list(dict.fromkeys([*map(grid.zone_of, grid.hosts()), *grid.vlans]))
        self._subnets = {
            name: ipaddress.ip_network(f"10.{second}.{(third + 4 * n) % 256}.0/{PREFIX_LENGTH}")
            for n, name in enumerate(names)
        }
        self.subnet = f"10.{second}.0.0/16" if grid.vlans else str(self._subnets[MAIN])
        wanted = len(nodes) + _SPARES + len(grid.routers)
        self._free = {
            name: [str(subnet[number]) for number in rng.sample(range(1, 1023), wanted)]
            for name, subnet in self._subnets.items()
        }
        self.ips = {name: self._free[grid.zone_of(name)].pop() for name in grid.hosts()}
        self.spare_ips = [self._free[names[n % len(names)]][n] for n in range(_SPARES)]
        self.zones: list[Zone] = []
        self.routers: list[Router] = []
        if grid.vlans:
            self._route(rng)
        self.rules = [
            Rule(sources=self._named(source), targets=self._named(target), services=services)
            for source, target, services in grid.rules
        ]
        if self.rules and not any(router.is_firewall for router in self.routers):
            raise UserError("the grid allows some traffic, but has no firewall to stop the rest")

    def _named(self, word: str) -> list[str]:
        """The addresses of a zone, a device or a kind of device."""
        if word in self._subnets:
            return [str(self._subnets[word])]
        nodes = self._grid.nodes()
        found = [ip for name, ip in self.ips.items() if word in (name, nodes[name].kind)]
        if not found:
            raise UserError(f"a rule names {word!r}, which is no zone, device or kind of device")
        return found

    def _route(self, rng: Random) -> None:
        import networkx as nx  # slow to import, and a flat network has no need of it

        graph, ports = nx.Graph(), {}
        graph.add_nodes_from(self._subnets)
        for name, (_, zones) in self._grid.routers.items():
            for zone in zones or self._subnets:
                if zone not in self._subnets:
                    raise UserError(f"{name} joins {zone!r}, which is no zone")
                ports[name, zone] = Port(zone=zone, ip=self._free[zone].pop(), mac=new_mac(rng))
                graph.add_edge(name, zone)
        if not nx.is_connected(graph):
            parts = (
                sorted(part & set(self._subnets))[0] for part in nx.connected_components(graph)
            )
            raise UserError(f"no router or firewall joins the zones {' and '.join(parts)}")
        towards = {zone: nx.shortest_path(graph, target=zone) for zone in self._subnets}

        def gateways(start: str) -> dict[str, str]:
            # A path is zones and routers by turns, and the next hop is a router's leg in a zone.
            paths = {
                zone: ways[start][start not in self._subnets :] for zone, ways in towards.items()
            }
            return {
                str(self._subnets[zone]): ports[path[1], path[0]].ip
                for zone, path in paths.items()
                if len(path) > 1
            }

        self.zones = [
            Zone(
                name=name,
                subnet=str(subnet),
                switch=switch_of(name),
                vlan=self._grid.vlans.get(name),
                gateways=gateways(name),
            )
            for name, subnet in self._subnets.items()
        ]
        self.routers = [
            Router(
                name=name,
                is_firewall=is_firewall,
                ports=[port for (router, _), port in ports.items() if router == name],
                gateways=gateways(name),
            )
            for name, (is_firewall, _) in self._grid.routers.items()
        ]


def switch_of(zone: str) -> str:
    """The name of a zone's bridge."""
    return "switch" if zone == MAIN else f"switch-{zone}"
