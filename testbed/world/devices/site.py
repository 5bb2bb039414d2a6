"""What every device of a running emulation has around it."""

from dataclasses import dataclass, field
from random import Random

from powergrid.device_map import DeviceMap
from testbed.planning.plan import Device, Plan
from testbed.world.devices.plant import Plant
from testbed.world.journal import Clock, Journal
from testbed.world.networks.fabric import Fabric
from testbed.world.networks.host import Host


@dataclass(frozen=True)
class Site:
    """The plan, the network, the physical grid, the clock and the log."""

    plan: Plan
    fabric: Fabric
    plant: Plant
    clock: Clock
    journal: Journal
    _maps: dict[str, DeviceMap] = field(default_factory=dict, init=False)

    def points(self, device: Device) -> DeviceMap:
        """The point map of a field device that is not a meter."""
        if device.name not in self._maps:
            self._maps[device.name] = DeviceMap(self.plan.points(device))
        return self._maps[device.name]

    def host(self, device: Device) -> Host:
        """A device's namespace."""
        return self.fabric.hosts[device.name]

    def rng(self, purpose: str) -> Random:
        """A random stream that depends only on the seed and its purpose."""
        return Random(f"{self.plan.seed} {purpose}")
