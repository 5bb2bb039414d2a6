"""Routers and firewalls: Linux's forwarding, nftables, and a relay for DHCP."""

from testbed.planning.plan import PREFIX_LENGTH, Plan
from testbed.planning.zones import Router
from testbed.world.networks.host import Host


def routes(gateways: dict[str, str]) -> list[str]:
    """Lines for `ip`. There is one for each other zone, and never a default route."""
    return [f"route add {subnet} via {gateway}" for subnet, gateway in gateways.items()]


def start_router(plan: Plan, router: Router, host: Host) -> None:
    """Configure a router, whose interfaces are in the order of its ports."""
    script = []
    for port, interface in zip(router.ports, host.interfaces, strict=True):
        script.append(f"link set {interface} address {port.mac} up")
        script.append(f"address add {port.ip}/{PREFIX_LENGTH} dev {interface}")
    host.run("ip", "-batch", "-", script="\n".join(script + routes(router.gateways)))
    if router.is_firewall:
        host.run("nft", "-f", "-", script=ruleset(plan))
    # Linux would otherwise ask in one zone under its address in another, as no other router does.
    host.sysctl({"ipv4/ip_forward": 1, "ipv4/conf/all/arp_announce": 2})
    server = plan.by_name["server"]
    relays = [
        f"--dhcp-relay={port.ip},{server.ip}"
        for port in router.ports
        if plan.segments[port.zone].gateways.get(plan.segments[server.zone].subnet) == port.ip
    ]
    if relays:
        host.start("dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--port=0", *relays)


def ruleset(plan: Plan) -> str:
    """What every firewall passes. Leases, names and the time always reach the server."""
    server = plan.by_name["server"].ip
    matches = [
        "ct state established,related",
        f"ip daddr {server} udp dport {{ 53, 67, 123 }}",
        f"ip saddr {server} udp sport 67",
    ]
    for rule in plan.rules:
        sources, targets = ", ".join(rule.sources), ", ".join(rule.targets)
        for service in rule.services or [""]:
            what = (
                "icmp type echo-request" if service == "ping" else service.replace("/", " dport ")
            )
            matches.append(f"ip saddr {{ {sources} }} ip daddr {{ {targets} }} {what}")
    lines = ["type filter hook forward priority 0; policy drop", *(f"{m} accept" for m in matches)]
    return "table ip grid {\nchain forward {\n" + "\n".join(lines) + "\n}\n}\n"
