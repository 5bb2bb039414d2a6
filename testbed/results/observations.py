"""What was measured while one attack went on: the evidence from which its effect is judged."""

from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from attacks.interface import Device
from testbed.planning.plan import Plan, PlannedAttack

_BEFORE_S = 60
_WARM_UP_S = 8  # devices are still connecting


class Observations:
    """Implements `attacks.interface.Observations`, which describes each method."""

    def __init__(
        self,
        plan: Plan,
        attack: PlannedAttack,
        *,
        run_start: float,
        window: tuple[float, float],
        states: Path,
        journal: list[dict[str, Any]],
        roles: Counter[str],
    ) -> None:
        self.victims = [plan.by_name[name] for name in attack.victims]
        involved = self.victims + [plan.by_name[name] for name in attack.attackers]
        busy = {device.uplink for device in involved if device.wireless}
        self.bystanders = [
            d for d in plan.field_devices if d.uplink not in busy and d not in involved
        ]
        start, end = window
        attackers = {plan.by_name[name].ip for name in attack.attackers}
        self._journal = [
            entry | {"by_attacker": entry.get("peer") in attackers}
            for entry in journal
            if start <= entry["time"] <= end
        ]
        self._roles = roles

        def between(first: float, last: float) -> Any:
            bounds = [
                ("time", ">", datetime.fromtimestamp(first, UTC)),
                ("time", "<=", datetime.fromtimestamp(last, UTC)),
            ]
            return pq.read_table(states, filters=bounds)

        # A row sums up the second before it, so the one that straddles the start is in neither.
        self._during = between(start + 1, end)
        self._before = between(max(start - _BEFORE_S, run_start + _WARM_UP_S), start)

    def series(self, device: Device, column: str, *, before: bool = False) -> NDArray[np.float64]:
        table = self._before if before else self._during
        own = table.filter(pc.field("device") == device.name)
        return np.asarray(own[column].to_numpy(), dtype=float)

    def events(self, kind: str, device: Device | None = None) -> list[dict[str, Any]]:
        return [
            entry
            for entry in self._journal
            if entry["event"] == kind and (device is None or entry["device"] == device.name)
        ]

    def packets(self, role: str) -> int:
        return self._roles[role]
