"""A meter that claims to be somewhere else."""

from attacks.effects import caused, names
from attacks.interface import Effect, Foothold, Observations
from attacks.misreporting import MeterAttack, misreport


class FalseLocation(MeterAttack):
    """A compromised meter sends its own readings under another bus's name."""

    async def run(self, foothold: Foothold) -> None:
        site = foothold.rng.choice(
            [b for b in foothold.feeder.buses_kv if b != foothold.report().site]
        )
        await misreport(foothold, lambda report: report._replace(site=site))

    def effect(self, seen: Observations) -> Effect:
        filed = caused(seen, "other-site")
        summary = f"{len(filed)} reports of {names(seen.victims)} were filed under another site"
        return Effect(bool(filed), summary, {"reports": len(filed)})
