"""Our Modbus outstation against pymodbus's client, and against requests that it would not send."""

import socket
import struct
from random import Random

import pytest
from pymodbus.client import ModbusTcpClient


def test_pymodbus_reads_and_operates(serve):
    breaker = serve("breaker-1", "modbus")
    with ModbusTcpClient("127.0.0.1", port=breaker.port) as client:
        registers = client.read_input_registers(0, count=6).registers
        volts, watts, vars_, setting = struct.unpack(">Hiih", struct.pack(">6H", *registers))
        reading = (volts / 1e4, watts / 1e3, vars_ / 1e3, setting)
        assert reading == pytest.approx(breaker.truth(), rel=0.02)
        assert client.read_input_registers(500).exception_code == 2
        assert client.read_device_information().information[0] == b"gridrange"
        assert client.read_coils(0).bits[0]
        assert not client.write_coil(0, False).isError()
        assert breaker.truth().voltage_pu == 0
        assert not client.write_coils(0, [True], device_id=255).isError()
    assert breaker.commands == [0, 1]


@pytest.mark.parametrize(
    ("name", "request_", "exception"),
    [
        ("breaker-1", "07 05 0000 0000", 0x0B),  # another unit
        ("breaker-1", "01 06 0000 0000", 2),  # a breaker has no holding register
        ("breaker-1", "01 05 0001 0000", 2),
        ("breaker-1", "01 05 0000 1234", 3),
        ("breaker-1", "01 05 0000", 3),
        ("breaker-1", "01 08 0004 0000", 1),  # listen only, which is for serial lines
        ("breaker-1", "01 63", 1),
        ("sensor-1", "01 05 0000 0000", 2),
        ("tap-changer-1", "01 05 0000 ff00", 2),
        ("tap-changer-1", "01 06 0000 0009", 3),
        ("tap-changer-1", "01 10 0000 0002 04 0001 0001", 2),
        ("tap-changer-1", "01 17 0050 0001 0000 0001 02 0001", 2),  # writes, and reads nowhere
        ("tap-changer-1", "01 04 0000 0000", 3),
    ],
)
def test_a_refused_request_moves_nothing(serve, name, request_, exception):
    station, body = serve(name, "modbus"), bytes.fromhex(request_)
    with socket.create_connection(("127.0.0.1", station.port), 10) as sock:
        sock.sendall(struct.pack(">HHH", 77, 0, len(body)) + body)
        assert sock.recv(99) == struct.pack(">HHHBBB", 77, 0, 3, body[0], body[1] | 128, exception)
    assert not station.commands


def test_any_request_gets_its_own_answer(serve):
    rng, station = Random(0), serve("tap-changer-1", "modbus")
    with socket.create_connection(("127.0.0.1", station.port), 10) as sock:
        for number in range(1500):
            function = rng.choice([1, 2, 3, 4, 5, 6, 15, 16, 22, 23, 43, rng.randrange(128)])
            data = rng.choices([0, 0, 0, 1, 1, 2, 4, 14, 255], k=rng.choice([0, 3, 3, 4, 6, 7, 11]))
            sock.sendall(struct.pack(">HHHBB", number, 0, 2 + len(data), 1, function) + bytes(data))
            answer = sock.recv(300)
            assert (int.from_bytes(answer[:2]), answer[6], answer[7] & 127) == (number, 1, function)
