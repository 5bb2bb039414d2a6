"""The hosts that a list of attacks names: by IP address, by network or by MAC address."""

import re
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network

_NOBODY = {"-", "?", "*", "n/a", "na", "none", "null", "unknown", "any", "all", "and", "&"}
_MAC = re.compile(r"([0-9a-f]{2}[:-]){5}[0-9a-f]{2}|([0-9a-f]{4}\.){2}[0-9a-f]{4}")


@dataclass(frozen=True)
class Hosts:
    """One IP address is a network of one."""

    networks: tuple[IPv4Network | IPv6Network, ...] = ()
    macs: tuple[int, ...] = ()

    @classmethod
    def of(cls, cell: str) -> "Hosts":
        """Read a cell. The ValueError holds the word that is no address."""
        networks, macs = [], []
        for word in re.findall(r"[^\s,;|()\[\]'\"]+", cell.lower()):
            if _MAC.fullmatch(word):
                macs.append(_mac_number(word))
            elif word not in _NOBODY:
                try:
                    networks.append(ip_network(word))
                except ValueError:
                    raise ValueError(word) from None
        return cls(tuple(networks), tuple(macs))

    def __bool__(self) -> bool:
        return bool(self.networks or self.macs)

    def __contains__(self, address: str) -> bool:
        if _MAC.fullmatch(address.lower()):
            return _mac_number(address) in self.macs
        with suppress(ValueError):
            found = ip_address(address)
            return any(found in network for network in self.networks)
        return False

    def __str__(self) -> str:
        networks = (each if each.num_addresses > 1 else each[0] for each in self.networks)
        return " ".join([*map(str, networks), *(mac.to_bytes(6).hex(":") for mac in self.macs)])


def _mac_number(mac: str) -> int:
    return int(re.sub(r"[:.-]", "", mac), 16)
