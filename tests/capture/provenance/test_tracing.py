from socket import inet_aton

import pytest
from scapy.layers.inet import ICMP, IP, TCP, UDP
from scapy.layers.l2 import ARP, Ether

from capture.provenance.authors import Authors
from capture.provenance.ethernet import Contact, EthernetTracer
from capture.provenance.origins import Channel, Origins, mark_of
from capture.provenance.pcapng import Block

ATTACKER, VICTIM, MASTER = "10.0.0.1", "10.0.0.2", "10.0.0.3"
LINK = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
OWN, RELAYED = Channel.OWN, Channel.RELAYED


def tcp(source, target, flags, payload=b"", port=502, ack=1, seq=0):
    ports = (port, 40000) if source == VICTIM else (40000, port)
    segment = TCP(sport=ports[0], dport=ports[1], flags=flags, ack=ack, seq=seq)
    return LINK / IP(src=source, dst=target) / segment / payload


def arp(operation, sender, target):
    return LINK / ARP(op=operation, psrc=sender, pdst=target, hwsrc=LINK.src)


def roles(*sightings, lost=(), contacts=(), authors=None):
    """Each sighting is (seconds, frame), with the channel added if an attack's socket sent it."""
    marked = sorted([*lost, *(s for s in sightings if len(s) == 3)], key=lambda s: s[0])
    origins = Origins(
        Block(round(time * 1e9) - 1000, bytes(frame), mark_of(0, channel), b"")
        for time, frame, channel in marked
    )
    tracer = EthernetTracer(origins, contacts, authors or Authors(), {})
    tags = (tracer.tag(round(time * 1e9), bytes(frame)) for time, frame, *_ in sightings)
    return [tag.role if tag else "normal" for tag in tags]


def test_only_the_replayed_copy_of_a_frame_is_an_attack():
    frame = tcp(MASTER, VICTIM, "PA", b"open")
    assert roles((1, frame), (1.2, frame, OWN), (1.3, frame)) == ["normal", "attack", "normal"]


def test_a_marked_frame_that_was_lost_claims_nothing_later():
    frame = arp("who-has", ATTACKER, VICTIM)
    assert roles((4, frame), lost=[(1, frame, OWN)]) == ["normal"]


def test_the_kernels_packets_for_an_attacks_connection_count_until_the_port_is_reused():
    assert roles(
        (1, tcp(ATTACKER, VICTIM, "S"), OWN),
        (1.1, tcp(VICTIM, ATTACKER, "SA")),
        (1.2, tcp(ATTACKER, VICTIM, "R")),
        (9, tcp(ATTACKER, VICTIM, "S")),
        (9.1, tcp(VICTIM, ATTACKER, "SA")),
    ) == ["attack", "response", "attack", "normal", "normal"]


def test_only_a_repeated_acknowledgement_answers_a_forged_segment():
    assert roles(
        (1, tcp(VICTIM, MASTER, "A", ack=50)),
        (2, tcp(MASTER, VICTIM, "PA", b"old"), OWN),
        (2.1, tcp(VICTIM, MASTER, "A", ack=50)),
        (2.2, tcp(VICTIM, MASTER, "PA", b"reading", ack=62)),
    ) == ["normal", "attack", "response", "normal"]


def test_a_diverted_frame_is_normal_until_the_attacker_passes_it_on():
    frame = tcp(MASTER, VICTIM, "PA", b"poll")
    onward = Ether(src="02:00:00:00:00:09", dst=LINK.dst) / frame[IP]
    assert roles((1, frame), (1.01, onward, RELAYED)) == ["normal", "relayed"]


def test_an_error_about_an_attacks_datagram_is_a_response():
    def datagram(port):
        return IP(src=ATTACKER, dst=VICTIM) / UDP(sport=port, dport=9)

    error = LINK / IP(src=VICTIM, dst=ATTACKER) / ICMP(type=3, code=3)
    assert roles(
        (1, LINK / datagram(1000), OWN),
        (1.1, error / datagram(1000)),
        (1.2, error / datagram(2000)),
    ) == ["attack", "response", "normal"]


def test_a_look_up_belongs_to_the_attack_only_if_the_hosts_have_no_other_business():
    contacts = [Contact(10**9, 0, inet_aton(ATTACKER), inet_aton(VICTIM))]
    look_up = [(1.1, arp("who-has", ATTACKER, VICTIM)), (1.2, arp("is-at", VICTIM, ATTACKER))]
    assert roles(*look_up, contacts=contacts) == ["attack", "response"]
    assert roles((0.5, tcp(ATTACKER, VICTIM, "A")), *look_up, contacts=contacts) == ["normal"] * 3


def test_the_broker_relays_an_attacks_message():
    false, true = b'{"id":"meter-1","p":0}', b'{"id":"meter-2","p":3}'
    assert roles(
        (1, tcp(ATTACKER, VICTIM, "PA", false, port=1883), OWN),
        (1.1, tcp(VICTIM, MASTER, "PA", true, port=1883)),
        (1.2, tcp(VICTIM, MASTER, "PA", false, port=1883)),
    ) == ["attack", "normal", "relayed"]


@pytest.mark.parametrize("order", [1, -1])
def test_it_does_so_even_if_the_message_came_in_two_segments(order):
    false = b'{"id":"meter-1","p":0}'
    halves = [
        tcp(ATTACKER, VICTIM, "PA", false[at : at + 11], port=1883, seq=at) for at in (0, 11)
    ][::order]
    onward = tcp(VICTIM, MASTER, "PA", false, port=1883)
    assert roles((1, halves[0], OWN), (1.1, halves[1], OWN), (1.2, onward))[2] == "relayed"


def test_a_frame_cut_short_keeps_its_own_tag():
    empty = Ether(src=LINK.src, dst=LINK.dst, type=0x0800)
    assert roles((1, empty), (2, empty, OWN)) == ["normal", "attack"]


def test_data_is_an_attacks_only_if_it_is_new_and_its_own():
    authors = Authors()
    roles(
        (1, tcp(VICTIM, MASTER, "A", ack=54)),
        (2, tcp(MASTER, VICTIM, "PA", b"open", seq=50), OWN),
        (3, tcp(MASTER, VICTIM, "PA", b"open", seq=54), OWN),
        (4, tcp(MASTER, VICTIM, "PA", b"shut", seq=58)),
        (4.1, tcp(MASTER, VICTIM, "PA", b"shut", seq=58), RELAYED),
        authors=authors,
    )
    stream = (inet_aton(MASTER), (40000).to_bytes(2), inet_aton(VICTIM))
    assert [authors.streams.author(stream, t + 0.5) for t in (2, 3, 4)] == [None, 0, None]
