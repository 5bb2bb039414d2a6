"""What attacks leave in the `link`, `repetition`, `host`, `radio` and `grid` groups."""

import random

import pytest

from tests.capture.flows import samples
from tests.capture.flows.samples import beacon, management, modbus, publish, registers, talk
from tests.capture.flows.traffic import (
    ACK,
    FIN,
    SYN,
    Talk,
    arp,
    ethernet,
    extract,
    mac,
    pcap,
    pick,
    rows_of,
    spaced,
    tcp,
    udp,
)

MIDDLE = 66
ALARMS = [
    *("arp_unsolicited_replies", "arp_conflicts", "binding_changes", "src_mac_mismatches"),
    *("dst_mac_mismatches", "relayed_packets", "altered_packets", "repeated_frames"),
    *("stale_segments", "stale_timestamps", "other_connection_payloads", "other_host_payloads"),
    *("grid_sequence_regressions", "grid_sequence_jumps", "grid_malformed", "retransmissions"),
]


def alarms(rows):
    return {name: total for name in ALARMS if (total := sum(row[name] for row in rows))}


def via(frame, src, dst):
    return ethernet(src, dst, 0x0800, frame[14:])


@pytest.fixture
def polling():
    """A connection, and its first ten seconds."""
    connection = Talk()
    packets = spaced([arp(1, 1, 2), arp(2, 2, 1), *connection.open()])
    for second in range(1, 10):
        exchange = [(0, modbus(second, 4)), (1, registers(second, 100 + second % 2, 7))]
        packets += spaced([connection.send(*message) for message in exchange], second)
    return connection, packets


def test_ordinary_polling_raises_nothing(polling):
    rows = rows_of(polling[1], slice_s=1)
    assert alarms(rows) == {}
    expected = {
        "flag": "S1",
        "serror_rate": 0,
        "dst_host_serror_rate": 0,
        "dst_host_count": 1,
        "duration": 8,
        "new_pair": 0,
        "pair_age_s": 8.98,
        "src_ip_age_s": 9,
        "mac_age_s": 9,
        "silence_before_s": 0.99,
        "response_time_s": 0.01,
        "dst_open_connections": 1,
        "mac_claimed_addresses": 1,
        "modbus_new_targets": 0,
        "conflicting_mac": None,
    }
    assert pick(rows[-1], expected) == pytest.approx(expected)
    assert (rows[1]["new_pair"], rows[2]["modbus_new_targets"]) == (1, 1)


def test_hosts_that_have_no_address_yet_do_not_contest_one():
    unnumbered = [udp(host, 255, (68, 67), bytes([host]) * 9) for host in (1, 2)]
    assert alarms(rows_of(spaced([f[:26] + bytes(4) + f[30:] for f in unnumbered]))) == {}


def test_poisoning_and_tampering(polling):
    connection, packets = polling
    request, answer = connection.send(0, modbus(10, 4)), connection.send(1, registers(10, 100, 7))
    packets += spaced([arp(2, 2, 1, by=MIDDLE), arp(2, 1, 2, by=MIDDLE)], 10)
    relay = [via(request, 1, MIDDLE), via(request, MIDDLE, 2), via(answer, 2, MIDDLE)]
    packets += spaced([*relay, via(answer[:-1] + b"\x63", MIDDLE, 1)], 11)
    *_, poison, poll = rows_of(packets, slice_s=1)
    assert alarms([poison]) == {
        "arp_unsolicited_replies": 2,
        "arp_conflicts": 2,
        "binding_changes": 2,
    }
    assert poison["mac_claimed_addresses"] == 2
    assert alarms([poll]) == {
        "src_mac_mismatches": 2,
        "dst_mac_mismatches": 2,
        "relayed_packets": 2,
        "altered_packets": 1,
        "retransmissions": 2,
    }
    assert poison["conflicting_mac"] == poll["conflicting_mac"] == mac(MIDDLE)
    assert (poll["src_mac"], poll["dst_mac"], poll["grid_messages"]) == (mac(1), mac(2), 2)


@pytest.mark.parametrize("has_own_address", [False, True])
def test_only_a_newcomer_soon_inherits_a_silent_address(has_own_address):
    packets = [(0, udp(1, 2, (1, 2))), *[(1, udp(MIDDLE, 2, (1, 2)))] * has_own_address]
    packets += [(time, udp(1, 2, (1, 2), macs=(MIDDLE, 2))) for time in (10, 40, 50)]
    rows = rows_of(packets, slice_s=1)[-3:]
    assert [row["src_mac_mismatches"] for row in rows] == [1, has_own_address, has_own_address]
    assert [row["binding_changes"] for row in rows] == [0, not has_own_address, 0]
    assert rows[0]["owner_silence_s"] == 10


