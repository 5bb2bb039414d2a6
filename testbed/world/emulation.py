"""The first process of a run's world, under either engine: build, capture, run, report.

Nothing is torn down. When this process ends, its namespaces or its guest end with it.
"""

import asyncio
import json
import logging
import math
import os
import resource
import time
import traceback
from collections.abc import Callable
from functools import partial
from importlib import import_module
from multiprocessing import get_context
from typing import Any

from capture.errors import UserError
from testbed.planning.plan import Plan
from testbed.world import containment, loop, spool
from testbed.world.devices.operation import operate
from testbed.world.devices.plant import Plant
from testbed.world.devices.programs import publish_names
from testbed.world.devices.protocols import spoken_by
from testbed.world.devices.site import Site
from testbed.world.intrusion import Radios, run_attacks
from testbed.world.journal import Clock, Journal
from testbed.world.medium.process import carry, register
from testbed.world.networks import NetworkName
from testbed.world.networks.attack_radio import AttackRadio, planted_radios
from testbed.world.networks.fabric import Fabric
from testbed.world.networks.host import Host
from testbed.world.sensor import Sensor

_FORK = get_context("fork")
_STOPPED = "{} stopped; is the disk full?"


class _Helper:
    """A process that works until it is told to stop, and then sends what it has counted."""

    def __init__(self, work: Callable[..., None], *arguments: Any) -> None:
        self.pipe, theirs = _FORK.Pipe()
        self._process = _FORK.Process(target=work, args=(*arguments, theirs), daemon=True)
        self._process.start()
        self.sentinel = self._process.sentinel
        theirs.close()


def main(network: NetworkName) -> None:
    """Run the plan in the spool, and leave the outcome or the fault there."""
    logging.basicConfig(level=logging.ERROR)
    try:
        containment.require_empty_world()
        outcome = _emulate(
            Plan.model_validate_json((spool.INSIDE / spool.PLAN).read_bytes()), network
        )
    except Exception as error:
        traceback.print_exc()
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        outcome = {"error": str(error) if isinstance(error, UserError | OSError) else repr(error)}
    (spool.INSIDE / spool.OUTCOME).write_text(json.dumps(outcome))


def _emulate(plan: Plan, network: NetworkName) -> dict[str, Any]:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    Host(os.getpid(), "lo").sysctl(
        {f"ipv6/conf/{scope}/disable_ipv6": 1 for scope in ("all", "default")}
    )
    helpers: dict[str, _Helper] = {}
    if network != "wired" and plan.access_points:
        helpers["the radio medium"] = _Helper(carry, plan, register())
    layout = import_module(f"testbed.world.networks.{network.replace('-', '_')}").build(plan)
    fabric = Fabric(plan, layout)
    isolation = containment.require_closed_network(layout.hosts | layout.routers, plan.subnet)
    radios: Radios = {
        (each.number, each.attacker): AttackRadio(plan, each, layout.hosts[each.attacker])
        for each in planted_radios(plan)
    }
    publish_names(plan)
    held = {name: host.namespace for name, host in (layout.hosts | layout.routers).items()}
    (spool.INSIDE / spool.NAMESPACES).write_text(json.dumps(held))
    for device in plan.field_devices:  # imported now, so that it takes none of the scenario's time
        spoken_by(device)
    journal = Journal(spool.INSIDE / spool.JOURNAL)
    plant = Plant(plan)
    loop.run(fabric.associate())

    sensor = _Helper(Sensor(plan, layout).record)
    start = math.ceil(time.time() + 0.3)
    for helper in helpers.values():
        helper.pipe.send(start)
    helpers["the sensor"] = sensor
    (spool.INSIDE / spool.STARTED).write_text(json.dumps(start))
    faults, told = _FORK.Pipe(duplex=False)
    attacks = _FORK.Process(
        target=run_attacks, args=(plan, fabric, plant, radios, start, told), daemon=True
    )
    if plan.attacks:
        attacks.start()

    outcome: dict[str, Any] = {"start": start, "isolation": isolation}
    outcome["impairments"] = fabric.impairments

    async def scenario() -> None:
        fabric.watch(
            lambda name, bssid: journal.note("joined" if bssid else "left", name, bssid=bssid)
        )
        async with asyncio.TaskGroup() as group:
            for name, helper in helpers.items():
                group.create_task(_fail_on(helper.sentinel, partial(_STOPPED.format, name)))
            group.create_task(_fail_on(faults.fileno(), faults.recv))
            await operate(Site(plan, fabric, plant, Clock(start), journal), group)
            for helper in helpers.values():
                helper.pipe.send("stop")
                for name, counts in helper.pipe.recv().items():
                    outcome.setdefault(name, {}).update(counts)
            if plan.attacks:
                attacks.join(timeout=10)
                if faults.poll():
                    raise UserError(faults.recv())
                if attacks.exitcode != 0:
                    raise UserError("the attacks' process did not finish")
            raise _FinishedError

    try:
        loop.run(scenario())
    except* _FinishedError:
        outcome["kernel"] = os.uname().release
    return outcome


async def _fail_on(descriptor: int, cause: Callable[[], str]) -> None:
    readable = asyncio.Event()
    asyncio.get_running_loop().add_reader(descriptor, readable.set)
    await readable.wait()
    raise UserError(cause())


class _FinishedError(Exception):
    """Ends every task of the scenario."""
