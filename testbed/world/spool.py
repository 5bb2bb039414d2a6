"""The files through which the emulation tells the outside what is happening."""

from pathlib import Path

from capture import runs
from testbed.planning.plan import Plan

INSIDE = Path("/run/gridrange/spool")
"""Where the emulation sees the folder, under either engine."""

PLAN, ORIGINS = "plan.json", "origins.pcapng"
JOURNAL, LEDGER, STATES = "journal.jsonl", "ledger.jsonl", "states.bin"
STARTED, OUTCOME, LOG = "started.json", "outcome.json", "emulation.log"
NAMESPACES = "namespaces.json"


def whole(plan: Plan, capture: str) -> str:
    """The capture that has every frame, from which labels come. It may be the sensor's own."""
    return capture if plan.sensor_sees_all else f"whole-{capture}"


def air_captures(plan: Plan) -> set[str]:
    """Those that the medium writes. Without attacks, there is nothing to label."""
    own = {runs.AIR} if plan.sensor_hears_air else set()
    return own | {whole(plan, runs.AIR)} if plan.attacks else own
