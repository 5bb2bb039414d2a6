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
from importlib import import_module
from multiprocessing import get_context
from typing import Any

import uvloop

from capture.errors import UserError
from testbed.planning.plan import Plan
from testbed.planning.scripts import definition
from testbed.world import containment, spool
from testbed.world.devices.operation import operate
from testbed.world.devices.plant import Plant
from testbed.world.devices.protocols import spoken_by
from testbed.world.devices.site import Site
from testbed.world.intrusion import Radios, run_attacks
from testbed.world.journal import Clock, Journal
from testbed.world.networks import NetworkName
from testbed.world.networks.attack_radio import AttackRadio
from testbed.world.networks.fabric import Fabric
from testbed.world.networks.host import Host
from testbed.world.networks.radios import new_radio, start_monitor
from testbed.world.sensor import Sensor

_FORK = get_context("fork")
_SENSOR_STOPPED = "the sensor stopped; is the disk full?"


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
    sensor = Sensor()
    if network != "wired":
        for channel in {bridge.channel for bridge in plan.access_points.values()}:
            assert channel
            start_monitor(new_radio().interface, channel)
        sensor.tap_air()
    layout = import_module(f"testbed.world.networks.{network.replace('-', '_')}").build(plan)
    fabric = Fabric(plan, layout)
    isolation = containment.require_closed_network(layout.hosts, plan.subnet)
    radios: Radios = {
        (number, name): AttackRadio(plan, number, name, layout.hosts[name])
        for number, attack in enumerate(plan.attacks)
        if definition(attack).needs_radio
        for name in attack.attackers
    }
    for device in plan.field_devices:  # imported now, so that it takes none of the scenario's time
        spoken_by(device)
    journal = Journal(spool.INSIDE / spool.JOURNAL)
    plant = Plant(plan)
    uvloop.run(fabric.associate())

    sensor.tap_network(plan, layout)
    ours, theirs = _FORK.Pipe()
    recorder = _FORK.Process(target=sensor.record, args=(theirs,), daemon=True)
    recorder.start()
    theirs.close()
    start = math.ceil(time.time() + 0.3)
    (spool.INSIDE / spool.STARTED).write_text(json.dumps(start))
    faults, told = _FORK.Pipe(duplex=False)
    attacks = _FORK.Process(
        target=run_attacks, args=(plan, fabric, plant, radios, start, told), daemon=True
    )
    if plan.attacks:
        attacks.start()

    outcome = {"start": start, "impairments": fabric.impairments, "isolation": isolation}

    async def scenario() -> None:
        fabric.watch(
            lambda name, bssid: journal.note("joined" if bssid else "left", name, bssid=bssid)
        )
        async with asyncio.TaskGroup() as group:
            group.create_task(_fail_on(recorder.sentinel, lambda: _SENSOR_STOPPED))
            group.create_task(_fail_on(faults.fileno(), faults.recv))
            await operate(Site(plan, fabric, plant, Clock(start), journal), group)
            ours.send("stop")
            outcome.update(ours.recv())
            if plan.attacks:
                attacks.join(timeout=10)
                if faults.poll():
                    raise UserError(faults.recv())
                if attacks.exitcode != 0:
                    raise UserError("the attacks' process did not finish")
            raise _FinishedError

    try:
        uvloop.run(scenario())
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
