"""Fill a device's link with datagrams."""

from pydantic import Field

from attacks.effects import starved
from attacks.interface import Attack, Effect, Foothold, Observations, Rate


class UdpFlood(Attack):
    """Send datagrams to a closed port, faster than the victim's radio link carries them."""

    label = "dos"
    technique = "T0814"

    rate: Rate = 900
    size: int = Field(900, ge=1, le=1400, description="Bytes in each datagram.")

    async def run(self, foothold: Foothold) -> None:
        port, payload = foothold.rng.randrange(1024, 65536), foothold.rng.randbytes(self.size)
        async for count in foothold.ticks(self.rate):
            foothold.datagram(foothold.victims[count % len(foothold.victims)], port, payload)

    def effect(self, seen: Observations) -> Effect:
        return starved(seen)
