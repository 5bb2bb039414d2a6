"""Run the grid for the scenario's time: its devices, its events, and its physics each second."""

import asyncio

import numpy as np

from testbed.world import spool
from testbed.world.devices import field, office
from testbed.world.devices.control_centre import ControlCentre
from testbed.world.devices.dispatcher import CYCLE_S, Dispatcher
from testbed.world.devices.events import Events
from testbed.world.devices.machine import Machine, Work
from testbed.world.devices.programs import run_program
from testbed.world.devices.site import Site
from testbed.world.linux import write_through
from testbed.world.states import STATE


async def operate(site: Site, group: asyncio.TaskGroup) -> None:
    """Start everything in `group`, and return when the time is up."""
    centre = ControlCentre(site)
    dispatcher = Dispatcher(centre)
    work: dict[str, Work] = {
        "control-centre": centre.work,
        "broker": office.broker,
        "server": office.server,
        "workstation": office.computer,
        "laptop": office.computer,
        "meter": field.meter,
    }
    await site.clock.until(0)
    machines = {
        device.name: Machine(device, work.get(device.kind, field.outstation), site, group)
        for device in site.plan.devices
    }
    events = Events(site, machines, centre, dispatcher)
    for event in site.plan.events:
        group.create_task(events.play(event))
    for program in site.plan.programs:
        group.create_task(run_program(program, site))

    rows = np.array([site.plant.row(device) for device in site.plan.field_devices])
    with (spool.INSIDE / spool.STATES).open("wb", buffering=1 << 16) as states:
        for second in range(1, int(site.plan.duration_s) + 1):
            await site.clock.until(second)
            states.write(_snapshot(second, rows, site, centre, dispatcher))
            site.plant.advance(second)
            if second % CYCLE_S == 0:
                write_through(states)  # also for the live view
                dispatcher.cycle()
    await site.clock.until(site.plan.duration_s)


def _snapshot(
    second: int, rows: np.ndarray, site: Site, centre: ControlCentre, dispatcher: Dispatcher
) -> bytes:
    """The truth beside what the control centre believes, at the end of a second."""
    state = np.empty(len(rows), STATE)
    state["time"] = site.clock.start + second
    state["true"] = site.plant.state[rows]
    state["reported"] = centre.told[rows]
    state["reported_age_s"] = second - centre.measured_at_s[rows]
    state["readings"] = centre.timely[rows]
    centre.timely[:] = 0
    estimate = dispatcher.estimate
    state["estimated"] = estimate.readings[rows, :2] if estimate else np.nan
    state["bad_data"] = bool(estimate and estimate.bad_data)
    return state.tobytes()
