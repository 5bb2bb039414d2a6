"""Operate a controller without being its master."""

import asyncio
from contextlib import suppress

from attacks.effects import operated
from attacks.interface import Attack, Device, Effect, Foothold, Observations, Rate
from powergrid.feeder import SETTINGS


class UnauthorisedCommand(Attack):
    """Open a breaker, or drive a tap or set-point to its lowest, in the device's own protocol."""

    label = "injection"
    technique = "T1692.001"

    rate: Rate = 0.15

    @staticmethod
    def can_target(device: Device) -> bool:
        return device.kind not in ("meter", "sensor", "phasor-unit")

    async def run(self, foothold: Foothold) -> None:
        async for _ in foothold.ticks(self.rate):
            for victim in foothold.victims:
                lowest = SETTINGS[foothold.feeder.elements[victim.element or ""].kind][0]
                with suppress(OSError, ValueError):
                    async with asyncio.timeout(3), foothold.session(victim) as master:
                        await master.command(lowest)

    def effect(self, seen: Observations) -> Effect:
        return operated(seen)
