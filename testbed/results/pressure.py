"""When each attack's own packets were enough to keep a device's readings from getting through.

An attack does that by using up something that the readings need (the air, a link, a processor,
connections, the control centre's filing), by withholding their frames, or by meddling in their
connection.
"""

import socket
from collections import defaultdict
from itertools import product

from capture.provenance.origins import SECOND_NS, Tag, without_radiotap
from testbed.planning.plan import Device, Plan
from testbed.planning.zones import PORTS
from testbed.world.capacities import FILING_S, MAX_CONNECTIONS
from testbed.world.medium.rates import ACKNOWLEDGING_S, DIFS_S, MBIT_S, SLOT_S, air_time_s

_IPV4, _ARP, _TCP = b"\x08\x00", b"\x08\x06", b"\x06"
_FIN, _SYN, _RST, _ACK = 0x01, 0x02, 0x04, 0x10
_EVERYONE = b"\xff" * 6
_SERVING = {name: port.to_bytes(2) for name, port in PORTS.items() if name != "mqtt"}
_MQTT_CONNECT, _CLIENT_ID_AT = b"\x10", 14

_FULL = 0.8
"""The share of a capacity from which queues grow, since neither load nor service is even."""
_SLIGHT = 0.05
_HALF_OPEN_NS = 4 * SECOND_NS  # until the look-up of a forged sender has failed
_IDLE_NS = 45 * SECOND_NS  # until keep-alives have found a peer gone
_LONGEST_RELAY_S = 0.25
_USABLE_AIR = 0.75
"""What is left of a busy channel by beacons, and by the longer waits before retries."""
_WAIT_S = DIFS_S + 7.5 * SLOT_S

_Shares = defaultdict[int, float]


def _causes(shares: dict[int, float]) -> list[int]:
    """The attacks that fill a capacity alone, and those that only fill it together."""
    alone = [attack for attack, share in shares.items() if share >= _FULL]
    partly = {attack: share for attack, share in shares.items() if _SLIGHT <= share < _FULL}
    return alone + (list(partly) if sum(partly.values()) >= _FULL else [])


