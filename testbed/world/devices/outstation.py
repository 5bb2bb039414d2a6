"""A sensor or controller behind its protocol: instruments, an actuator and one slow processor."""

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
        self.rng = site.rng(f"{device.name} instruments")
        self._busy_until_s = 0.0

    def read(self) -> Reading:
        """Measure."""
        return self.site.plant.measure(self.device, self.rng)

    def command(self, setting: int, peer: str) -> bool:
        """Operate, and say whether that was possible."""
        before = self.site.plant.true_reading(self.device).setting
        try:
            self.site.plant.command(self.device, setting)
        except ValueError:
            return False
        self.site.journal.note("command", self.device.name, peer=peer, before=before, after=setting)
        return True

    def answer(self, stream: Stream, data: bytes) -> None:
        """Reply once this request has had its turn. One that finds the queue full gets nothing."""
        now = self.site.clock.now()
        if self._busy_until_s - now < _LONGEST_QUEUE_S:
            work_s = self.device.response_ms / 1000 * self.rng.lognormvariate(0, 0.35)
            self._busy_until_s = max(self._busy_until_s, now) + work_s
            stream.write_later(self._busy_until_s - now, data)
