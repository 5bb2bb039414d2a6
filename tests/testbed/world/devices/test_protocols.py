"""What holds for every protocol's outstation."""

import asyncio
import socket
from contextlib import suppress
from random import Random

import pytest

from testbed.world.devices.protocols import spoken_by
from testbed.world.devices.stream import Stream


def converse(station, setting=None):
    """Our own master's reading after any command, and each message that it sent."""
    sent = []

    class Recorded(Stream):
        def write(self, data):
            sent.append(data)
            super().write(data)

        write_if_open = write

    async def main():
        address = ("127.0.0.1", station.port)
        loop = asyncio.get_running_loop()
        transport, stream = await loop.create_connection(lambda: Recorded(*address), *address)
        master = spoken_by(station.device).Master(stream, station.device, station.points, Random(1))
        await master.start()
        if setting is not None:
            await master.command(setting)
        reading = await master.read()
        transport.close()
        return reading

    return asyncio.run(asyncio.wait_for(main(), 30)), sent


@pytest.mark.parametrize("protocol", ["modbus", "iec104", "dnp3"])
@pytest.mark.parametrize(("name", "setting"), [("breaker-1", 0), ("tap-changer-1", -3)])
def test_our_master_reads_and_operates(serve, protocol, name, setting):
    station = serve(name, protocol)
    reading, _ = converse(station, setting)
    assert reading.setting == setting
    assert reading == pytest.approx(station.truth(), rel=0.02)


@pytest.mark.parametrize("protocol", ["modbus", "iec104", "dnp3", "c37118"])
def test_garbled_requests_do_not_end_the_run(serve, protocol):
    station = serve("phasor-unit-1" if protocol == "c37118" else "tap-changer-1", protocol)
    _, sent = converse(station, None if protocol == "c37118" else 1)
    rng = Random(protocol)
    for _ in range(300):
        garbled = bytearray(b"".join(sent))
        for _ in range(rng.randint(1, 3)):
            garbled[rng.randrange(len(garbled))] = rng.choice([0, 0x7F, 0xFF, rng.randrange(256)])
        with socket.create_connection(("127.0.0.1", station.port), 10) as sock, suppress(OSError):
            sock.sendall(garbled)
            sock.shutdown(socket.SHUT_WR)
            while sock.recv(4096):
                pass
    assert converse(station)[0][:3] == pytest.approx(station.truth()[:3], rel=0.02)
