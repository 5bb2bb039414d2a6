"""Stray stamps, clocks set back, and the timeout."""

import pyarrow as pa
import pytest

from capture.errors import UserError
from capture.flows.engine import FlowEngine
from tests.capture.flows.samples import modbus, registers
from tests.capture.flows.traffic import EPOCH, Talk, extract, pcap, pcapng, rows_of, spaced, udp

PING = udp(1, 2, (5, 6))


@pytest.fixture(scope="module")
def polling():
    """Forty seconds of polls. Packet 42 has the time of the one before it."""
    connection = Talk()
    packets = spaced(connection.open())
    for second in range(1, 41):
        exchange = [(0, modbus(second, 4)), (1, registers(second, 100))]
        packets += spaced([connection.send(*message) for message in exchange], second, 0)
    return packets


def shifted(packets, which, by):
    return [(time + by * (index in which), frame) for index, (time, frame) in enumerate(packets)]


@pytest.mark.parametrize("slice_s", [None, 1])
@pytest.mark.parametrize("by", [5, 110, 10**9, -110, -EPOCH])
def test_a_stray_stamp_changes_no_row(polling, by, slice_s):
    other = pcap(spaced([PING] * 80, step=0.5))
    table, summary = extract(pcap(shifted(polling, [42], by)), other, slice_s=slice_s)
    assert table.equals(extract(pcap(polling), other, slice_s=slice_s)[0])
    assert summary.warnings == [
        "1 packets are stamped far from their neighbours, and took their time"
    ]


@pytest.mark.parametrize("by", [5, 110])
def test_after_a_step_back_the_flow_goes_on_with_the_new_times(polling, by):
    table, summary = extract(pcap(shifted(polling, range(43, 99), -by)), slice_s=1)
    starts = [start.timestamp() - EPOCH for start in table["slice_start"].to_pylist()]
    assert starts == [*range(21), *range(21 - by, 41 - by)]
    assert table["first_seen"].equals(table["slice_start"])
    assert set(table["flow_id"].to_pylist()) == {1}
    assert table["grid_messages"].to_pylist() == [0] + [2] * 40
    assert table["pair_age_s"].to_pylist() == [*range(21), *range(20, 40)]
    assert len(summary.warnings) == 1
    assert "clock went back 1 times" in summary.warnings[0]


def test_a_run_of_late_packets_is_no_step():
    late = [(15 + n / 10, udp(1, 3, (5, 6))) for n in range(5)]
    table, summary = extract(pcap([(19, PING), (20, PING), *late, (20.5, PING)]))
    assert table["duration_us"].to_pylist() == [1.5e6, 4e5]
    assert (summary.out_of_order, len(summary.warnings)) == (5, 1)


def test_a_clock_that_swings_by_decades_overflows_nothing():
    times = [base + step for _ in range(9) for base in (2e9, -1e9) for step in (0, 1, 2)]
    rows = rows_of([(time, PING) for time in times])
    assert [row["duration_us"] for row in rows] == [2e6] * 18


@pytest.mark.parametrize("size", [1, 100, 1000])
def test_the_mending_does_not_depend_on_how_bytes_arrive(polling, size):
    capture = pcap(shifted(shifted(shifted(polling, [9], 110), [20], -50), range(43, 99), -110))
    engine = FlowEngine(["a"], slice_s=1)
    batches = [
        b for at in range(0, len(capture), size) for b in engine.feed(0, capture[at:][:size])
    ]
    table, summary = extract(capture, slice_s=1)
    assert pa.Table.from_batches(batches + engine.close()).equals(table)
    assert engine.summary == summary


def test_the_timeout_ends_rows_and_flows():
    rows = rows_of([(time, PING) for time in (0, 4, 8, 12, 16, 30)], timeout_s=10)
    assert [(row["flow_id"], row["fwd_packets"]) for row in rows] == [(1, 3), (1, 2), (2, 1)]


def test_a_heartbeat_brings_out_a_finished_row():
    engine = FlowEngine(["a"], timeout_s=10)
    (batch,) = engine.feed(0, pcapng([(0, PING), (8, PING), (9, None), (11, None)]))
    assert batch["fwd_packets"].to_pylist() == [2]


@pytest.mark.parametrize("timeout_s", [0, -1, float("nan"), 1e6])
def test_an_impossible_timeout_is_refused(timeout_s):
    with pytest.raises(UserError, match="timeout"):
        FlowEngine(["a"], timeout_s=timeout_s)
