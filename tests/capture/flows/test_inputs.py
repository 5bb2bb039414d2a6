"""File formats, and the ways in which captures reach the engine."""

import bz2
import gzip
import lzma
import os
import resource
import struct
import zipfile

import pytest

from capture.errors import UserError
from capture.flows.stream import FlowStream
from capture.sources.compression import zstd
from tests.capture.flows.traffic import (
    EPOCH,
    Talk,
    block,
    extract,
    packets_in,
    pcap,
    pcapng,
    spaced,
    udp,
)

TALK = Talk()
PACKETS = spaced(TALK.open() + [TALK.send(n % 2, bytes([n]) * 900) for n in range(60)], step=0.25)
PING = udp(1, 2, (5, 6))
FORMS = {
    "big-endian": pcap(PACKETS, order=">"),
    "nanoseconds": pcap(PACKETS, ticks=10**9, order=">"),
    "pcapng": pcapng(PACKETS),
    "pcapng in milliseconds": pcapng(PACKETS, order=">", resolution=3),
    "pcapng in binary fractions": pcapng(PACKETS, resolution=0x80 | 20),
    "pcapng in picoseconds": pcapng(PACKETS, resolution=12, offset=EPOCH),
    "sections": pcapng(PACKETS[:9]) + block(0xBAD, bytes(9000)) + pcapng(PACKETS[9:], order=">"),
    "gzip": gzip.compress(pcap(PACKETS)),
    "gzip members": gzip.compress(pcapng(PACKETS[:9])) + gzip.compress(pcapng(PACKETS[9:])),
    "xz": lzma.compress(pcap(PACKETS)),
    "bzip2": bz2.compress(pcapng(PACKETS)),
    "zstd": zstd.compress(pcapng(PACKETS[:9])) + zstd.compress(pcapng(PACKETS[9:])),
}


@pytest.fixture(scope="module")
def plain():
    return extract(pcap(PACKETS))


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_rows_from_a_file_or_a_stream(form, plain, tmp_path):
    (tmp_path / "any name").write_bytes(FORMS[form])
    assert extract(FORMS[form]) == extract(tmp_path / "any name") == plain


