"""The push engine: chunks, merging, heartbeats, the clock, the table's limit, and labels."""

import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from capture.errors import UserError
from capture.flows import engine as engine_module
from capture.flows.engine import FlowEngine
from tests.capture.flows import samples
from tests.capture.flows.traffic import (
    EPOCH,
    SYN,
    Talk,
    extract,
    packets_in,
    pcap,
    pcapng,
    rows_of,
    spaced,
    tcp,
    udp,
)

PING = udp(1, 2, (5, 6))


@pytest.fixture(scope="module")
def sensors():
    """Three captures whose times tie, and sometimes go back."""
    rng, captures = random.Random(0), []
    for link_type in (1, 127, 1):
        groups = [frames for link, frames in samples.everything() if link == link_type]
        packets, time = [], 0
        for frame in [frame for frames in groups for frame in [*frames, None]] * 2:
            time += rng.choice([0, 0, 0, 0.25, 1, -0.25])
            packets.append((time, frame))
        captures.append(pcapng(packets, link_type))
    return captures


@settings(max_examples=12, derandomize=True, deadline=None, database=None)
@given(st.integers(), st.sampled_from([30, 300, 5000, 10**6]), st.sampled_from([None, 1.0]))
def test_any_chunks_in_any_order_give_the_rows_of_the_files(sensors, seed, largest, slice_s):
    rng, rest = random.Random(seed), dict(enumerate(sensors))
    engine, batches = FlowEngine(["a", "b", "c"], slice_s=slice_s), []
    while rest:
        source, size = rng.choice(list(rest)), rng.randint(0, largest)
        complete = engine.complete_until_ns
        new = engine.feed(source, rest[source][:size])
        rest[source] = rest[source][size:]
        if not rest[source]:
            del rest[source]
            new += engine.end(source)
        assert all(min(batch["slice_start"].cast("int64").to_pylist()) >= complete for batch in new)
        batches += new
    table, summary = extract(*sensors, slice_s=slice_s)
    assert pa.Table.from_batches(batches).equals(table)
    assert engine.summary == summary
    assert packets_in(table) + sum(summary.skipped.values()) == summary.packets


def test_silence_closes_a_slice_once_every_source_has_passed_it():
    engine, header = FlowEngine(["wire", "air"], slice_s=1), len(pcapng([]))
    assert engine.feed(0, pcapng([(0.2, PING), (0.7, PING), (1, None), (2, None)])) == []
    assert engine.feed(1, pcapng([(0.9, None)], 127)) == []
    assert engine.complete_until_ns == EPOCH * 10**9
    (batch,) = engine.feed(1, pcapng([(1, None)])[header:])
    assert batch["fwd_packets"].to_pylist() == [2]
    assert engine.complete_until_ns == (EPOCH + 1) * 10**9
    assert engine.end(1) == []
    assert engine.complete_until_ns == (EPOCH + 2) * 10**9
    assert (engine.close(), engine.summary.packets) == ([], 2)


def test_a_stalled_source_cannot_fill_the_memory(monkeypatch):
    monkeypatch.setattr(engine_module, "MAX_HELD_BYTES", 1000)
    with pytest.raises(UserError, match="waiting for air"):
        FlowEngine(["wire", "air"]).feed(0, pcap(spaced([PING] * 50)))


def test_a_late_packet_does_not_reopen_its_slice():
    rows = rows_of([(0.5, PING), (1.5, udp(1, 3, (5, 6))), (0.6, PING)], slice_s=1)
    assert [row["slice_start"].timestamp() - EPOCH for row in rows] == [0, 1, 1]


@pytest.mark.parametrize("slice_s", [None, 10])
def test_a_clock_set_back_keeps_later_durations_right(slice_s):
    table, summary = extract(pcap([(5000, PING), (0, PING), (2, PING)]), slice_s=slice_s)
    assert table["duration_us"].to_pylist() == [0, 2e6]
    assert "clock went back" in summary.warnings[0]


@pytest.mark.parametrize("slice_s", [None, 1])
def test_a_full_table_loses_no_packet_and_spares_busy_flows(slice_s):
    frames = [PING if port % 20 == 0 else tcp(3, 2, (port, 80), SYN) for port in range(20_000)]
    table, summary = extract(pcap(spaced(frames, step=1e-4)), max_flows=100, slice_s=slice_s)
    assert (packets_in(table), summary.evicted) == (20_000, 19_001 - 100)
    assert len(set(table["flow_id"].to_pylist())) == 19_001
    assert "was full" in summary.warnings[0]


def test_a_flood_does_not_evict_an_open_connection_that_is_quiet():
    meter, flood = Talk(), [tcp(3, 2, (port, 80), SYN) for port in range(1000)]
    rows = rows_of(spaced([*meter.open(), *flood, meter.send(0, b"reading")]), max_flows=100)
    assert [row["fwd_packets"] for row in rows if row["dst_port"] == 502] == [3]


@pytest.mark.parametrize(
    "options",
    [{"columns": "CIC2"}, {"max_flows": 0}]
    + [{"slice_s": length} for length in (0, -1, float("nan"), float("inf"))],
)
def test_bad_options(options):
    with pytest.raises(UserError):
        FlowEngine(["a"], **options)


def labels(*marks):
    columns = dict(zip(("label", "role", "attack_id"), zip(*marks, strict=True), strict=True))
    return pa.table({"frame": range(1, len(marks) + 1), **columns})


NORMAL = ("benign", "normal", None)


def test_a_row_takes_the_label_of_its_strongest_packet(tmp_path):
    wire = pcapng([*spaced([PING] * 4), (1, None), (1.5, PING)])
    marks = labels(
        NORMAL, ("dos", "response", "d"), ("mitm", "attack", "m"), ("dos", "attack", "d"), NORMAL
    )
    pq.write_table(marks.take([4, 3, 2, 1, 0]), tmp_path / "labels.parquet")
    air = pcapng([(0.5, samples.beacon(9))], 127)
    tables = [tmp_path / "labels.parquet", labels(("dos", "attack", "j"))]
    table, _ = extract(wire, air, slice_s=1, labels=tables)
    truth = table.select(["label", "role", "attack_id", "attack_fraction"]).to_pylist()
    assert [tuple(row.values()) for row in truth] == [
        ("mitm", "attack", "m", 0.75),
        ("dos", "attack", "j", 1),
        (*NORMAL, 0),
    ]
    assert table.drop_columns(list(truth[0])).equals(extract(wire, air, slice_s=1)[0])
    for columns, name in (("cic", "Label"), ("kdd", "label"), ("cicflowmeter", "label")):
        assert extract(wire, columns=columns, labels=[marks])[0][name].to_pylist() == ["mitm"]


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ([labels(NORMAL)], "more frames than its 1 labels"),
        ([labels(*[NORMAL] * 3)], "fewer frames than its 3 labels"),
        ([labels(NORMAL, ("worm", "attack", "w"))], "'worm'"),
        ([labels(NORMAL, ("dos", "normal", None))], "must go together"),
        ([labels(NORMAL, NORMAL).take([0, 0])], "frame 1 is listed twice"),
        ([labels(NORMAL, ("dos", "attack", "=1+1"))], "attack id is '=1"),
        ([__file__], "is not a Parquet file"),
        ([None, None], "one label file for each capture"),
    ],
)
def test_wrong_labels_are_refused(tables, message):
    with pytest.raises(UserError, match=message):
        extract(pcap(spaced([PING] * 2)), labels=tables)
