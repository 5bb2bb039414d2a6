"""A sensor or controller behind its protocol: instruments, an actuator and one slow processor."""

import asyncio
import math
from collections.abc import Callable

from powergrid.feeder import SETTINGS
from powergrid.telemetry import Reading
from testbed.planning.plan import Device
from testbed.world.devices.site import Site
from testbed.world.devices.stream import Stream

_LONGEST_QUEUE_S = 2.0


class Outstation:
    """What each protocol's server is given."""

    def __init__(self, device: Device, site: Site) -> None:
        self.device = device
        self.site = site
        self.points = site.points(device)
        self.rng = site.rng(f"{device.name} instruments")
        self._busy_until_s = 0.0
        self._loop = asyncio.get_running_loop()

    def read(self) -> Reading:
        """Measure."""
        return self.site.plant.measure(self.device, self.rng)

    def setting(self) -> float:
        """Where the actuator stands."""
        return self.site.plant.true_reading(self.device).setting

    def accepts(self, number: float) -> bool:
        """Whether the actuator can go where this number, written to its point, would send it."""
        if not self.points.control or not math.isfinite(number):
            return False
        element = self.site.plan.feeder.elements[self.points.control.point.element]
        lowest, _, highest = SETTINGS[element.kind]
        return lowest <= round(self.points.control.quantity(number)) <= highest

    def command(self, number: float, stream: Stream) -> bool:
        """Operate, and say whether that was possible."""
        if not (self.points.control and self.accepts(number)):
            return False
        before, after = self.setting(), round(self.points.control.quantity(number))
        self.site.plant.command(self.device, after)
        self.site.journal.note(
            "command", self.device.name, peer=stream.peer, peer_port=stream.peer_port,
            before=before, after=after,
        )  # fmt: skip
        return True

    def answer(self, stream: Stream, data: bytes) -> None:
        """Reply once this request has had its turn."""
        self.in_turn(stream.write_if_open, data)

    def in_turn(self, send: Callable[..., None], *messages: bytes) -> None:
        """Send when the processor gets to it. Work that finds the queue full is dropped."""
        now = self.site.clock.now()
        if self._busy_until_s - now < _LONGEST_QUEUE_S:
            work_s = self.device.response_ms / 1000 * self.rng.lognormvariate(0, 0.35)
            self._busy_until_s = max(self._busy_until_s, now) + work_s
            self._loop.call_later(self._busy_until_s - now, send, *messages)
