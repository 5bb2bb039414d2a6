"""Eavesdrop from the middle, changing nothing."""

from attacks.effects import caused, delivery, names
from attacks.interception import PoisonInterval, intercept, pass_on
from attacks.interface import Attack, Effect, Foothold, Observations


class Relay(Attack):
    """Poison ARP, and pass every frame on unchanged."""

    label = "mitm"
    technique = "T0830"
    is_local = True

    poison_interval: PoisonInterval = 1.5

    async def run(self, foothold: Foothold) -> None:
        await intercept(foothold, self.poison_interval, pass_on(foothold))

    def effect(self, seen: Observations) -> Effect:
        poisoned = len({entry["device"] for entry in caused(seen, "poisoned")})
        relayed, delivered = seen.packets("relayed"), delivery(seen, seen.victims)
        summary = (
            f"{poisoned} of the victims' ARP caches named the attacker, which relayed {relayed} "
            f"frames of {names(seen.victims)}"
        )
        summary += "" if delivered is None else f" while {delivered:.0%} of its readings arrived"
        figures = {"poisoned_caches": poisoned, "relayed": relayed, "delivered": delivered}
        return Effect(poisoned > 0 and relayed > 0, summary, figures)
