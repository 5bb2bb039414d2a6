"""Ordinary public captures, against tshark's reading of them."""

import csv
import shutil
import subprocess
from collections import Counter

import pytest

from tests.capture.flows.traffic import extract, packets_in

pytestmark = pytest.mark.skipif(not shutil.which("tshark"), reason="tshark is not installed")

FIELDS = [
    *("frame.protocols", "frame.encap_type", "communityid", "ip.src", "ipv6.src", "ip.len"),
    *("ip.frag_offset", "ipv6.fraghdr.offset", "tcp.len", "udp.length", "tcp.flags.syn"),
    *("arp.opcode", "wlan.fc.type_subtype", "mbtcp.trans_id", "synphasor.frtype"),
]


def dissect(path):
    command = ["tshark", "-n", "-r", path, "--enable-protocol", "communityid", "-T", "fields"]
    for option in (
        "ip.defragment",
        "ipv6.defragment",
        "wlan.enable_decryption",
        "tcp.analyze_sequence_numbers",
    ):
        command += ["-o", f"{option}:FALSE"]
    command += [word for field in FIELDS for word in ("-e", field)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    records = csv.DictReader(lines, FIELDS, delimiter="\t")
    return [record for record in records if record["frame.encap_type"]]  # Not custom blocks.


def first(frame, field):
    return frame[field].split(",")[0]


def compare(path):
    frames, (table, summary) = dissect(path), extract(path)
    rows = table.to_pylist()
    assert len(frames) == summary.packets == packets_in(table) + sum(summary.skipped.values())
    ip = [frame for frame in frames if frame["ip.src"] or frame["ipv6.src"]]
    ip_rows = [row for row in rows if row["protocol"] >= 0]
    ours, our_bytes = Counter(), Counter()
    for row in ip_rows:
        ours[row["community_id"]] += row["fwd_packets"] + row["bwd_packets"]
        our_bytes[row["community_id"]] += row["fwd_bytes"] + row["bwd_bytes"]
    assert ours.total() + summary.skipped.get("orphan_fragment", 0) == len(ip)
    assert {first(frame, "ip.src") or first(frame, "ipv6.src") for frame in ip} >= {
        row["src_ip"] for row in ip_rows if row["fwd_packets"]
    }

    # tshark gives no ports for later fragments, and the quoted ones for ICMP errors.
    theirs, their_bytes = Counter(), Counter()
    for frame in ip:
        if "icmp" not in frame["frame.protocols"] and (frame["tcp.len"] or frame["udp.length"]):
            theirs[frame["communityid"]] += 1
            size = int(frame["tcp.len"]) if frame["tcp.len"] else int(frame["udp.length"]) - 8
            their_bytes[frame["communityid"]] += size
    assert theirs.keys() == {row["community_id"] for row in ip_rows if row["protocol"] in (6, 17)}
    later = [f for f in ip if int(first(f, "ip.frag_offset") or f["ipv6.fraghdr.offset"] or 0)]
    if not later:
        assert {key: (ours[key], our_bytes[key]) for key in theirs} == {
            key: (theirs[key], their_bytes[key]) for key in theirs
        }
    elif later[0]["ip.len"]:
        headers = 20 * len(ip) + 8 * (len(ip) - len(later))
        assert our_bytes.total() == sum(int(frame["ip.len"]) for frame in ip) - headers
    echoes = {row["community_id"] for row in ip_rows if row["service"] in ("eco_i", "ecr_i")}
    assert echoes <= {frame["communityid"] for frame in ip}

    def total(column):
        return sum(row[column] for row in rows)

    def count(field, *values):
        return sum(first(frame, field) in values for frame in frames)

    assert total("syn_packets") == count("tcp.flags.syn", "1", "True")
    assert (total("arp_requests"), total("arp_replies")) == tuple(
        count("arp.opcode", n) for n in "12"
    )
    for column, subtype in (("beacons", 8), ("probe_requests", 4), ("disassociations", 10)):
        assert total(f"wifi_{column}") == count("wlan.fc.type_subtype", f"{subtype:#06x}")
    if path.stem in ("modbus-big", "modbus-polling", "c37118"):
        messages = [f["mbtcp.trans_id"] or f["synphasor.frtype"] for f in frames]
        expected = sum(len(each.split(",")) for each in messages if each)
        assert total("grid_messages") == expected


def test_public_captures(public_data, subtests):
    paths = sorted((public_data / "captures").iterdir())
    assert paths
    for path in paths:
        with subtests.test(path.name):
            compare(path)
