"""Our DNP3 outstation against opendnp3's master, from the package yadnp3."""

import math
import queue
from types import SimpleNamespace

import pytest

dnp3 = pytest.importorskip("opendnp3")
Operation, Trip, Status = dnp3.OperationType, dnp3.TripCloseCode, dnp3.CommandStatus
Crob = dnp3.ControlRelayOutputBlock


@pytest.fixture
def connect(serve, eventually):
    manager, kept = dnp3.DNP3Manager(1), []

    def start(name):
        station, values = serve(name, "dnp3"), {}

        class Collector(dnp3.ISOEHandler):
            def Process(self, _header, points):  # noqa: N802
                values.update({point.index: point.value.value for point in points})

        channel = manager.AddTCPClient(
            name, dnp3.LogLevels(0), dnp3.ChannelRetry.Default(),
            [dnp3.IPEndpoint("127.0.0.1", station.port)], "127.0.0.1", None,
        )  # fmt: skip
        config = dnp3.MasterStackConfig()
        config.link.LocalAddr, config.link.RemoteAddr = 1, 10
        kept[:] = Collector(), dnp3.IMasterApplication()
        master = channel.AddMaster(name, *kept, config)
        master.Enable()
        eventually(lambda: len(values) == 4)

        def command(how, order, index=0):
            done = queue.Queue()
            getattr(master, how)(order, index, lambda result: done.put(result.to_list()[0].status))
            return done.get(timeout=30)

        return SimpleNamespace(**vars(station), values=values, command=command)

    yield start
    manager.Shutdown()


def test_an_integrity_poll_gives_the_reading(connect):
    breaker = connect("breaker-1")
    reading = [breaker.values[index] / per for index, per in enumerate((1e4, 1e3, 1e3, 1))]
    assert reading == pytest.approx(list(breaker.truth()), rel=0.02)


@pytest.mark.parametrize("how", ["DirectOperate", "SelectAndOperate"])
def test_a_breaker_follows_latches_and_trip_and_close(connect, how):
    breaker = connect("breaker-1")
    for order, setting in (
        (Crob(Operation.PULSE_ON, Trip.CLOSE), 1),
        (Crob(Operation.PULSE_ON, Trip.TRIP), 0),
        (Crob(Operation.PULSE_ON, Trip.CLOSE), 1),
        (Crob(Operation.LATCH_OFF), 0),
        (Crob(Operation.LATCH_ON), 1),
    ):
        assert breaker.command(how, order) == Status.SUCCESS
        assert breaker.truth().setting == setting
    assert len(breaker.commands) == 5  # so a select alone moved nothing
    assert breaker.command(how, Crob(Operation.LATCH_OFF, count=0)) == Status.SUCCESS
    for order, index in (
        (Crob(Operation.NUL), 0),
        (Crob(Operation.PULSE_ON), 0),
        (Crob(Operation.PULSE_OFF), 0),
        (Crob(Operation.LATCH_OFF, clear=True), 0),
        (Crob(Operation.LATCH_OFF), 1),
        (dnp3.AnalogOutputInt32(0), 0),
    ):
        assert breaker.command(how, order, index) == Status.NOT_SUPPORTED
    assert len(breaker.commands) == 5


@pytest.mark.parametrize("how", ["DirectOperate", "SelectAndOperate"])
def test_a_tap_takes_set_points_in_its_range(connect, how):
    tap = connect("tap-changer-1")
    for order, status in (
        (dnp3.AnalogOutputInt16(-3), Status.SUCCESS),
        (dnp3.AnalogOutputFloat32(2), Status.SUCCESS),
        (dnp3.AnalogOutputInt32(9), Status.OUT_OF_RANGE),
        (dnp3.AnalogOutputDouble64(math.inf), Status.OUT_OF_RANGE),
        (Crob(Operation.LATCH_ON), Status.NOT_SUPPORTED),
    ):
        assert tap.command(how, order) == status
    assert tap.commands == [-3, 2]
