"""What attacks that run on a compromised meter have in common."""

from collections.abc import Callable
from contextlib import suppress

from attacks.interface import Attack, Device, Foothold
from powergrid.telemetry import MeterReport


class MeterAttack(Attack):
    """An attack by a meter's own firmware."""

    label = "injection"
    technique = "T1692.002"
    from_victim = True

    @staticmethod
    def can_target(device: Device) -> bool:
        return device.protocol == "mqtt"


async def misreport(foothold: Foothold, falsify: Callable[[MeterReport], MeterReport]) -> None:
    """Make this meter's reports in its place, at its usual pace and under its own name."""
    with foothold.take_over(), suppress(OSError):
        async with foothold.publisher(foothold.device.name) as broker:
            async for _ in foothold.ticks(1 / foothold.device.period_s, jitter=0.04):
                broker.publish(falsify(foothold.report()))
