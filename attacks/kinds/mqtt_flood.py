"""Bury the meters' reports under junk at the broker."""

from contextlib import suppress

from attacks.effects import starved
from attacks.interface import Attack, Device, Effect, Foothold, Observations, Rate
from powergrid.telemetry import MeterReport, Reading


class MqttFlood(Attack):
    """Publish reports from made-up meters, faster than the control centre can file them."""

    label = "dos"
    technique = "T0814"
    victims = 0

    rate: Rate = 600

    @staticmethod
    def can_target(device: Device) -> bool:
        return device.protocol == "mqtt"

    async def run(self, foothold: Foothold) -> None:
        rng = foothold.rng
        with suppress(OSError):
            async with foothold.publisher(f"meter-{rng.randrange(1000, 9999)}") as broker:
                async for _ in foothold.ticks(self.rate):
                    reading = Reading(rng.gauss(1, 0.02), rng.uniform(0, 9), rng.uniform(0, 3), 0)
                    meter = f"meter-{rng.randrange(1000, 9999)}"
                    broker.publish(MeterReport(meter, "pillar", foothold.now(), reading))

    def effect(self, seen: Observations) -> Effect:
        return starved(seen)