def test_a_zip_archive_stands_for_its_captures(plain, tmp_path):
    with zipfile.ZipFile(tmp_path / "day.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("README", "not a capture")
        archive.writestr("__MACOSX/._early.pcap", "a resource fork")
        archive.writestr("deeper/late", gzip.compress(pcap(PACKETS[30:])))
        archive.writestr("early.pcap", pcap(PACKETS[:30]))
    assert extract(tmp_path / "day.zip") == extract(tmp_path) == plain

    (tmp_path / "early.pcap").write_bytes(pcap(PACKETS[:30]))
    with pytest.raises(UserError, match="packed and unpacked"):
        extract(tmp_path)
    (tmp_path / "day.zip").write_bytes((tmp_path / "day.zip").read_bytes()[:-30])
    with pytest.raises(UserError, match="damaged zip"):
        extract(tmp_path / "day.zip")


def test_each_interface_has_its_own_link_type_and_clock():
    raw = struct.pack("<5I", 1, *divmod((EPOCH + 2) * 10**6, 2**32), 28, 28) + PING[14:]
    old = struct.pack("<HH4I", 1, 9, *divmod((EPOCH + 3) * 10**6, 2**32), 28, 28) + PING[14:]
    capture = pcapng([(0, PING)], resolution=9) + block(1, struct.pack("<HHI", 101, 0, 0))
    capture += block(6, raw) + block(2, old) + block(3, struct.pack("<I", len(PING)) + PING)
    (row,) = extract(capture)[0].to_pylist()
    assert (row["fwd_packets"], row["duration_us"]) == (4, 3e6)


def test_a_folder_is_merged_by_time_without_holding_every_file_open(plain, tmp_path):
    (tmp_path / "deeper").mkdir()
    (tmp_path / "notes.txt").write_text("not a capture")
    (tmp_path / "._0.pcap").write_text("a resource fork")
    for number, packet in enumerate(reversed(PACKETS)):
        padded = pcapng([packet]) + block(0xBAD, bytes(9000))
        name = [f"{number}.PCAPNG", f"deeper/trace.pcap{number}", f"{number}.gz"][number % 3]
        (tmp_path / name).write_bytes(gzip.compress(padded) if number % 3 else padded)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with open(os.devnull) as probe:  # noqa: PTH123
        resource.setrlimit(resource.RLIMIT_NOFILE, (probe.fileno() + 20, limits[1]))
    try:
        assert extract(tmp_path) == plain
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@pytest.mark.parametrize("buffering", [0, -1])
def test_a_live_pipe_gives_slices_before_it_ends(buffering):
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb", buffering) as pipe, os.fdopen(writing, "wb", 0) as sensor:
        sensor.write(pcapng([(0.5, PING), (1, None)]))
        stream = FlowStream(pipe, slice_s=1, live=True)
        batches = iter(stream)
        assert len(next(batches)) == 1
        sensor.write(pcapng([(2, None)]))
        assert len(next(batches)) == 0
        assert stream.complete_until_ns == (EPOCH + 2) * 10**9


@pytest.mark.parametrize("form", ["big-endian", "pcapng", "gzip", "xz"])
def test_a_cut_file_keeps_its_whole_packets_and_warns(form, tmp_path):
    (tmp_path / "cut").write_bytes(FORMS[form][:-60])
    table, summary = extract(tmp_path / "cut")
    assert 55 <= packets_in(table) == summary.packets < len(PACKETS)
    assert "cut short" in summary.warnings[0]


def test_an_impossible_time_is_a_counted_skip():
    table, summary = extract(pcapng([(0, PING), (10**10, PING), (1, PING)]))
    assert (table["duration_us"].to_pylist(), summary.skipped) == ([1e6], {"bad_timestamp": 1})


ONE = pcapng([(0, PING)])
FAULTS = [
    ("is empty", b""),
    ("too short", ONE[:9]),
    ("not a pcap or pcapng", gzip.compress(b"time,source\n")),
    ("damaged gzip", FORMS["gzip"][:-8] + bytes(8)),
    ("damaged xz", FORMS["xz"][:40] + bytes(40) + FORMS["xz"][80:]),
    ("damaged bzip2", FORMS["bzip2"][:40] + bytes(40) + FORMS["bzip2"][80:]),
    ("damaged zstd", FORMS["zstd"][:4] + bytes(40 * [255])),
    ("only be read as a file", b"PK\3\4" + bytes(40)),
    ("format version 9", pcap([])[:4] + b"\x09" + pcap([])[5:]),
    ("byte 82, after packet 1: .* limit", pcap([(0, PING)]) + struct.pack("<4I", 0, 0, 2**31, 0)),
    ("limit", ONE + struct.pack("<3I", 6, 2**30, 0)),
    ("lengths disagree", ONE[:-4] + bytes(4)),
    ("lengths disagree", ONE + bytes(12)),
    ("names an interface", ONE + block(6, b"\7" + bytes(19))),
    ("impossible clock", pcapng([], resolution=99)),
    ("over 256 interfaces", ONE + block(1, bytes(8)) * 256),
]


@pytest.mark.parametrize(("message", "capture"), FAULTS, ids=[fault[0] for fault in FAULTS])
def test_damage_is_a_clear_error(message, capture):
    with pytest.raises(UserError, match=message):
        extract(capture)


def test_wrong_names(tmp_path):
    with pytest.raises(UserError, match="holds no pcap"):
        extract(tmp_path)
    with pytest.raises(UserError, match="does not exist"):
        extract(tmp_path / "a.pcap")
    (tmp_path / "a.pcap").write_bytes(ONE)
    with pytest.raises(UserError, match="given twice"):
        extract(tmp_path, tmp_path / "a.pcap")
