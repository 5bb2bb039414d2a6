"""Tiny captures that other flow extractors get wrong."""

import pytest

from capture.errors import UserError
from tests.capture.flows.traffic import CASES, extract, pick


def exchange(packets, sizes=None, duration=None, protocol=17):
    row = {"Total Fwd Packet": packets[0], "Total Bwd packets": packets[1], "Protocol": protocol}
    if sizes:
        row |= {"Total Length of Fwd Packet": sizes[0], "Total Length of Bwd Packet": sizes[1]}
    return row | ({} if duration is None else {"Flow Duration": duration})


TCP = exchange((5, 3), (100, 200), 700_000, 6) | {
    "SYN Flag Count": 2,
    "Fwd PSH Flags": 1,
    "Bwd PSH Flags": 1,
    "Flow ID": "10.0.0.1-10.0.0.2-40000-502-6",
}
UDP = exchange((1, 1), (30, 50), 500_000) | {"Packet Length Mean": 40}
RIGHT = {
    **{name: [TCP] for name in ("tcp", "tcp_padded", "tcp_snap96")},
    **{name: [UDP] for name in ("udp", "ipv6", "vlan", "sll")},
    "tcp_reuse": [TCP, TCP],
    "syn": [exchange((1, 0), protocol=6) | {"Flow Packets/s": 0}],
    "submilli": [{"Flow Duration": 400}],
    "icmp": [exchange((1, 1), protocol=1) | {"ICMP Type": 8}],
    "arp": [],
    "idle": [{"Active Mean": 1e6, "Idle Mean": 1e7, "Subflow Fwd Packets": 2}],
    "bulk4": [{"Fwd Packet/Bulk Avg": 4, "Fwd Bytes/Bulk Avg": 400, "Bwd Packet/Bulk Avg": 0}],
    "late_reply": [exchange((1, 0)) | {"Src Port": port} for port in (40000, 502)],
    "reorder": [exchange((2, 1)) | {"Flow IAT Min": 0}],
    "empty": [],
    "truncated": [exchange((4, 3), protocol=6)],
}


@pytest.mark.parametrize("name", RIGHT)
def test_right_values(name):
    table, summary = extract(CASES / f"{name}.pcap", columns="cic")
    rows = table.to_pylist()
    assert [pick(row, right) for row, right in zip(rows, RIGHT[name], strict=True)] == RIGHT[name]
    assert summary.skipped == ({"not_ip": 2} if name == "arp" else {})
    warning = {"reorder": "out of time order", "truncated": "cut short"}.get(name)
    assert [warning in text for text in summary.warnings] == ([True] if warning else [])


def test_arp_is_a_row_of_all():
    (row,) = extract(CASES / "arp.pcap")[0].to_pylist()
    expected = {"protocol_type": "arp", "arp_requests": 1, "arp_replies": 1, "dst_ip": "10.0.0.2"}
    assert pick(row, expected) == expected


def test_a_lone_syn_is_s0():
    (row,) = extract(CASES / "syn.pcap", columns="kdd")[0].to_pylist()
    assert (row["flag"], row["serror_rate"], len(row)) == ("S0", 1, 28)


@pytest.mark.parametrize("name", ["tcp", "tcp_padded", "tcp_snap96"])
def test_cicflowmeter_units(name):
    (row,) = extract(CASES / f"{name}.pcap", columns="cicflowmeter")[0].to_pylist()
    expected = {
        "flow_duration": 0.7,
        "fwd_iat_mean": 0.175,
        "totlen_fwd_pkts": 5 * 54 + 100,
        "fwd_pkt_len_std": 40,
        "bwd_header_len": 3 * 20,
        "flow_byts_s": (8 * 54 + 300) / 0.7,
        "init_bwd_win_byts": 2000,
    }
    assert pick(row, expected) == pytest.approx(expected)


def test_garbage_is_refused():
    with pytest.raises(UserError, match="not a pcap or pcapng capture"):
        extract(CASES / "garbage.pcap")
