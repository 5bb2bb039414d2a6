"""What follows from a profile: who is who, and how much novelty is normal for each."""

import math
from collections import Counter, defaultdict
from functools import lru_cache
from ipaddress import ip_address
from typing import Final

from capture.services import TCP_SERVICES, UDP_SERVICES
from fusion_model.detection.site.facts import MALFORMED
from fusion_model.models.profile import Fact, Profile

NOBODY: Final = ("", "0.0.0.0", "::", "255.255.255.255", "00:00:00:00:00:00", "ff:ff:ff:ff:ff:ff")
_HOUSEKEEPING: Final = ("udp/53", "udp/67", "udp/68", "udp/123", "udp/546", "udp/547")
"""Names, leases and the time, which any host asks for now and then."""
_NAMES: Final = {
    **{f"tcp/{port}": name for port, name in TCP_SERVICES.items()},
    **{f"udp/{port}": name.removesuffix("_u") for port, name in UDP_SERVICES.items()},
    "eco_i": "ping",
    "udp/53": "dns",
    "tcp/443": "https",
}
_GRID: Final = ("modbus", "mqtt", "mqtt_tls", "iec104", "c37118", "dnp3", "iso_tsap", "mms")
_SETTLING_S, _ROUTINE_S, _MATURE_S = 60, 750, 3600


def service_name(service: str) -> str:
    """A conversation's service in words."""
    name = _NAMES.get(service)
    return service if name is None else f"{name} ({service})" if "/" in service else name


def is_grid_port(service: str) -> bool:
    """Whether a port is that of a protocol which reads or controls devices."""
    return _NAMES.get(service) in _GRID


@lru_cache(1 << 12)
def is_group(address: str) -> bool:
    """Whether an IP or MAC address stands for many hosts. A subnet's broadcast is not known."""
    try:
        return ip_address(address).is_multicast or address == "255.255.255.255"
    except ValueError:
        return bool(address) and address[1] in "13579bdf"


class Roles:
    """An index of a profile."""

    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.macs: dict[str, set[str]] = defaultdict(set)
        self.ips: dict[str, set[str]] = defaultdict(set)
        for fact, _ in profile.of("address"):
            if fact.who not in NOBODY:
                self.macs[fact.who].add(fact.what)
                self.ips[fact.what].add(fact.who)
        self._gateways = {
            mac for mac, ips in self.ips.items() if sum(":" not in ip for ip in ips) > 1
        }
        self.clients: dict[tuple[str, str], set[str]] = defaultdict(set)
        self.uses: dict[str, set[str]] = defaultdict(set)
        for fact, _ in profile.of("conversation"):
            self.clients[fact.whom, fact.service].add(fact.who)
            self.uses[fact.who].add(fact.service)
        talks = profile.of("messages")
        self.hosts = {*self.macs, *self.uses, *(fact.who for fact, _ in talks)}
        self.parties = {end for fact, _ in talks for end in (fact.who, fact.whom)}
        """Those that speak a grid protocol."""
        self.regular = {
            (fact.who, fact.whom): habit
            for fact, habit in talks
            if habit.is_regular(profile.seconds)
        }
        asking = [fact for fact, _ in profile.of("function") if fact.detail != "request"]
        self.masters = {(fact.who, fact.whom) for fact in asking} & set(self.regular)
        """Each host that regularly reads or commands a device, with that device."""
        self.operators = {fact.who for fact in asking if fact.detail == "write"}
        self.commanded = {(fact.who, fact.whom) for fact in asking if fact.detail != "read"}
        self.field_devices = {who for who, _ in self.regular} - {fact.who for fact in asking}
        self.publishers: dict[tuple[str, str], set[str]] = defaultdict(set)
        for fact, _ in profile.of("point"):
            if fact.detail == "report":
                self.publishers[fact.whom, fact.what].add(fact.who)
        self.junk = sum(fact.what == MALFORMED for fact, _ in profile.of("function"))
        """How many conversations had malformed messages even in normal traffic."""
        self._mastering = {who for who, _ in self.masters}
        self._peers = Counter(who for who, _ in self.regular)
        self._serving = {server for server, service in self.clients if service != "arp"}
        self.novelty = self._count_novelty()
        self.maturity = min(
            math.log(max(profile.seconds / _SETTLING_S, 1), _MATURE_S / _SETTLING_S), 1
        )
        """How far absence from the profile means never: 0 after a minute, and 1 after an hour."""

    def is_gateway(self, mac: str) -> bool:
        """Whether a MAC address says nothing of which host sent a packet."""
        return mac in NOBODY or mac in self._gateways

    def is_common(self, server: str, service: str) -> bool:
        """Whether this is a service that any host may turn to."""
        shared = len(self.clients.get((server, service), ())) > 1 and server not in self.parties
        return service in _HOUSEKEEPING or (shared and not is_grid_port(service))

    def certainty(self, host: str) -> float:
        """How well the profile shows all that a host does. People's machines take longer."""
        is_used_by_people = host in self.hosts and host not in self.field_devices
        return min(self.profile.seconds / _ROUTINE_S, 1) if is_used_by_people else 1

    def role(self, host: str) -> str:
        """What a host is, in a word or two."""
        if host in self._mastering:
            return "master"
        if host in self.field_devices:
            return "hub" if self._peers[host] > 2 else "field device"
        return "server" if host in self._serving else "client"

    def _count_novelty(self) -> Counter[tuple[str, str]]:
        """By kind and host, the facts that first came when the learning had settled.

        A host that was still doing new things then will go on doing so.
        """
        late_s = max(_SETTLING_S, self.profile.seconds / 10)
        counts: Counter[tuple[str, str]] = Counter()
        first_seen: dict[str, int] = {}
        for fact, habit in self.profile.habits.items():
            first_seen[fact.who] = min(habit.first, first_seen.get(fact.who, habit.first))
            if habit.first > late_s and self._could_surprise(fact):
                counts[fact.kind, fact.who] += 1
        newcomers = {host for host, first in first_seen.items() if first > late_s}
        counts["host", ""] = sum(counts["conversation", host] > 0 for host in newcomers)
        counts["host", "grid"] = len(newcomers & self.parties)
        return counts

    def _could_surprise(self, fact: Fact) -> bool:
        if fact.kind != "conversation":
            return True
        is_chatter = fact.service == "arp" or is_group(fact.whom) or fact.whom.endswith(".255")
        return not is_chatter and not self.is_common(fact.whom, fact.service)