class Pressure:
    """Must be shown the sensor's Ethernet frames with their tags, in order."""

    def __init__(self, plan: Plan) -> None:
        self.held: defaultdict[tuple[int, str], set[int]] = defaultdict(set)
        """For an attack and a device, the epoch seconds in which the attack held the device up."""
        self._plan = plan
        self._by_ip = {socket.inet_aton(device.ip): device for device in plan.devices}
        self._by_mac = {
            bytes.fromhex(mac.replace(":", "")): device
            for device in plan.devices
            for mac in (device.mac, device.spare_mac)
        }
        self._second = 0
        self._shares: defaultdict[tuple[str, str], _Shares] = defaultdict(
            lambda: defaultdict(float)
        )
        self._air: defaultdict[tuple[int, int], _Shares] = defaultdict(lambda: defaultdict(float))
        self._withheld: set[tuple[int, str, int]] = set()
        self._connections: dict[tuple[str, bytes], tuple[int, int]] = {}
        self._dialled: set[str] = set()
        self._lies: dict[bytes, int] = {}
        self._diverted: dict[bytes, tuple[int, int, str]] = {}

    def see(self, time_ns: int, frame: bytes, tag: Tag | None) -> None:
        """Take account of one frame."""
        if time_ns // SECOND_NS != self._second:
            self._settle()
            self._second = time_ns // SECOND_NS
        if tag:
            self._load(frame, tag)
        elif not (self._lies or self._connections):
            return
        if frame[12:14] == _ARP and tag and tag.role == "attack":
            self._claim(frame, tag.attack)
        elif frame[12:14] == _IPV4 and frame[23:24] == _TCP:
            segment = frame[14 + 4 * (frame[14] & 15) :]
            if len(segment) >= 20:
                self._segment(time_ns, frame, segment, tag)

    def hear(self, time_ns: int, captured: bytes, tag: Tag) -> None:
        """Take account of one try on the air that is an attack's doing."""
        rate, frequency = MBIT_S.index(captured[9] / 2), int.from_bytes(captured[10:12], "little")
        turn_s = air_time_s(len(without_radiotap(captured)), rate) + ACKNOWLEDGING_S[rate] + _WAIT_S
        self._air[frequency, time_ns // SECOND_NS][tag.attack] += turn_s / _USABLE_AIR

    def finish(self) -> None:
        """Call after the last frame. A full channel holds up all who use it."""
        self._settle()
        users = defaultdict(list)
        for device in (each for each in self._plan.devices if each.wireless):
            users[self._plan.access_points[device.uplink].frequency_mhz].append(device.name)
        for (frequency, second), shares in self._air.items():
            for attack, name in product(_causes(shares), users[frequency]):
                self.held[attack, name].add(second)
        for attack, name, second in self._withheld:
            # A relay cannot be blamed for the time in which another attack holds it up.
            attackers = self._plan.attacks[attack].attackers
            others = (n for n in range(len(self._plan.attacks)) if n != attack)
            held = (self.held.get(each, set()) for each in product(others, attackers))
            if all(each.isdisjoint(range(second - 1, second + 2)) for each in held):
                self.held[attack, name].add(second)

    def _settle(self) -> None:
        """Close the current second."""
        now_ns = (self._second + 1) * SECOND_NS
        self._connections = {key: c for key, c in self._connections.items() if c[1] > now_ns}
        for (name, _), (attack, _) in self._connections.items():
            if name in self._dialled:  # a connection that is already open needs no room
                self._shares[name, "connections"][attack] += 1 / MAX_CONNECTIONS
        for key, (due_ns, attack, name) in list(self._diverted.items()):
            if due_ns < now_ns:
                del self._diverted[key]
                self._withheld.add((attack, name, self._second))
        for attack, size in self._shares.pop(("", "broadcast"), {}).items():
            for device in self._plan.devices:
                self._shares[device.name, "in"][attack] += size / (125 * device.link.rate_kbit_s)
        for (name, _), shares in self._shares.items():
            for attack in _causes(shares):
                self._hold(attack, name)
        self._shares.clear()
        self._dialled.clear()

    def _hold(self, attack: int, name: str) -> None:
        self.held[attack, name].add(self._second)

    def _load(self, frame: bytes, tag: Tag) -> None:
        if frame[:6] == _EVERYONE:
            self._shares["", "broadcast"][tag.attack] += len(frame)
        for mac, way in ((frame[:6], "in"), (frame[6:12], "out")):
            if device := self._by_mac.get(mac):
                size = len(frame) + device.link.overhead_bytes
                self._shares[device.name, way][tag.attack] += size / (125 * device.link.rate_kbit_s)
        # A frame under another's hardware address draws that host's traffic to the attacker's port.
        attackers = self._plan.attacks[tag.attack].attackers
        if device and tag.role == "attack" and device.name not in attackers:
            self._hold(tag.attack, device.name)

    def _claim(self, frame: bytes, attack: int) -> None:
        mac, ip = frame[22:28], frame[28:32]
        if self._by_mac.get(mac) is not self._by_ip.get(ip):
            self._lies[ip + mac + frame[:6]] = attack

    def _segment(self, time_ns: int, frame: bytes, segment: bytes, tag: Tag | None) -> None:
        source, target = self._by_ip.get(frame[26:30]), self._by_ip.get(frame[30:34])
        flags, payload = segment[13], segment[4 * (segment[12] >> 4) :]
        is_arriving = frame[:6] not in self._plan.router_legs  # a router may yet drop or copy it
        if tag and tag.role == "response":
            if is_arriving and source and _port_of(source) == segment[:2]:
                self._served(time_ns, source, frame[30:34] + segment[2:4], flags, payload, tag)
            return
        if tag and tag.role == "attack" and target and is_arriving:
            if _port_of(target) == segment[2:4]:
                self._served(time_ns, target, frame[26:30] + segment[:2], flags, payload, tag)
            elif target.kind == "broker":
                self._published(payload, tag.attack)
        if not (source and target and (device := self._reporter(source, target))):
            return
        packet = frame[18:20] + frame[26:34] + segment[:8]
        if tag:
            due_ns = self._diverted.pop(packet, (time_ns,))[0]
            if tag.role == "attack":
                self._hold(tag.attack, device.name)
            elif time_ns > due_ns:
                self._withheld.add((tag.attack, device.name, self._second))
            return
        if flags & (_SYN | _ACK) == _SYN:
            self._dialled.add(target.name)
        claim = socket.inet_aton(self._plan.next_hop(source, target)) + frame[:6]
        claim = claim if claim + frame[6:12] in self._lies else frame[30:34] + frame[:6]
        liar = self._lies.get(claim + frame[6:12], self._lies.get(claim + _EVERYONE))
        if liar is not None:
            patience_ns = round(min(_LONGEST_RELAY_S, device.period_s / 4) * SECOND_NS)
            self._diverted[packet] = (time_ns + patience_ns, liar, device.name)

    def _reporter(self, one: Device, other: Device) -> Device | None:
        """The field device whose readings travel between these two hosts."""
        for device, partner in ((one, other), (other, one)):
            if device.protocol and self._plan.partner(device) is partner:
                return device
        return None

    def _served(
        self, time_ns: int, device: Device, client: bytes, flags: int, payload: bytes, tag: Tag
    ) -> None:
        """A segment, either way, of an attack's connection to a device's own protocol."""
        key = (device.name, client)
        if flags & (_FIN | _RST):
            self._connections.pop(key, None)
        elif flags & _SYN:
            self._connections[key] = (tag.attack, time_ns + _HALF_OPEN_NS)
        elif key in self._connections:
            self._connections[key] = (tag.attack, time_ns + _IDLE_NS)
        if payload:  # one segment may hold many requests, but each answer has its own
            self._shares[device.name, tag.role][tag.attack] += device.response_ms / 1000

    def _published(self, payload: bytes, attack: int) -> None:
        self._shares["broker", "filing"][attack] += FILING_S * payload.count(b"meters/")
        if payload[:1] == _MQTT_CONNECT:  # the broker drops the client that had this id
            client = payload[_CLIENT_ID_AT:].decode("latin-1")
            if client in self._plan.by_name:
                self._hold(attack, "broker" if client == "control-centre" else client)


def _port_of(device: Device) -> bytes | None:
    """Where a device serves its readings. A meter has no such port."""
    return _SERVING.get(device.protocol or "")
