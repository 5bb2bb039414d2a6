"""The control centre's front end: it gathers readings, and delivers orders."""

import asyncio
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from powergrid.telemetry import MeterReport, Reading
from testbed.planning.plan import Device
from testbed.world.capacities import FILING_S, TIMELY_S
from testbed.world.devices.protocols import Master, session
from testbed.world.devices.protocols.housekeeping import Housekeeper
from testbed.world.devices.protocols.mqtt import broker_session
from testbed.world.devices.site import Site
from testbed.world.devices.stream import FAULTS

_POLL_TIMEOUT_S = 1.0
_MISSES_BEFORE_RECONNECTING = 3
_BOOT_S = 2  # for field devices to get their addresses
_LARGEST = 1e30  # of the numbers that a reading may hold


class ControlCentre:
    """What the control centre has been told, in arrays with a row for each feeder element."""

    def __init__(self, site: Site) -> None:
        self.site = site
        count = len(site.plant.index)
        self.told = np.full((count, len(Reading._fields)), np.nan)
        self.measured_at_s = np.full(count, np.nan)
        self.timely = np.zeros(count, dtype=int)
        """Readings that came on time, since the recorder last reset it."""
        self.orders: dict[str, int] = {}
        """Settings to send at each device's next turn."""
        self._life_s = np.zeros(count)
        for device in site.plan.field_devices:
            self._life_s[site.plant.row(device)] = 2 * device.period_s + 1

    def current(self) -> NDArray[np.float64]:
        """The readings, with NaN for any that is overdue."""
        fresh = self.site.clock.now() - self.measured_at_s <= self._life_s
        return np.where(fresh[:, None], self.told, np.nan)

    async def work(self, device: Device, site: Site, housekeeper: Housekeeper) -> None:
        """Keep a session with the broker, and with every sensor and controller."""
        async with asyncio.TaskGroup() as group:
            group.create_task(self._collect(device))
            for other in site.plan.field_devices:
                if other.protocol != "mqtt":
                    group.create_task(self._supervise(device, other))

    def _tell(self, device: Device, reading: Reading, age_s: float) -> None:
        voltage, power, reactive, setting = reading
        # A phasor unit has no setting, so that alone may be NaN.
        if not abs(voltage) + abs(power) + abs(reactive) + abs(age_s) < _LARGEST or (
            abs(setting) > _LARGEST
        ):
            return
        row = self.site.plant.row(device)
        self.told[row] = reading
        self.measured_at_s[row] = self.site.clock.now() - age_s
        self.timely[row] += age_s <= TIMELY_S

    async def _supervise(self, own: Device, device: Device) -> None:
        site, rng = self.site, self.site.rng(f"polling {device.name}")
        await asyncio.sleep(_BOOT_S + rng.uniform(0, min(device.period_s, 3)))
        while True:
            due_s = site.clock.now() + device.period_s
            try:
                async with session(site.host(own), device, site.points(device), rng) as master:
                    await self._converse(master, device)
            except FAULTS:
                site.journal.note("link-lost", device.name)
                due_s = site.clock.now() + rng.uniform(1, 3)
            await site.clock.until(due_s)

    async def _converse(self, master: Master, device: Device) -> None:
        clock, misses = self.site.clock, 0
        patience_s = _POLL_TIMEOUT_S + (0 if master.polled else device.period_s)
        while misses < _MISSES_BEFORE_RECONNECTING:
            asked_s = clock.now()
            try:
                async with asyncio.timeout(patience_s):
                    if device.name in self.orders:
                        await master.command(self.orders.pop(device.name))
                    self._tell(device, await master.read(), 0)
                misses = 0
            except TimeoutError:
                misses += 1
            if device.reconnects:
                return
            if master.polled:
                await clock.until(asked_s + device.period_s)
        raise TimeoutError

    async def _collect(self, own: Device) -> None:
        site = self.site
        while True:
            with suppress(*FAULTS):
                async with broker_session(
                    site.host(own), site.plan.by_name["broker"], own.name
                ) as mqtt:
                    busy_until_s = 0.0
                    async for payload in mqtt.messages("meters/#"):
                        self._file(payload)
                        busy_until_s = max(busy_until_s, site.clock.now()) + FILING_S
                        if busy_until_s > site.clock.now() + 5 * FILING_S:
                            await site.clock.until(busy_until_s)
            await asyncio.sleep(1)

    def _file(self, payload: bytes) -> None:
        """Believe whatever names a known meter, as many head-ends do, but log what is odd."""
        site = self.site
        with suppress(ValueError):
            report = MeterReport.decode(payload)
            meter = site.plan.by_name.get(report.meter)
            if meter and meter.element and meter.protocol == "mqtt":
                age_s = site.clock.epoch() - report.time
                if site.clock.now() - age_s < self.measured_at_s[site.plant.row(meter)] - 0.01:
                    site.journal.note("older-reading", meter.name, stamp=report.time, age_s=age_s)
                if report.site != site.plan.feeder.elements[meter.element].bus:
                    site.journal.note("other-site", meter.name, stamp=report.time, site=report.site)
                self._tell(meter, report.reading, age_s)
