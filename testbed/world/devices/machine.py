"""A device's life: it boots, joins the network, does its work, and can lose power."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from testbed.planning.plan import Device
from testbed.world.devices.protocols.housekeeping import LEASE_S, Housekeeper
from testbed.world.devices.site import Site

Work = Callable[[Device, Site, Housekeeper], Coroutine[Any, Any, None]]
_CLOCK_CHECK_S = 128


class Machine:
    """Runs one device's work as a task of the emulation's group."""

    def __init__(self, device: Device, work: Work, site: Site, group: asyncio.TaskGroup) -> None:
        self.device = device
        self.rng = site.rng(f"{device.name} life")
        self.housekeeper = Housekeeper(device, site, self.rng)
        self._work, self._site, self._group = work, site, group
        self._mac = device.mac
        self._off = False
        self._task = group.create_task(self._live())

    async def restart(self, down_s: float, *, replaced: bool = False) -> None:
        """Go dark without a goodbye, and come back, perhaps as new hardware."""
        if self._off:
            return
        self._off, device = True, self.device
        self._site.journal.note("off", device.name, duration=down_s)
        self._site.fabric.unplug(device)
        self._task.cancel()
        await asyncio.sleep(max(down_s, 0.1))
        if replaced:
            self._mac = device.spare_mac if self._mac == device.mac else device.mac
        self._site.fabric.plug(device, self._mac)
        self._off, self._task = False, self._group.create_task(self._live())

    async def _live(self) -> None:
        device = self.device
        await self._site.fabric.joined(device.name)
        async with asyncio.TaskGroup() as group:
            if device.protocol or device.kind in ("laptop", "workstation"):
                await asyncio.sleep(self.rng.uniform(0.2, self._latest_boot_s()))
                await self.housekeeper.lease()
                group.create_task(self._every(LEASE_S / 2, self.housekeeper.renew))
            if device.kind != "server":
                group.create_task(self._every(_CLOCK_CHECK_S, self.housekeeper.set_clock))
            await self._work(device, self._site, self.housekeeper)

    def _latest_boot_s(self) -> float:
        """Linux remembers only four of a mesh's broadcasts that have the same number.

        All its points count from zero, so if they all asked for leases at once, those would loop.
        """
        plan = self._site.plan
        return 0.5 * len(plan.devices) if plan.in_mesh(self.device) else 1.5

    async def _every(self, period_s: float, chore: Callable[[], Coroutine[Any, Any, None]]) -> None:
        await asyncio.sleep(period_s * self.rng.uniform(0.02, 1))
        while True:
            await chore()
            await asyncio.sleep(period_s * self.rng.uniform(0.9, 1.1))