def test_replayed_frames(polling):
    packets = polling[1]
    last = rows_of([*packets, (20, packets[7][1])], slice_s=1)[-1]
    signs = ("repeated_frames", "stale_segments", "stale_timestamps", "grid_sequence_regressions")
    assert alarms([last]) == dict.fromkeys((*signs, "retransmissions"), 1)
    assert last["repeated_frame_age_s"] == 18


def test_a_plain_retransmission_is_not_a_replay(polling):
    connection, packets = polling
    request = connection.send(0, modbus(10, 4))
    connection.next[0] -= 12
    packets += [(10, request), (10.2, connection.send(0, modbus(10, 4)))]
    assert alarms(rows_of(packets, slice_s=1)) == {"retransmissions": 1}


def test_a_command_replayed_on_a_new_connection(polling):
    packets = polling[1] + spaced(talk(502, (0, modbus(5, 4)), client=MIDDLE), 30)
    last = rows_of(packets, slice_s=1)[-1]
    signs = ("other_connection_payloads", "other_host_payloads")
    assert alarms([last]) == dict.fromkeys(signs, 1)
    assert (last["new_pair"], last["copied_payload_age_s"]) == (1, pytest.approx(25.03))


def test_a_spoofed_flood_shows_and_does_not_erase_what_is_known(polling):
    connection, packets = polling
    rng, syn = random.Random(0), tcp(MIDDLE, 2, (1024, 502), SYN)
    flood = [syn[:26] + b"\x0a" + rng.randbytes(3) + syn[30:] for _ in range(40_000)]
    packets += [*spaced(flood, 10, 1e-4), (14, connection.send(0, modbus(10, 4)))]
    columns = ["dst_packets_per_s", "count", "serror_rate", "src_ip_age_s", "pair_age_s"]
    table = extract(pcap(packets), slice_s=1)[0].select(columns)
    (last,) = table[-1:].to_pylist()
    assert list(last.values()) == pytest.approx([10_000, 511, 1, 14, 14], rel=0.01)


def test_a_slow_scan_adds_up():
    packets = [(5 * port, tcp(1, 2, (40000, port), SYN)) for port in range(1, 40)]
    last = rows_of(packets, slice_s=1)[-1]
    assert (last["count"], last["dst_host_count"], last["dst_host_serror_rate"]) == (1, 39, 1)
    assert last["src_new_pairs_per_min"] == last["src_flows_per_min"] == pytest.approx(13, abs=1)


def test_open_connections_fall_on_closing_and_on_silence():
    talks = [Talk(client_port=port) for port in range(5000, 5005)]
    packets = spaced([frame for each in talks for frame in each.open()])
    packets += spaced([talks[0].send(way, flags=FIN | ACK) for way in (0, 1)], 1)
    packets += spaced(Talk().open(), 300)
    assert [row["dst_open_connections"] for row in rows_of(packets, slice_s=1)[-3:]] == [5, 4, 1]


def grid(messages, reads, writes, management, exceptions, code, **rest):
    counts = (messages, reads, writes, management, exceptions, code)
    names = ("messages", "reads", "writes", "management", "exceptions", "function_code")
    return {f"grid_{name}": count for name, count in zip(names, counts, strict=True)} | rest


GRID = {
    502: grid(7, 2, 1, 1, 1, 6, service="modbus", modbus_quantity=5, grid_sequence_regressions=1),
    1883: grid(
        5, 0, 0, 0, 1, 8, service="mqtt", mqtt_connects=1, mqtt_publishes=1, mqtt_subscribes=1
    ),
    2404: grid(
        5, 1, 1, 1, 1, 45, service="iec104", grid_sequence_jumps=1, grid_distinct_functions=3
    ),
    20000: grid(4, 1, 1, 1, 1, 5, service="dnp3", grid_sequence_jumps=0),
    4712: grid(4, 1, 0, 1, 1, 4, service="c37118", grid_sequence_regressions=1),
    80: grid(0, 0, 0, 0, 0, -1, http_requests=4, http_auth_failures=2, http_errors=1),
}


@pytest.mark.parametrize("port", GRID)
def test_grid_messages(port):
    (row,) = rows_of(spaced(talk(port, *samples.DIALOGUES[port])))
    assert pick(row, GRID[port]) == GRID[port]
    assert row["grid_malformed"] == 0


def test_a_message_may_span_segments():
    long = modbus(1, 16, bytes(200))
    (row,) = rows_of(
        spaced(talk(502, (0, long[:50]), (0, long[50:] + modbus(2, 3)), (0, b"?" * 9)))
    )
    assert (row["grid_messages"], row["grid_reads"], row["grid_malformed"]) == (2, 1, 1)


def test_a_borrowed_mqtt_identity():
    messages = (0, samples.connect("meter")), (0, publish("meters/1", "5"))
    frames = talk(1883, *messages) + talk(1883, *messages, client=3)
    assert [row["mqtt_borrowed_names"] for row in rows_of(spaced(frames))] == [0, 2]


