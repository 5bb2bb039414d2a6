"""False data that contradicts the rest of the grid."""

from pydantic import Field

from attacks.effects import misled
from attacks.interface import Effect, Foothold, Observations
from attacks.misreporting import MeterAttack, misreport
from powergrid.telemetry import MeterReport


class FalseData(MeterAttack):
    """A compromised meter scales its voltage, which the residual test should notice."""

    scale: float = Field(1.08, ge=0, le=3, description="What the voltage is multiplied by.")

    async def run(self, foothold: Foothold) -> None:
        def falsify(report: MeterReport) -> MeterReport:
            voltage_pu = report.reading.voltage_pu * self.scale
            return report._replace(reading=report.reading._replace(voltage_pu=voltage_pu))

        await misreport(foothold, falsify)

    def effect(self, seen: Observations) -> Effect:
        return misled(seen, "voltage_pu")
