"""Our IEC 104 outstation against c104's master, and against frames that it would not send."""

import math
import socket
import struct
import time

import pytest

from testbed.world.devices.protocols import iec104_link

STARTDT, STARTED, STOPDT, STOPPED, TESTFR, TESTED = (
    bytes([0x68, 4, function, 0, 0, 0]) for function in (0x07, 0x0B, 0x13, 0x23, 0x43, 0x83)
)
NEGATIVE, TEST = 0x40, 0x80


@pytest.fixture
def c104():
    return pytest.importorskip("c104")


@pytest.fixture
def connect(c104, serve, eventually):
    client = c104.Client(tick_rate_ms=50)

    def start(name):
        outstation = serve(name, "iec104")
        # Left to start data transfer by itself, c104 races with its own connecting thread.
        connection = client.add_connection("127.0.0.1", outstation.port, c104.Init.MUTED)
        station = connection.add_station(1)
        points = [station.add_point(address, c104.Type.M_ME_NC_1) for address in (1, 2, 3, 4)]
        client.start()
        eventually(lambda: connection.state == c104.ConnectionState.OPEN_MUTED)
        connection.unmute()
        eventually(lambda: connection.state == c104.ConnectionState.OPEN)
        return outstation, connection, station, points

    yield start
    client.stop()


def test_c104_interrogates_tests_and_sets_the_clock(connect, eventually):
    breaker, connection, _, points = connect("breaker-1")
    assert connection.interrogation(1)
    assert connection.clock_sync(1)
    assert connection.test(1)
    assert points[0].read()
    eventually(lambda: points[3].value)
    assert [point.value for point in points] == pytest.approx(breaker.truth(), rel=0.02)
    assert not connection.interrogation(2)


@pytest.mark.parametrize("mode", ["DIRECT", "SELECT_AND_EXECUTE"])
@pytest.mark.parametrize("kind", ["SC_NA", "SC_TA", "DC_NA", "DC_TA", "RC_NA", "SE_NB", "SE_TC"])
def test_c104_operates(c104, connect, eventually, kind, mode):
    value, setting = {
        "SC": (False, 0), "DC": (c104.Double.OFF, 0), "RC": (c104.Step.LOWER, -1),
        "SE": (c104.Int16(-3) if kind == "SE_NB" else -3.0, -3),
    }[kind[:2]]  # fmt: skip
    outstation, connection, station, points = connect("tap-changer-1" if setting else "breaker-1")
    assert connection.clock_sync(1)
    command = station.add_point(
        100, getattr(c104.Type, f"C_{kind}_1"), command_mode=getattr(c104.CommandMode, mode)
    )
    command.value = value
    assert command.transmit(c104.Cot.ACTIVATION)
    assert outstation.commands == [setting]
    eventually(lambda: points[3].value == setting and bool(points[0].value) == bool(setting))


class Peer:
    """A master that sends what it is told to."""

    def __init__(self, outstation, start=True):
        self.sock = socket.create_connection(("127.0.0.1", outstation.port), 10)
        self.sent = self.received = 0
        if start:
            self.sock.sendall(STARTDT)
            assert self.frame() == STARTED

    def frame(self):
        """The next frame, or nothing if the outstation has hung up."""
        head = self.sock.recv(2, socket.MSG_WAITALL)
        frame = head and head + self.sock.recv(head[1], socket.MSG_WAITALL)
        self.received += bool(frame) and not frame[2] & 1
        return frame

    def acknowledge(self):
        self.sock.sendall(struct.pack("<BBHH", 0x68, 4, 1, 2 * self.received))

    def send(self, kind, value, cause=6, station=1, address=100):
        numbers = (2 * self.sent, 2 * self.received)
        body = struct.pack("<HHBBBBHHx", *numbers, kind, 1, cause, 9, station, address) + value
        self.sock.sendall(bytes([0x68, len(body)]) + body)
        self.sent += 1

    def causes(self, *request, **fields):
        """Of the answers to a request. A test command marks where they end."""
        self.send(*request, **fields)
        self.send(107, bytes(9), address=0)
        answers = []
        while (frame := self.frame())[6:7] != bytes([107]):
            answers += [frame] if frame[6:] else []
        assert all(answer[9] == 9 for answer in answers)  # the originator's address
        return [answer[8] for answer in answers]

    def is_quiet(self):
        """Whether a link test is answered before anything else comes."""
        self.sock.sendall(TESTFR)
        return self.frame() == TESTED


def stamp(minute):
    return struct.pack("<H5B", 0, minute, 12, 1, 6, 26)


