"""Benign events. Each shows a sign that an intruder shows too, and is labelled benign."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from random import Random

from testbed.planning.plan import Device, Event
from testbed.planning.workers import event_rng, worker
from testbed.world.devices.control_centre import ControlCentre
from testbed.world.devices.dispatcher import Dispatcher
from testbed.world.devices.machine import Machine
from testbed.world.devices.office import MAX_FILE_BYTES
from testbed.world.devices.protocols import http, modbus, session
from testbed.world.devices.site import Site
from testbed.world.devices.stream import FAULTS

_PATIENCE_S = 4


@dataclass(frozen=True)
class Events:
    """Plays events. Each kind that is not the medium's is the method of its name."""

    site: Site
    machines: dict[str, Machine]
    centre: ControlCentre
    dispatcher: Dispatcher

    async def play(self, event: Event) -> None:
        """Wait for an event's time, and make it happen."""
        site = self.site
        await site.clock.until(event.start)
        site.journal.note("event", event.device, kind=event.kind, duration=event.duration)
        if event.kind in ("fade", "interference", "roam"):
            await self._on_cable(event, site.plan.by_name[event.device])
            return
        action = getattr(self, event.kind.replace("-", "_"))
        rng = event_rng(site.plan, event)
        # Only these two are done from another host, which is the stream's first draw.
        by = [worker(site.plan, event, rng)] if event.kind in ("switching", "login") else []
        await action(site.plan.by_name[event.device], event.duration, rng, *by)

    async def reboot(self, device: Device, duration_s: float, rng: Random) -> None:
        """A device restarts."""
        await self.machines[device.name].restart(duration_s)

    async def replacement(self, device: Device, duration_s: float, rng: Random) -> None:
        """A device is swapped for one with a new hardware address."""
        await self.machines[device.name].restart(duration_s, replaced=True)

    async def reconnect_storm(self, device: Device, duration_s: float, rng: Random) -> None:
        """The broker restarts, or a power dip restarts every field device on an access point."""
        neighbours = [d for d in self.site.plan.field_devices if d.uplink == device.uplink]
        affected = neighbours if device.wireless else [device]
        await asyncio.gather(*(self.reboot(other, duration_s, rng) for other in affected))

    async def firmware(self, device: Device, duration_s: float, rng: Random) -> None:
        """A device downloads an image as fast as its link allows."""
        size = min(round(duration_s * rng.uniform(30_000, 60_000)), MAX_FILE_BYTES)
        with suppress(*FAULTS):
            await http.fetch(
                self.site.host(device), self.site.plan.by_name["server"], f"/firmware/{size}"
            )

    async def switching(self, breaker: Device, duration_s: float, rng: Random, by: Device) -> None:
        """An operator opens a breaker for a while, from the control centre or the workstation."""
        self.dispatcher.hold_open_until_s[breaker.name] = self.site.clock.now() + duration_s
        if by.kind == "control-centre":
            self.centre.orders[breaker.name] = 0
            return
        host, points = self.site.host(by), self.site.points(breaker)
        with suppress(*FAULTS):
            async with asyncio.timeout(_PATIENCE_S), session(host, breaker, points, rng) as master:
                if rng.random() < 0.5:
                    await master.read()
                await master.command(0)

    async def line_fault(self, breaker: Device, duration_s: float, rng: Random) -> None:
        """Protection trips a breaker, and the control centre closes it when the fault is gone."""
        self.dispatcher.hold_open_until_s[breaker.name] = self.site.clock.now() + duration_s
        self.site.plant.command(breaker, 0)

    async def inventory(self, workstation: Device, duration_s: float, rng: Random) -> None:
        """The workstation pings every field device, and asks each what it is."""
        host, devices = self.site.host(workstation), self.site.plan.field_devices
        for device in rng.sample(devices, len(devices)):
            await self.machines[workstation.name].housekeeper.ping(device)
            with suppress(*FAULTS):
                async with asyncio.timeout(_PATIENCE_S):
                    if device.protocol == "modbus":
                        async with session(host, device, self.site.points(device), rng) as master:
                            assert isinstance(master, modbus.Master)
                            await master.identify()
                    elif device.has_page:
                        await http.fetch(host, device, "/about")
            await asyncio.sleep(duration_s / len(devices))

    async def login(self, device: Device, duration_s: float, rng: Random, by: Device) -> None:
        """A technician signs in to a maintenance page, sometimes at the second or third try."""
        host = self.site.host(by)
        typos = rng.choices((0, 1, 2), (6, 3, 1))[0]
        with suppress(*FAULTS):
            await http.fetch(host, device, "/")
            for password in [device.password[1:]] * typos + [device.password]:
                await asyncio.sleep(duration_s * rng.uniform(0.1, 0.3))
                await http.log_in(host, device, password)
            await http.fetch(host, device, "/settings")

    async def _on_cable(self, event: Event, device: Device) -> None:
        """What stands in for the medium's events on the `wired` network."""
        fabric = self.site.fabric
        if event.kind == "roam":
            fabric.roam(device, event.towards or device.uplink)
            await asyncio.sleep(event.duration)
            fabric.roam(device, device.uplink)
            return
        worse = {
            "loss_percent": min(1.2 * event.strength_db, 100),
            "delay_ms": device.link.delay_ms + 3 * event.strength_db,
            "jitter_ms": event.strength_db / 2,
        }
        fabric.impair(device, device.link.model_copy(update=worse))
        await asyncio.sleep(event.duration)
        fabric.impair(device, device.link)
