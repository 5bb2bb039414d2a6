"""Energy theft."""

import numpy as np
from pydantic import Field

from attacks.effects import error, misled
from attacks.interface import Effect, Foothold, Observations
from attacks.misreporting import MeterAttack, misreport
from powergrid.telemetry import MeterReport, Reading


class UnderReport(MeterAttack):
    """A compromised meter reports only a share of the power that it measures."""

    share: float = Field(0.5, ge=0, le=1, description="The share of the power that is reported.")

    async def run(self, foothold: Foothold) -> None:
        def falsify(report: MeterReport) -> MeterReport:
            voltage, power, reactive, setting = report.reading
            reading = Reading(voltage, power * self.share, reactive * self.share, setting)
            return report._replace(reading=reading)

        await misreport(foothold, falsify)

    def effect(self, seen: Observations) -> Effect:
        succeeded, summary, figures = misled(seen, "power_kw")
        hidden_kws = sum(
            -error(seen, victim, "power_kw") * np.sum(seen.series(victim, "power_kw"))
            for victim in seen.victims
        )
        return Effect(
            succeeded, summary, figures | {"unbilled_kwh": round(float(hidden_kws) / 3600, 4)}
        )
