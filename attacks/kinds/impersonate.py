"""Claim a meter's identity."""

import asyncio
from contextlib import suppress

from attacks.effects import misled
from attacks.interface import Attack, Device, Effect, Foothold, Observations, Rate
from powergrid.telemetry import MeterReport, Reading


class Impersonate(Attack):
    """Connect under a meter's client id, which throws it off the broker, and report no load."""

    label = "injection"
    technique = "T1692.002"

    rate: Rate = 0.5

    @staticmethod
    def can_target(device: Device) -> bool:
        return device.protocol == "mqtt"

    async def run(self, foothold: Foothold) -> None:
        await asyncio.gather(*(self._claim(foothold, victim) for victim in foothold.victims))

    async def _claim(self, foothold: Foothold, victim: Device) -> None:
        rng, site = foothold.rng, foothold.feeder.elements[victim.element or ""].bus
        ticks = foothold.ticks(self.rate / len(foothold.victims))
        async for _ in ticks:  # the true meter takes its session back whenever it reconnects
            with suppress(OSError):
                async with foothold.publisher(victim.name) as broker:
                    while True:
                        reading = Reading(rng.gauss(1, 0.001), rng.uniform(0.01, 0.05), 0.01, 0)
                        broker.publish(MeterReport(victim.name, site, foothold.now(), reading))
                        if await anext(ticks, None) is None:
                            return

    def effect(self, seen: Observations) -> Effect:
        return misled(seen, "power_kw")
