"""False data built to pass the residual test (Liu, Ning and Reiter, CCS 2009)."""

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from attacks.effects import error, names
from attacks.interface import Effect, Foothold, Observations
from attacks.misreporting import MeterAttack, misreport
from powergrid.estimation import tolerances
from powergrid.flow import PowerFlow
from powergrid.telemetry import MeterReport, Reading

_NOTICEABLE = 0.1
_SOURCES = ("reported", "estimated")


class StealthyFalseData(MeterAttack):
    """Compromised meters agree on moving load among themselves, in a way no honest device sees.

    What they add to their readings is the difference between two power flows, so the readings
    still describe a state that the grid could be in.
    """

    victims = 6

    shift: float = Field(0.5, gt=0, le=2, description="The largest change, as a share of a rating.")

    async def run(self, foothold: Foothold) -> None:
        offset = self._offsets(foothold)[foothold.device.element or ""]

        def falsify(report: MeterReport) -> MeterReport:
            return report._replace(reading=Reading(*(report.reading + offset).tolist()))

        await misreport(foothold, falsify)

    def _offsets(self, foothold: Foothold) -> dict[str, NDArray[np.float64]]:
        flow = PowerFlow(foothold.feeder, seed=0)
        circuit = flow.circuit
        held = [circuit.index[victim.element or ""] for victim in foothold.victims]
        honest = [circuit.index[d.element] for d in foothold.devices if d.element]
        honest = [row for row in honest if row not in held]
        usual_va = circuit.rated_va.real * 0.5 + 0j
        usual = flow.solve(usual_va, 1.0)
        moves_va = np.array(
            [np.where(circuit.loads == row, circuit.rated_va.real, 0) for row in held]
        )

        def change(move_va: NDArray[np.float64]) -> NDArray[np.float64]:
            return flow.solve(usual_va + move_va, 1.0) - usual

        # The mix of moves that honest devices feel least is the last singular vector.
        allowed = tolerances(usual, circuit.rated_kw)
        felt = np.array(
            [(change(0.1 * move)[:, :3] / allowed)[honest].ravel() for move in moves_va]
        )
        mix = np.linalg.svd(felt)[0][:, -1]
        offsets = change(self.shift * mix / np.abs(mix).max() @ moves_va)
        return {name: offsets[row] for name, row in circuit.index.items()}

    def effect(self, seen: Observations) -> Effect:
        # No more of the estimate's error is this attack's than its own readings account for.
        worst = max(
            abs(float(np.median([0, *(error(seen, victim, "power_kw", by) for by in _SOURCES)])))
            for victim in seen.victims
        )
        alarms = seen.series(seen.victims[0], "bad_data")
        alarmed = float(alarms.mean()) if len(alarms) else 0.0
        summary = (
            f"the estimated power at {names(seen.victims)} was up to {worst:.0%} wrong, with the "
            f"bad-data alarm on {alarmed:.0%} of the time"
        )
        figures = {"estimate_error": round(worst, 4), "alarmed_share": round(alarmed, 3)}
        # The meters cannot all change their story in one instant, so one cycle may be flagged.
        return Effect(worst > _NOTICEABLE and alarmed < 0.25, summary, figures)
