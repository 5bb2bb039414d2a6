"""Small captures in the ways of real devices and networks, and their right values."""

import pytest

import gridrange
from tests.capture.flows.traffic import CASES, extract, packets_in

TOTALS = {
    "header-apart": {"grid_messages": 60, "grid_writes": 30},
    "chunked-answer": {"grid_messages": 60},
    "random-transaction-ids": {"grid_sequence_regressions": 0, "grid_sequence_jumps": 0},
    "modbus-on-5020": {"grid_messages": 60},
    "dnp3-split-header": {"grid_reads": 5},
    "dnp3-two-outstations": {"grid_sequence_regressions": 0, "grid_sequence_jumps": 0},
    "dnp3-refused-operate": {"grid_exceptions": 1},
    "iec104-rtu-dials-out": {"grid_writes": 5},
    "mqtt3-iso-time-steady": {"reading_jump": 0},
    "wifi-ppi": {"grid_messages": 60},
    "wifi-amsdu": {"grid_writes": 5},
    "erspan": {"grid_messages": 60},
}
VALUES = {
    "chunked-answer": {
        "holding:0": [2300],
        "holding:1": [120],
        "holding:2": [30],
        "holding:3": [1],
    },
    "modbus-pipelined-jump": {"holding:0": [1000, 9000]},
    "dnp3-binary-first": {"BI:0": [1], "AI:0": [1234]},
    "iec104-scaled": {"1": [1234]},
    "mqtt5-topic-alias": {"v": [230, 2300]},
    "mqtt3-iso-time-steady": {"Voltage": [230]},
}


def case(name):
    return CASES / "messages" / f"{name}.pcap"


@pytest.mark.parametrize("name", TOTALS)
def test_counts(name):
    table, summary = extract(case(name))
    totals = {column: sum(table[column].to_pylist()) for column in TOTALS[name]}
    assert (totals, summary.skipped) == (TOTALS[name], {})
    assert sum(table["grid_messages"].to_pylist()) > 0


@pytest.mark.parametrize("name", VALUES)
def test_values(name):
    found = gridrange.readings(case(name)).groupby("point")["value"].unique().map(list).to_dict()
    assert {point: found.get(point) for point in VALUES[name]} == VALUES[name], found


@pytest.mark.parametrize("name", ["modbus-pipelined-jump", "mqtt5-topic-alias"])
def test_a_step_is_seen(name):
    assert max(extract(case(name))[0]["reading_jump"].to_pylist()) > 100


@pytest.mark.parametrize("name", ["wifi-ppi", "erspan"])
def test_the_inner_flow_is_the_only_one(name):
    table, _ = extract(case(name))
    assert (table["service"].to_pylist(), packets_in(table)) == (["modbus"], 93)


def test_random_transaction_ids_raise_no_alert():
    assert gridrange.detect(case("random-transaction-ids")).alerts == []
