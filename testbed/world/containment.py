"""Check that the emulation has no way out, before it is built and again before it starts."""

import ipaddress
import os
import socket
import sys
from pathlib import Path
from typing import Any

from capture.errors import UserError
from testbed.world.networks.host import Host

# Kernels with these modules put one dormant, unconfigured tunnel in every new namespace.
_FALLBACK_TUNNELS = {
    "tunl0", "sit0", "gre0", "gretap0", "erspan0", "ip_vti0", "ip6_vti0", "ip6tnl0", "ip6gre0",
}  # fmt: skip


def survey(host: Host) -> dict[str, list[str]]:
    """A namespace's interfaces, apart from loopback, and its routes."""
    with host.entered():
        names = {name for _, name in socket.if_nameindex()}
    routes = []
    for row in host.table("route"):
        address, mask = (
            ipaddress.IPv4Address(int(row[n], 16).to_bytes(4, sys.byteorder)) for n in (1, 7)
        )
        routes.append(str(ipaddress.IPv4Network(f"{address}/{mask}")))
    return {"interfaces": sorted(names - _FALLBACK_TUNNELS - {"lo"}), "routes": routes}


def require_empty_world() -> None:
    """Refuse to go on anywhere but in fresh namespaces, or a guest, with nothing in them."""
    if os.getpid() != 1:
        raise UserError("the emulation refuses to start, because it can see other processes")
    found = survey(Host(os.getpid(), "lo"))
    radios = [radio.name for radio in Path("/sys/class/ieee80211").glob("*")]
    visible = [
        f"{noun} {', '.join(names)}"
        for noun, names in (found | {"radios": radios}).items()
        if names
    ]
    if visible:
        raise UserError(f"the emulation refuses to start, because it can see {'; '.join(visible)}")


def require_closed_network(hosts: dict[str, Host], subnet: str) -> dict[str, Any]:
    """Check that each host has only its own interfaces, and routes only into the run's `subnet`."""
    found = {name: survey(host) for name, host in hosts.items()}
    for name, host in hosts.items():
        routes = map(ipaddress.IPv4Network, found[name]["routes"])
        is_closed = all(route.subnet_of(ipaddress.IPv4Network(subnet)) for route in routes)
        if not is_closed or found[name]["interfaces"] != sorted(host.interfaces):
            raise UserError(f"the emulation refuses to start, because {name} has {found[name]}")
    return found | {"switch": survey(Host(os.getpid(), "lo"))}
