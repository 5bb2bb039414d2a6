"""Find out which addresses are in use."""

from attacks.effects import answered
from attacks.frames import BROADCAST, arp
from attacks.interface import Attack, Effect, Foothold, Observations, Rate


class HostScan(Attack):
    """Sweep the grid's addresses, spare ones included, with ARP requests."""

    label = "probe"
    technique = "T0846"
    is_local = True
    victims = 0

    rate: Rate = 20

    async def run(self, foothold: Foothold) -> None:
        own = foothold.mac(foothold.device)
        addresses = [victim.ip for victim in foothold.victims] + list(foothold.spare_ips)
        foothold.rng.shuffle(addresses)
        claim = (foothold.device.ip, own)
        questions = [
            arp("who-has", sender=own, to=BROADCAST, claim=claim, target=ip) for ip in addresses
        ]
        async for count in foothold.ticks(self.rate):
            foothold.send(questions[count % len(questions)])

    def effect(self, seen: Observations) -> Effect:
        return answered(seen)
