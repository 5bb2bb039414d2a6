"""Our outstations against other projects' masters, on loopback."""

import asyncio
import queue
import threading
import time
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import pytest
from pymodbus.client import ModbusTcpClient

from powergrid.telemetry import Reading
from testbed.planning.planner import make_plan
from testbed.planning.scenario import load_scenario
from testbed.world.devices.outstation import Outstation
from testbed.world.devices.plant import Plant
from testbed.world.devices.protocols import spoken_by
from testbed.world.devices.site import Site
from testbed.world.devices.stream import FAULTS, Stream
from testbed.world.journal import Clock

PLAN = make_plan(load_scenario("benign"), "benign", grid_name="substation")


def breaker(protocol):
    return next(d for d in PLAN.field_devices if d.kind == "breaker" and d.protocol == protocol)


@contextmanager
def serving(device):
    """Yields the port on which the device listens, and a way to see its true state."""
    plant, ready = Plant(PLAN), queue.Queue()

    async def main():
        loop, stop = asyncio.get_running_loop(), asyncio.Event()
        site = Site(
            PLAN, None, plant, Clock(int(time.time())), SimpleNamespace(note=lambda *a, **k: None)
        )
        outstation, tasks = Outstation(device, site), []

        async def attend(stream):
            await asyncio.sleep(0.01)
            with suppress(*FAULTS):
                await spoken_by(device).serve(outstation, stream)

        def accept():
            stream = Stream("127.0.0.1")
            tasks.append(loop.create_task(attend(stream)))
            return stream

        server = await loop.create_server(accept, "127.0.0.1", 0)
        ready.put((server.sockets[0].getsockname()[1], lambda: loop.call_soon_threadsafe(stop.set)))
        await stop.wait()
        server.close()

    thread = threading.Thread(target=lambda: asyncio.run(main()), daemon=True)
    thread.start()
    port, stop = ready.get(timeout=30)
    try:
        yield port, lambda: plant.true_reading(device)
    finally:
        stop()
        thread.join()


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_pymodbus_reads_and_operates():
    with (
        serving(breaker("modbus")) as (port, truth),
        ModbusTcpClient("127.0.0.1", port=port) as client,
    ):
        registers = client.read_input_registers(0, count=6).registers
        assert Reading.from_registers(registers) == pytest.approx(truth(), rel=0.02)
        assert client.read_input_registers(500).exception_code == 2
        assert client.write_register(0, 7).exception_code == 3
        assert client.read_device_information().information[0] == b"gridrange"
        assert not client.write_coil(0, False).isError()
        assert truth().voltage_pu == 0


def test_c104_reads_and_operates():
    c104 = pytest.importorskip("c104")
    with serving(breaker("iec104")) as (port, truth):
        client = c104.Client()
        connection = client.add_connection("127.0.0.1", port, c104.Init.INTERROGATION)
        station = connection.add_station(1)
        points = [station.add_point(address, c104.Type.M_ME_NC_1) for address in (1, 2, 3, 4)]
        command = station.add_point(100, c104.Type.C_SC_NA_1)
        client.start()
        try:
            eventually(lambda: points[3].value)
            assert [point.value for point in points] == pytest.approx(truth(), rel=0.02)
            eventually(lambda: connection.state == c104.ConnectionState.OPEN)
            command.value = False
            assert command.transmit(c104.Cot.ACTIVATION)
            assert truth().voltage_pu == 0
            eventually(lambda: points[0].value == 0)  # by the next cyclic report
        finally:
            client.stop()


def test_opendnp3_reads_and_operates():
    dnp3 = pytest.importorskip("opendnp3")
    values = {}

    class Collector(dnp3.ISOEHandler):
        def Process(self, _header, points):  # noqa: N802
            values.update({point.index: point.value.value for point in points})

    with serving(breaker("dnp3")) as (port, truth):
        manager, collector, application = (
            dnp3.DNP3Manager(1),
            Collector(),
            dnp3.IMasterApplication(),
        )
        try:
            channel = manager.AddTCPClient(
                "test", dnp3.LogLevels(0), dnp3.ChannelRetry.Default(),
                [dnp3.IPEndpoint("127.0.0.1", port)], "127.0.0.1", None,
            )  # fmt: skip
            config = dnp3.MasterStackConfig()
            config.link.LocalAddr, config.link.RemoteAddr = 1, 10
            master = channel.AddMaster("test", collector, application, config)
            master.Enable()
            eventually(lambda: len(values) == 4)
            assert Reading.from_integers(values) == pytest.approx(truth(), rel=0.02)
            trip = dnp3.ControlRelayOutputBlock(dnp3.OperationType.LATCH_OFF)
            master.DirectOperate(trip, 0, lambda _result: None)
            eventually(lambda: truth().voltage_pu == 0)
        finally:
            manager.Shutdown()


@pytest.mark.parametrize("protocol", ["modbus", "iec104", "dnp3"])
@pytest.mark.parametrize(("kind", "setting"), [("breaker", 0), ("tap-changer", -3)])
def test_our_master_reads_and_operates(protocol, kind, setting):
    device = PLAN.by_name[f"{kind}-1"].model_copy(update={"protocol": protocol, "period_s": 0.1})

    async def converse(port):
        loop = asyncio.get_running_loop()
        _, stream = await loop.create_connection(lambda: Stream("127.0.0.1"), "127.0.0.1", port)
        master = spoken_by(device).Master(stream, device, Site(PLAN, *[None] * 4).rng("test"))
        await master.start()
        await master.command(setting)
        return await master.read()

    with serving(device) as (port, truth):
        reading = asyncio.run(asyncio.wait_for(converse(port), 30))
        assert reading.setting == setting
        assert reading == pytest.approx(truth(), rel=0.02)