@pytest.mark.parametrize(
    ("name", "kind", "value", "fields", "causes"),
    [
        ("breaker-1", 45, b"\x80", {}, [7]),  # a select
        ("breaker-1", 45, b"\x00", {"cause": 8}, [9 | NEGATIVE]),
        ("breaker-1", 45, b"\x00", {"cause": 6 | TEST}, [7 | TEST, 10 | TEST]),
        ("breaker-1", 45, b"\x00", {"cause": 6 | NEGATIVE}, [45 | NEGATIVE]),
        ("breaker-1", 45, b"\x00", {"cause": 3}, [45 | NEGATIVE]),
        ("breaker-1", 45, b"\x00", {"station": 2}, [46 | NEGATIVE]),
        ("breaker-1", 45, b"\x00", {"station": 65535}, [46 | NEGATIVE]),
        ("breaker-1", 45, b"\x00", {"address": 101}, [47 | NEGATIVE]),
        ("breaker-1", 45, b"", {}, [44 | NEGATIVE]),
        ("breaker-1", 46, b"\x00", {}, [7 | NEGATIVE]),
        ("breaker-1", 46, b"\x03", {}, [7 | NEGATIVE]),
        ("breaker-1", 50, bytes(5), {}, [47 | NEGATIVE]),
        ("breaker-1", 51, bytes(4), {}, [44 | NEGATIVE]),
        ("breaker-1", 100, b"\x14", {"address": 0, "station": 65535}, [7, 20, 10]),
        ("breaker-1", 100, b"\x15", {"address": 0}, [7, 10]),
        ("sensor-1", 45, b"\x00", {}, [47 | NEGATIVE]),
        ("tap-changer-1", 45, b"\x01", {}, [47 | NEGATIVE]),
        ("tap-changer-1", 50, struct.pack("<fB", 1, 0x80), {}, [7]),
        ("tap-changer-1", 50, struct.pack("<fB", 9, 0x80), {}, [7 | NEGATIVE]),
        ("tap-changer-1", 50, struct.pack("<fx", math.inf), {}, [7 | NEGATIVE]),
        ("tap-changer-1", 50, struct.pack("<fx", math.nan), {}, [7 | NEGATIVE]),
    ],
)
def test_what_is_no_order_to_execute_moves_nothing(serve, name, kind, value, fields, causes):
    outstation = serve(name, "iec104", period_s=60)
    assert Peer(outstation).causes(kind, value, **fields) == causes
    assert not outstation.commands


def test_a_selection_can_be_withdrawn_and_admits_no_other_value(serve):
    peer = Peer(breaker := serve("breaker-1", "iec104", period_s=60))
    assert peer.causes(45, b"\x80") + peer.causes(45, b"\x80", cause=8) == [7, 9]
    assert peer.causes(45, b"\x81") + peer.causes(45, b"\x00") == [7, 7 | NEGATIVE]
    assert not breaker.commands


def test_a_late_command_is_passed_over_once_the_clock_is_set(serve):
    peer = Peer(breaker := serve("breaker-1", "iec104", period_s=60))
    assert peer.causes(103, stamp(30), address=0) == [7]
    assert peer.causes(58, b"\x00" + stamp(28)) == []
    assert peer.causes(58, b"\x01" + stamp(30)) == [7, 10]
    assert breaker.commands == [1]


@pytest.mark.parametrize("fault", ["not started", "stopped", "sent", "received"])
def test_a_frame_out_of_turn_closes_the_connection(serve, fault):
    peer = Peer(breaker := serve("breaker-1", "iec104", period_s=60), fault != "not started")
    if fault == "stopped":
        peer.sock.sendall(STOPDT)
        assert peer.frame() == STOPPED
    setattr(peer, fault, 5)
    peer.send(45, b"\x00")
    assert peer.frame() == b""
    assert not breaker.commands


def test_twelve_frames_wait_for_acknowledgement_and_so_does_stopping(serve):
    peer = Peer(serve("breaker-1", "iec104", period_s=0.02))
    for _ in range(2):
        peer.acknowledge()
        assert all(peer.frame()[6] == 13 for _ in range(12))
        time.sleep(0.1)
        assert peer.is_quiet()
    peer.sock.sendall(STOPDT)
    assert peer.is_quiet()
    peer.acknowledge()
    assert peer.frame() == STOPPED


def test_the_timers_acknowledge_test_and_give_up(serve, monkeypatch):
    for timer, seconds in (("T1_S", 1), ("T2_S", 0.1), ("T3_S", 0.4)):
        monkeypatch.setattr(iec104_link, timer, seconds)
    peer = Peer(serve("breaker-1", "iec104", period_s=60))
    peer.causes(103, stamp(30), address=0)
    peer.send(58, b"\x00" + stamp(28))  # gets no answer that could acknowledge it
    frames = [peer.frame(), peer.frame()]
    assert {struct.pack("<BBHH", 0x68, 4, 1, 6), TESTFR} == set(frames)
    peer.sock.sendall(TESTED)
    assert [peer.frame(), peer.frame()] == [TESTFR, b""]

    deaf = Peer(serve("breaker-1", "iec104", period_s=0.02))
    while frame := deaf.frame():
        if frame == TESTFR:
            deaf.sock.sendall(TESTED)
    assert deaf.received == 12
