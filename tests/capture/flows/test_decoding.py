"""Link and network headers."""

import random
from ipaddress import IPv6Address

import pytest
from scapy.layers import inet6
from scapy.layers.l2 import Dot1Q

from capture.compiled.packet import MAX_NESTING
from tests.capture.flows import samples
from tests.capture.flows.samples import DATAGRAM, ETHER, FRAGMENTS, V4, V6, WRAPPINGS
from tests.capture.flows.traffic import SYN, extract, mac, pcap, pick, rows_of, spaced, tcp, udp


@pytest.mark.parametrize("name", WRAPPINGS)
def test_every_wrapping_gives_the_same_datagram(name):
    link_type, frame = WRAPPINGS[name]
    (row,) = rows_of([(0, frame)], link_type)
    expected = {"src_port": 40000, "dst_port": 40001, "protocol": 17, "fwd_bytes": 30}
    assert pick(row, expected) == expected
    assert (row["src_ip"], row["dst_ip"]) in ((V4.src, V4.dst), (V6.src, V6.dst))
    assert row["vlan_id"] == {"vlan": 7, "qinq": 7, "pppoe": 1}.get(name, 0)
    if link_type in (1, 105, 127, 192):
        assert (row["src_mac"], row["dst_mac"]) == (mac(1), mac(2))


@pytest.mark.parametrize("version", FRAGMENTS)
@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 2, 1, 0), (1, 0, 3, 2)])
def test_fragments_join_their_datagram_in_any_order(version, order):
    table, summary = extract(pcap(spaced([FRAGMENTS[version][index] for index in order])))
    (row,) = table.to_pylist()
    assert (row["dst_port"], row["fwd_packets"], row["fwd_bytes"]) == (40001, 4, 3030)
    assert (row["fwd_header_min_bytes"], row["wrong_fragment"], summary.skipped) == (8, 0, {})


def test_a_fragment_of_an_impossible_size_is_wrong():
    first = V4.copy()
    first.flags = "MF"
    assert rows_of([(0, ETHER / first / DATAGRAM)])[0]["wrong_fragment"] == 1


def nest(layer, depth, inner):
    for _ in range(depth):
        inner = layer() / inner
    return inner


SEGMENT = tcp(1, 2, (1, 2), SYN)
SKIPS = [
    ("truncated_header", 1, SEGMENT[:10]),
    ("truncated_header", 1, SEGMENT[:40]),
    ("malformed_header", 1, SEGMENT[:14] + b"\x42" + SEGMENT[15:]),
    ("malformed_header", 1, SEGMENT[:46] + b"\xf0" + SEGMENT[47:]),
    ("nested_too_deep", 1, ETHER / nest(Dot1Q, MAX_NESTING + 1, V4)),
    ("nested_too_deep", 1, ETHER / V6 / nest(inet6.IPv6ExtHdrDestOpt, MAX_NESTING + 1, DATAGRAM)),
    ("unknown_link_type", 189, SEGMENT),
    ("orphan_fragment", 1, FRAGMENTS[4][1]),
    ("bad_radio_checksum", 127, b"\0\0\x09\0\2\0\0\0\x40" + bytes(samples.WIFI)),
]


@pytest.mark.parametrize(("reason", "link_type", "frame"), SKIPS, ids=[skip[0] for skip in SKIPS])
def test_skips_are_counted_by_reason(reason, link_type, frame):
    table, summary = extract(pcap([(0, frame)], link_type))
    assert (len(table), summary.packets, summary.skipped) == (0, 1, {reason: 1})


def test_nesting_up_to_the_limit_is_read():
    inner = V6 / nest(inet6.IPv6ExtHdrDestOpt, MAX_NESTING, DATAGRAM)
    assert rows_of([(0, ETHER / nest(Dot1Q, MAX_NESTING, inner))])[0]["fwd_bytes"] == 30


def test_a_snap_length_that_cuts_tcp_options_changes_nothing():
    packets = spaced(samples.talk(7000, (0, bytes(500)), (1, bytes(900))))
    whole, cut = (extract(pcap(packets, snap=snap), columns="cic")[0] for snap in (None, 54))
    assert whole.equals(cut)


def test_ipv6_addresses_are_written_the_standard_way():
    rng, frame = random.Random(0), udp(1, 2, (1, 2), version=6)
    groups = [[rng.choice([0, 0, 1, 0xAB, 0xFFF0]) for _ in range(8)] for _ in range(300)]
    packed = {b"".join(group.to_bytes(2) for group in each) for each in groups} | {bytes(16)}
    rows = rows_of([(0, frame[:22] + source + frame[38:]) for source in packed])
    assert [row["src_ip"] for row in rows] == [str(IPv6Address(source)) for source in packed]
