"""A segmented network as plain data: zones, the routers between them, and what firewalls allow."""

import re

from pydantic import BaseModel

MAIN = "main"
"""The zone of every device that a grid has put in no other."""
PORTS = {"mqtt": 1883, "modbus": 502, "iec104": 2404, "dnp3": 20000, "c37118": 4712}
_NAMED = {name: f"tcp/{port}" for name, port in PORTS.items()} | {
    "http": "tcp/80", "https": "tcp/443", "ssh": "tcp/22", "ping": "ping",
}  # fmt: skip


def service(word: str) -> str:
    """A service as `tcp/502`, `udp/161` or `ping`, from that or from its name."""
    found = re.fullmatch(r"(tcp|udp)/(\d{1,5})", word := str(word).lower())
    if word not in _NAMED and not (found and 0 < int(found[2]) < 65536):
        raise ValueError(
            f"{word!r} is no service; write tcp/PORT, udp/PORT, or {', '.join(_NAMED)}"
        )
    return _NAMED.get(word, word)


class Zone(BaseModel):
    """A subnet, on a switch or VLAN of its own."""

    name: str
    subnet: str
    switch: str
    vlan: int | None = None
    gateways: dict[str, str] = {}
    """For each other zone's subnet, the address in this one that leads to it."""


class Port(BaseModel):
    """A router's leg in one zone."""

    zone: str
    ip: str
    mac: str


class Router(BaseModel):
    """A firewall passes only what the rules allow, and the answers to that."""

    name: str
    is_firewall: bool
    ports: list[Port]
    gateways: dict[str, str]
    """For each subnet that it has no leg in, the next router's address."""


class Rule(BaseModel):
    """Who may open connections to whom. No services means any."""

    sources: list[str]
    targets: list[str]
    services: list[str]
