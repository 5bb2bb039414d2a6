"""An outstation on loopback, for any master to talk to."""

import asyncio
import queue
import threading
import time
from contextlib import suppress
from types import SimpleNamespace

import pytest

from testbed.planning.planner import make_plan
from testbed.planning.scenario import load_scenario
from testbed.world.devices.outstation import Outstation
from testbed.world.devices.plant import Plant
from testbed.world.devices.protocols import spoken_by
from testbed.world.devices.site import Site
from testbed.world.devices.stream import FAULTS, Stream
from testbed.world.journal import Clock

PLAN = make_plan(load_scenario("benign"), "benign", grid_name="substation")


@pytest.fixture
def serve():
    """Starts a device. A fault that would end a run fails the test."""
    stops, faults = [], []

    def start(name, protocol, period_s=0.1):
        changes = {"protocol": protocol, "period_s": period_s, "response_ms": 0.2}
        device, plant = PLAN.by_name[name].model_copy(update=changes), Plant(PLAN)
        ready, commands = queue.Queue(), []
        journal = SimpleNamespace(note=lambda *_, **details: commands.append(details["after"]))

        async def main():
            loop, stop, tasks = asyncio.get_running_loop(), asyncio.Event(), []
            loop.set_exception_handler(lambda _loop, context: faults.append(context))
            site = Site(PLAN, None, plant, Clock(int(time.time())), journal)
            outstation = Outstation(device, site)

            class Attended(Stream):
                def connection_made(self, transport):
                    super().connection_made(transport)
                    tasks.append(loop.create_task(self.attend(transport)))

                async def attend(self, transport):
                    try:
                        with suppress(*FAULTS):
                            await spoken_by(device).serve(outstation, self)
                    except BaseException as error:
                        if not isinstance(error, asyncio.CancelledError):
                            faults.append(error)
                    transport.close()

            server = await loop.create_server(lambda: Attended("127.0.0.1", 0), "127.0.0.1", 0)
            stops.append((lambda: loop.call_soon_threadsafe(stop.set), thread))
            ready.put((server.sockets[0].getsockname()[1], outstation.points))
            await stop.wait()
            server.close()

        thread = threading.Thread(target=lambda: asyncio.run(main()), daemon=True)
        thread.start()
        port, points = ready.get(timeout=30)
        return SimpleNamespace(
            device=device, port=port, points=points, commands=commands,
            truth=lambda: plant.true_reading(device),
        )  # fmt: skip

    yield start
    for stop, thread in stops:
        stop()
        thread.join()
    assert not faults


@pytest.fixture
def eventually():
    def wait(condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    return wait
