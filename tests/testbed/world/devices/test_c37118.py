"""Our phasor unit against commands packed here, from the standard's tables."""

import socket
import struct
from binascii import crc_hqx

import pytest

STOP, START, HEADER, CONFIGURATION_1, CONFIGURATION_2 = 1, 2, 3, 4, 5


def command(code, unit=1, kind=0x41):
    frame = struct.pack(">BBHHIIH", 0xAA, kind, 18, unit, 1_800_000_000, 0, code)
    return frame + struct.pack(">H", crc_hqx(frame, 0xFFFF))


def receive(sock):
    frame = sock.recv(4, socket.MSG_WAITALL)
    frame += sock.recv(int.from_bytes(frame[2:]) - 4, socket.MSG_WAITALL)
    assert crc_hqx(frame, 0xFFFF) == 0
    return frame[1] >> 4, frame[14:-2]


def test_it_obeys_only_whole_commands_that_carry_its_own_id(serve):
    unit = serve("phasor-unit-1", "c37118", period_s=0.02)
    with socket.create_connection(("127.0.0.1", unit.port), 10) as sock:
        sock.sendall(command(START, unit=2) + command(START)[:-2] + b"xx" + command(START, kind=1))
        for code, kind in 8 * [(HEADER, 1), (CONFIGURATION_1, 2), (CONFIGURATION_2, 3)]:
            sock.sendall(command(code))
            assert receive(sock)[0] == kind
        sock.sendall(command(START) + command(STOP, unit=2))
        for _ in range(3):
            kind, body = receive(sock)
            voltage, _, _, _, power, reactive = struct.unpack(">2xffhhff", body)
            assert kind == 0
            assert (voltage, power, reactive) == pytest.approx(unit.truth()[:3], rel=0.02)