@pytest.mark.parametrize("port", [502, 1883])
def test_a_false_reading_jumps(port):
    connection, packets = Talk(port=port), []
    for second, value in enumerate([1000, 1004] * 6 + [1204]):
        messages = [(0, modbus(second, 4)), (1, registers(second, 7, value))]
        if port == 1883:
            messages = [(0, publish("m", f'{{"id":"m1","t":{second},"v": -{value / 10}}}'))]
        packets += spaced([connection.send(*message) for message in messages], second)
    *usual, false = (row["reading_jump"] for row in rows_of(packets, slice_s=1))
    assert 0.5 < max(usual) <= 1
    assert false == pytest.approx(200 / (4 + 1.204))


def meter_rows(texts):
    """Each publication is acknowledged a second later, so it has two rows."""
    connection, packets = Talk(port=1883), []
    for number, text in enumerate(texts):
        packets += spaced([connection.send(0, publish("m", text))], 2 * number)
        packets += spaced([connection.send(1, flags=ACK)], 2 * number + 1)
    return rows_of(packets, slice_s=1)


def test_a_step_in_a_reading_shows_until_it_is_undone():
    values = [100, 101] * 4 + [60, 61, 60] + [102, 101]
    rows = meter_rows([f'{{"p":{value}}}' for value in values])
    shifts = [row["mqtt_reading_shift"] for row in rows]
    assert shifts == pytest.approx([0] * 16 + [41 / 101] * 6 + [0] * 4)


@pytest.mark.parametrize("values", [[100 * 1.03**n for n in range(30)], [9] * 8 + [0, 0, 10, 10]])
def test_drift_and_an_outage_are_no_steps(values):
    rows = meter_rows([f'{{"p":{value:.2f}}}' for value in values])
    assert not any(row["mqtt_reading_shift"] for row in rows)


def test_other_names_show_only_on_a_topic_whose_names_were_steady():
    rows = meter_rows([f'{{"site":"{site}","p":1}}' for site in "aaaaaabba"])
    assert [row["mqtt_other_words"] for row in rows] == [0] * 12 + [1] * 4 + [0] * 2
    rows = meter_rows([f'{{"at":"12:00:{second}"}}' for second in range(20)])
    assert not any(row["mqtt_other_words"] for row in rows)


def test_a_second_master_and_its_writes(polling):
    packets = polling[1]
    for second in (10, 11, 200):
        packets += spaced(talk(502, (0, modbus(1, 6)), client=3, client_port=second), second)
    names = ("grid_second_master", "second_master_writes_per_min")
    *own, first, second, heir = (
        tuple(row[name] for name in names) for row in rows_of(packets, slice_s=1)
    )
    assert (set(own), first, second, heir) == ({(0, 0)}, (1, 1), (1, 2), (0, 0))


@pytest.mark.parametrize("port", samples.REPORTS)
def test_the_numbers_of_a_report(port):
    (row,) = rows_of(spaced(talk(port, *samples.REPORTS[port])))
    numbers = [row[f"report_{number}"] for number in range(1, 7)]
    assert (row["report_numbers"], numbers) == (3, [1000, 2, 40000, 0, 0, 0])


def test_wifi_management_frames():
    subtypes = [0, 1, 2, 4, 5, 10, 11, 11, 12, 13]
    frames = [management(subtype, 9, 1, number=number) for number, subtype in enumerate(subtypes)]
    frames += [management(12, 9, 1, number=10, flags=0x48), management(12, 9, 1, number=3000)]
    (row,) = rows_of(spaced(frames), 127)
    expected = {
        "service": "wifi_management",
        "src_mac": mac(9),
        "dst_mac": mac(1),
        "src_ip": None,
        "wifi_associations": 3,
        "wifi_probe_requests": 1,
        "wifi_probe_responses": 1,
        "wifi_authentications": 2,
        "wifi_disassociations": 1,
        "wifi_deauthentications": 3,
        "wifi_unprotected_disconnects": 3,
        "wifi_protected_frames": 1,
        "wifi_actions": 1,
        "wifi_retries": 1,
        "wifi_sequence_jumps": 1,
        "wifi_signal_dbm": -61,
    }
    assert pick(row, expected) == expected


def test_a_rogue_access_point():
    packets = spaced([beacon(8), beacon(9, channel=6)])
    packets += spaced([beacon(8, number=1), beacon(7, b"cafe"), beacon(MIDDLE, secure=False)], 30)
    names = ("wifi_new_bssid_frames", "wifi_advert_changes", "wifi_ssid_access_points")
    found = [tuple(row[name] for name in names) for row in rows_of(packets, 127, slice_s=1)]
    assert found == [(0, 0, 1), (0, 0, 2), (0, 0, 2), (0, 0, 1), (1, 1, 3)]
