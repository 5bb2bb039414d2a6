"""Follow marked frames to what they cause: the kernel's packets for them, and victims' answers."""

import re
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from capture.provenance.authors import Authors
from capture.provenance.origins import SECOND_NS, Origins, Tag, frame_key

_IPV4, _ARP = b"\x08\x00", b"\x08\x06"
_ICMP, _TCP, _UDP = 1, 6, 17
_ICMP_ECHOES = (0, 8)
_SYN, _RST, _ACK = 0x02, 0x04, 0x10
_MQTT_PORT = (1883).to_bytes(2, "big")
_MESSAGE_BODY = re.compile(rb'\{\s*"[^{}]*\}')
_LONGEST_BODY = 4096
_HOST_BITS = 10

_ANSWER_NS = 2 * SECOND_NS
# The kernel confirms a neighbour five seconds after using it, with up to three probes.
_NEIGHBOUR_NS = 10 * SECOND_NS
_DATAGRAM_NS = 30 * SECOND_NS
_MEMORY_NS = 150 * SECOND_NS  # longer than TCP waits between two retries

Connection = tuple[int, bytes, bytes, bytes, bytes]
"""Protocol, then the sender's address and port, then the receiver's."""


class Contact(NamedTuple):
    """An attack's socket was aimed at a host, which its kernel may now have to look up."""

    time_ns: int
    attack: int
    source: bytes
    target: bytes


class _Note(NamedTuple):
    time_ns: int
    tag: Tag


def _connection(packet: bytes) -> tuple[Connection, bytes]:
    """An IPv4 packet's connection and its transport header onwards. Pings go by identifier."""
    protocol, rest = packet[9], packet[4 * (packet[0] & 15) :]
    ports = (rest[4:6], rest[4:6]) if protocol == _ICMP else (rest[:2], rest[2:4])
    return (protocol, packet[12:16], ports[0], packet[16:20], ports[1]), rest


def _same_subnet(one: bytes, other: bytes) -> bool:
    return (int.from_bytes(one) ^ int.from_bytes(other)) >> _HOST_BITS == 0


def _reverse(connection: Connection) -> Connection:
    protocol, source, source_port, target, target_port = connection
    return protocol, target, target_port, source, source_port


def _answer(tag: Tag) -> Tag:
    """The part played by a packet that answers one with this tag."""
    return Tag(tag.attack, "response" if tag.role == "attack" else "attack")


