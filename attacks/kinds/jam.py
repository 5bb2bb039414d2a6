"""Drown a channel."""

from pydantic import Field

from attacks.effects import starved
from attacks.interface import (
    RADIO_DISTANCE_M,
    Attack,
    Device,
    Distance,
    Effect,
    Foothold,
    Observations,
)

_BURST_S = 0.012


class Jam(Attack):
    """Send junk without waiting for the air. Radios that hear it hold back, or are not heard."""

    label = "dos"
    technique = "T1695.003"
    needs_radio = True

    duty: float = Field(1, gt=0, le=1, description="The share of the time in which it sends.")
    distance_m: Distance = RADIO_DISTANCE_M

    @staticmethod
    def can_target(device: Device) -> bool:
        return device.wireless

    async def run(self, foothold: Foothold) -> None:
        # A little too often, so that at full duty the next burst is always waiting.
        async for _ in foothold.ticks(1.02 * self.duty / _BURST_S, jitter=1 - self.duty):
            foothold.jam(_BURST_S)

    def effect(self, seen: Observations) -> Effect:
        return starved(seen)
