"""Find out which services devices offer."""

from attacks.effects import answered
from attacks.frames import syn
from attacks.interface import Attack, Effect, Foothold, Observations, Rate

_LIKELY_PORTS = (21, 22, 23, 80, 102, 443, 502, 1883, 2404, 4712, 4840, 8080, 20000, 44818)


class PortScan(Attack):
    """Send a connection request to each industrial port, and then to the low ports in turn."""

    label = "probe"
    technique = "T0846"
    victims = 4

    rate: Rate = 40

    async def run(self, foothold: Foothold) -> None:
        own, rng = foothold.mac(foothold.device), foothold.rng
        ports = rng.sample(_LIKELY_PORTS, len(_LIKELY_PORTS)) + rng.sample(range(1, 1025), 1024)
        targets = [(foothold.mac(victim) + own, victim.ip) for victim in foothold.victims]
        async for count in foothold.ticks(self.rate):
            turn, which = divmod(count, len(targets))
            macs, ip = targets[which]
            foothold.send(
                syn(macs, foothold.device.ip, ip, ports[turn % len(ports)], rng.randbytes(12))
            )

    def effect(self, seen: Observations) -> Effect:
        return answered(seen)
