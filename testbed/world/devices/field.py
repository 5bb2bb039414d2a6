"""The work of field devices: meters publish, and the rest serve their protocol."""

import asyncio
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from urllib.parse import parse_qs

from testbed.planning.plan import Device
from testbed.planning.zones import PORTS
from testbed.world.capacities import MAX_CONNECTIONS
from testbed.world.devices.outstation import Outstation
from testbed.world.devices.protocols import http, spoken_by
from testbed.world.devices.protocols.housekeeping import Housekeeper
from testbed.world.devices.protocols.mqtt import broker_session
from testbed.world.devices.site import Site
from testbed.world.devices.stream import FAULTS, Stream, listen

_MAX_UNACKNOWLEDGED = 3


async def meter(device: Device, site: Site, housekeeper: Housekeeper) -> None:
    """Report to the broker every period, reconnecting when it stops acknowledging."""
    rng, plant, broker = site.rng(f"{device.name} reports"), site.plant, site.plan.by_name["broker"]
    row, clock = plant.row(device), site.clock
    while True:
        if not plant.taken_over[row]:
            await housekeeper.look_up(broker)
            with suppress(*FAULTS):
                async with broker_session(site.host(device), broker, device.name) as session:
                    await asyncio.sleep(rng.uniform(0, min(device.period_s, 3)))
                    while not plant.taken_over[row]:
                        if session.unacknowledged > _MAX_UNACKNOWLEDGED:
                            raise TimeoutError
                        session.publish(plant.report(device, clock.epoch(), rng))
                        await clock.until(clock.now() + device.period_s * rng.uniform(0.96, 1.04))
        await asyncio.sleep(rng.uniform(1, 4))


async def outstation(device: Device, site: Site, housekeeper: Housekeeper) -> None:
    """Serve the device's protocol and its maintenance page."""
    assert device.protocol
    host, serve = site.host(device), partial(spoken_by(device).serve, Outstation(device, site))
    async with asyncio.TaskGroup() as group:
        group.create_task(listen(host, PORTS[device.protocol], serve, MAX_CONNECTIONS))
        if device.has_page:
            page = partial(_maintenance_page, device, site)
            group.create_task(listen(host, http.PORT, page, MAX_CONNECTIONS))


async def _maintenance_page(device: Device, site: Site, stream: Stream) -> None:
    def respond(target: str, body: bytes) -> tuple[int, bytes]:
        if target != "/login":
            rows = "".join(
                f"<tr><td>point {n}</td><td>ok</td></tr>" for n in range(9 * len(target))
            )
            return HTTPStatus.OK, f"<h1>{device.name}</h1><table>{rows}</table>".encode()
        accepted = parse_qs(body.decode()).get("password") == [device.password]
        site.journal.note(
            "login", device.name, peer=stream.peer, peer_port=stream.peer_port, accepted=accepted
        )
        if accepted:
            return HTTPStatus.OK, b"<p>Signed in.</p>"
        return HTTPStatus.UNAUTHORIZED, b"<p>Wrong user or password.</p>"

    await http.serve(stream, respond, 4 * device.response_ms / 1000)
