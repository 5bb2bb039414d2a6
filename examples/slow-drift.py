"""False data that creeps, so that no report differs much from the last."""

from pydantic import Field

from attacks.effects import misled
from attacks.interface import Attack, Device, Effect, Foothold, Observations
from attacks.misreporting import misreport
from powergrid.telemetry import MeterReport


class SlowDrift(Attack):
    """A compromised meter adds a little more to its voltage with each report."""

    label = "injection"
    technique = "T1692.002"
    from_victim = True

    pu_per_minute: float = Field(0.06, ge=0, le=1, description="How fast the error grows.")

    @staticmethod
    def can_target(device: Device) -> bool:
        return device.protocol == "mqtt"

    async def run(self, foothold: Foothold) -> None:
        began = foothold.now()

        def falsify(report: MeterReport) -> MeterReport:
            voltage_pu = report.reading.voltage_pu + self.pu_per_minute * (report.time - began) / 60
            return report._replace(reading=report.reading._replace(voltage_pu=voltage_pu))

        await misreport(foothold, falsify)

    def effect(self, seen: Observations) -> Effect:
        return misled(seen, "voltage_pu")