class EthernetTracer:
    """Tags the sensor's frames, which it must be given in order."""

    def __init__(
        self,
        origins: Origins,
        contacts: Iterable[Contact],
        authors: Authors,
        routers: dict[bytes, bytes],
    ) -> None:
        """`routers` has the IP address of each router's leg, by its hardware address."""
        self._routers = routers
        self._routed: dict[bytes, tuple[int, Tag | None]] = {}
        self._origins = origins
        self._authors = authors
        self._contacts = deque(sorted(contacts))
        self._forget_at_ns = 0
        self._opened: dict[Connection, _Note] = {}  # by an attack; held for both directions
        self._intruded: dict[Connection, _Note] = {}  # owes an answer to a forged segment
        self._acknowledged: dict[Connection, tuple[int, bytes]] = {}
        self._attack_pairs: dict[tuple[bytes, bytes], _Note] = {}
        self._normal_pairs: dict[tuple[bytes, bytes], tuple[int]] = {}
        self._questions: dict[tuple[bytes, bytes], _Note] = {}
        self._published: dict[bytes, _Note] = {}
        # The two halves of a message that was cut, by the sequence number of the cut.
        self._tails: dict[tuple[Connection, int], tuple[int, bytes]] = {}
        self._heads: dict[tuple[Connection, int], tuple[int, bytes]] = {}

    def tag(self, time_ns: int, frame: bytes) -> Tag | None:
        """The frame's part in an attack, or None if it is normal."""
        if time_ns > self._forget_at_ns:
            self._forget(time_ns)
        while self._contacts and self._contacts[0].time_ns <= time_ns:
            contact = self._contacts.popleft()
            note = _Note(contact.time_ns, Tag(contact.attack, "attack"))
            self._attack_pairs[contact.source, contact.target] = note
        tag = self._origins.claim(time_ns, frame_key(frame))
        with suppress(IndexError):  # a frame cut short has no consequences to follow
            if frame[12:14] == _ARP:
                if tag and tag.role == "attack":
                    claim = (frame[28:32], frame[22:28], frame[:6])
                    self._authors.bindings.hand_over(claim, time_ns, tag.attack)
                return self._arp(time_ns, frame[14:], tag)
            if frame[12:14] == _IPV4:
                if self._routers:
                    return self._among_routers(time_ns, frame, tag)
                return self._ipv4(time_ns, frame[14:], tag)
        return tag

    def peek(self, time_ns: int, frame: bytes) -> Tag | None:
        """The part of an unmarked frame that never arrived, and so caused nothing."""
        with suppress(IndexError):
            if frame[12:14] == _ARP:
                return self._arp_cause(time_ns, frame[14:])
            if frame[12:14] == _IPV4:
                connection, rest = _connection(frame[14:])
                if connection[0] == _ICMP and rest[0] not in _ICMP_ECHOES:
                    quoted = self._opened.get(_connection(rest[8:])[0])
                    return _answer(quoted.tag) if quoted else None
                note = self._opened.get(connection)
                return note.tag if note else None
        return None

    def _among_routers(self, now: int, frame: bytes, marked: Tag | None) -> Tag | None:
        """A router's copy of a packet has the same part, and causes nothing anew but look-ups."""
        packet = frame[18:22] + frame[23:24] + frame_key(frame)[26:]  # without its hops left
        source, target = frame[26:30], frame[30:34]
        if not marked and frame[6:12] in self._routers and packet in self._routed:
            tag = self._routed[packet][1]
            self._note_pair(now, self._routers[frame[6:12]], target, tag)
        else:
            tag = self._ipv4(now, frame[14:], marked)
        if frame[:6] in self._routers:
            self._routed[packet] = (now, tag)
            self._note_pair(now, source, self._routers[frame[:6]], tag)
            for leg in self._routers.values():  # a look-up comes before the copy that needs it
                if _same_subnet(leg, target):
                    self._note_pair(now, leg, target, tag)
        return tag

    def _arp_cause(self, now: int, message: bytes) -> Tag | None:
        sender, target = message[14:18], message[24:28]
        if message[7] == 2:
            question = self._questions.get((target, sender))
            is_fresh = question and now - question.time_ns < _ANSWER_NS
            return _answer(question.tag) if question and is_fresh else None
        # A look-up is the attack's doing only if these two hosts have no other business.
        cause = self._attack_pairs.get((sender, target))
        last_normal_ns = self._normal_pairs.get((sender, target), (-_MEMORY_NS,))[0]
        if cause and now - cause.time_ns < _NEIGHBOUR_NS < now - last_normal_ns:
            return cause.tag
        return None

    def _arp(self, now: int, message: bytes, tag: Tag | None) -> Tag | None:
        sender, target = message[14:18], message[24:28]
        if message[7] == 2:
            if tag is None:
                tag = self._arp_cause(now, message)
                self._questions.pop((target, sender), None)
            return tag
        tag = tag or self._arp_cause(now, message)
        if tag and tag.role != "relayed":
            self._questions[sender, target] = _Note(now, tag)
        else:
            self._questions.pop((sender, target), None)
        return tag

    def _ipv4(self, now: int, packet: bytes, marked: Tag | None) -> Tag | None:
        if marked and marked.role == "relayed":
            return marked
        connection, rest = _connection(packet)
        protocol, source, _, target, _ = connection
        if protocol == _TCP:
            tag = self._tcp(now, connection, rest, marked)
        elif protocol == _ICMP and rest[0] not in _ICMP_ECHOES:
            quoted = self._opened.get(_connection(rest[8:])[0])
            tag = marked or (_answer(quoted.tag) if quoted else None)
        else:
            tag = self._datagram(now, connection, marked)
        self._note_pair(now, source, target, tag)
        return tag

    def _note_pair(self, now: int, source: bytes, target: bytes, tag: Tag | None) -> None:
        if tag is None:
            self._normal_pairs[source, target] = self._normal_pairs[target, source] = (now,)
        elif tag.role != "relayed":
            self._attack_pairs[source, target] = _Note(now, tag)
            self._attack_pairs[target, source] = _Note(now, _answer(tag))

    def _open(self, now: int, connection: Connection, tag: Tag) -> Tag:
        self._opened[connection] = _Note(now, tag)
        self._opened[_reverse(connection)] = _Note(now, _answer(tag))
        return tag

    def _datagram(self, now: int, connection: Connection, marked: Tag | None) -> Tag | None:
        if marked:
            return self._open(now, connection, marked)
        note = self._opened.get(connection)
        if note and note.tag.role == "response" and now - note.time_ns < _DATAGRAM_NS:
            return note.tag
        return None

    def _tcp(
        self, now: int, connection: Connection, segment: bytes, marked: Tag | None
    ) -> Tag | None:
        flags, payload = segment[13], segment[4 * (segment[12] >> 4) :]
        if payload:
            self._note_author(now, connection, segment[4:8], payload, marked)
        if flags & (_SYN | _ACK) == _SYN:
            if marked:
                return self._open(now, connection, marked)
            self._opened.pop(connection, None)
            self._opened.pop(_reverse(connection), None)
        if note := self._opened.get(connection):
            return self._open(now, connection, marked or note.tag)
        if marked:
            self._intruded[_reverse(connection)] = _Note(now, marked)
            return marked

        # TCP answers a segment that it cannot use with a reset or a repeated acknowledgement.
        repeated = self._acknowledged.get(connection, (0, b""))[1] == segment[8:12]
        self._acknowledged[connection] = (now, segment[8:12])
        if not payload and (flags & _RST or (repeated and flags == _ACK)):
            note = self._intruded.get(connection)
            if note and now - note.time_ns < _ANSWER_NS:
                return _answer(note.tag)
        if self._published and connection[2] == _MQTT_PORT:
            for body in _MESSAGE_BODY.findall(payload):
                if note := self._published.get(body):
                    return Tag(note.tag.attack, "relayed")
        return None

    def _note_author(
        self, now: int, connection: Connection, sequence: bytes, payload: bytes, marked: Tag | None
    ) -> None:
        if marked and _MQTT_PORT in (connection[2], connection[4]):
            for body in self._bodies(now, connection, int.from_bytes(sequence), payload):
                self._published[body] = _Note(now, marked)
                if (key := self._authors.identify(body)) is not None:
                    self._authors.messages.hand_over(key, now, marked.attack)
        if connection in self._opened:
            marked = marked or self._opened[connection].tag
        elif marked and (seen := self._acknowledged.get(_reverse(connection))):
            ahead = int.from_bytes(sequence) + len(payload) - int.from_bytes(seen[1])
            if not 0 < ahead % 2**32 < 2**31:
                return  # the receiver has had these bytes, and discards them
        attack = marked.attack if marked and marked.role == "attack" else None
        self._authors.streams.hand_over(connection[1:4], now, attack)

    def _bodies(self, now: int, connection: Connection, first: int, payload: bytes) -> list[bytes]:
        """The messages in a segment, with those that it shares with a neighbour seen earlier."""
        start, end = (connection, first), (connection, (first + len(payload)) % 2**32)
        before, after = self._tails.pop(start, (0, b""))[1], self._heads.pop(end, (0, b""))[1]
        joined = before + payload + after
        opened, closed = joined.rfind(b"{"), joined.find(b"}")
        if opened > joined.rfind(b"}") and not after:
            self._tails[end] = (now, joined[opened:][:_LONGEST_BODY])
        if closed >= 0 and b"{" not in joined[:closed]:
            self._heads[start] = (now, joined[: closed + 1])
        return _MESSAGE_BODY.findall(joined)

    def _forget(self, now: int) -> None:
        self._forget_at_ns = now + _MEMORY_NS // 4
        tables: list[dict] = [  # type: ignore[type-arg]
            self._opened, self._intruded, self._acknowledged, self._attack_pairs,
            self._normal_pairs, self._questions, self._published, self._tails, self._heads,
            self._routed,
        ]  # fmt: skip
        for table in tables:
            for key in [key for key, note in table.items() if now - note[0] > _MEMORY_NS]:
                del table[key]
