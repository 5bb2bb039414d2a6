"""What was measured while one attack went on, and which of it was that attack's doing."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from attacks.interface import Deliveries, Device
from testbed.results.causes import Causes
from testbed.results.states import WARM_UP_S, columns, due_readings
from testbed.world.capacities import TIMELY_S

_BEFORE_S = 60
_LINGER_S = 60  # what an attack sent may wait in queues after its end
_ZERO = 1e-3


class Observations:
    """Implements `attacks.interface.Observations`, which describes each method."""

    def __init__(self, causes: Causes, number: int, start: float, end: float) -> None:
        self._causes, self._number, self._plan = causes, number, causes.plan
        plan, attack = causes.plan, causes.plan.attacks[number]
        self.victims = [plan.by_name[name] for name in attack.victims]
        involved = self.victims + [plan.by_name[name] for name in attack.attackers]
        busy = {device.uplink for device in involved if device.wireless}
        self.bystanders = [
            d for d in plan.field_devices if d.uplink not in busy and d not in involved
        ]
        self._start, self._end = start, end
        self._warm = causes.start + WARM_UP_S
        self._before = max(start - _BEFORE_S, self._warm)

    def series(self, device: Device, column: str, *, before: bool = False) -> NDArray[np.float64]:
        # A row sums up the second before it, so the one that straddles the start is in neither.
        span = (self._before, self._start) if before else (self._start + 1, self._end)
        return np.array(columns(self._causes.rows(device.name, *span))[column], dtype=float)

    def events(self, kind: str, device: Device | None = None) -> list[dict[str, Any]]:
        marked = (
            entry | {"by_attacker": self._causes.author_of(entry) == self._number}
            for entry in self._causes.of(kind)
            if self._start <= entry["time"] <= self._end + _LINGER_S
            and (device is None or entry["device"] == device.name)
        )
        return [entry for entry in marked if entry["by_attacker"] or entry["time"] <= self._end]

    def packets(self, role: str, sender: Device | None = None) -> int:
        own = self._plan.by_name[sender.name] if sender else None
        return sum(
            count
            for (tag, mac), count in self._causes.frames.items()
            if tag == (self._number, role) and (not own or mac.hex(":") in (own.mac, own.spare_mac))
        )

    def deliveries(self, device: Device, *, before: bool = False) -> Deliveries:
        causes, own = self._causes, self._plan.by_name[device.name]
        first, last = (self._before, self._start) if before else (self._start, self._end)
        margin_s = 2 * own.period_s + 2 * TIMELY_S
        rows = causes.rows(own.name, max(first - margin_s, self._warm), last + margin_s)
        arrived, lost = (t[(first < t) & (t <= last)] for t in due_readings(rows, own.period_s))
        off = causes.switched_off(own, lost)
        cost = causes.held_up(self._number, own, lost) & ~off
        return Deliveries(len(arrived), len(lost), int(cost.sum()), int(off.sum()))

    def misreadings(self, device: Device, quantity: str) -> NDArray[np.float64]:
        own = self._plan.by_name[device.name]
        rows = self._causes.rows(own.name, self._start - 2, self._end + TIMELY_S + 1)
        table = columns(rows)
        taken = table["time"] - table["reported_age_s"].astype(float)
        fresh = np.flatnonzero(~(np.abs(np.diff(taken)) < _ZERO)) + 1
        made = [n for n in fresh if self._causes.author_of_reading(own, rows[n]) == self._number]
        places = np.array(made, dtype=int)
        # The truth may have moved within the second in which a reading was taken.
        true = table[quantity][[places, places - 1]].astype(float)
        told = table[f"reported_{quantity}"][places]
        usable = (np.abs(true) > _ZERO).all(axis=0) & np.isfinite(told)
        now, earlier = told[usable] / true[:, usable] - 1
        return np.asarray(np.where(np.abs(now) <= 2 * np.abs(earlier), now, earlier))

    def outage_s(self, breaker: Device) -> int:
        causes, plan = self._causes, self._plan
        if breaker.kind != "breaker":
            return 0
        above = plan.feeder.supply_of(breaker.element or "")[1:]
        upstream = [d for d in plan.field_devices if d.kind == "breaker" and d.element in above]
        closings = [
            entry["time"]
            for entry in causes.of("command")
            if entry["device"] == breaker.name and entry["after"]
        ]
        seconds = 0
        for entry in self.events("command", breaker):
            if entry["by_attacker"] and entry["before"] and not entry["after"]:
                span = (
                    entry["time"],
                    min((t for t in closings if t > entry["time"]), default=np.inf),
                )
                dark = columns(causes.rows(breaker.name, *span))["setting"] == 0
                for other in upstream:
                    dark &= columns(causes.rows(other.name, *span))["setting"] == 1
                seconds += int(dark.sum())
        return seconds
