"""Ways to measure an effect that several attacks share. Each counts only the attack's own doing."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from attacks.interface import Device, Effect, Observations

_STARVED = 0.4
"""The share of the readings that were due which an attack must stop."""
_NOISE = {"voltage_pu": 0.01, "power_kw": 0.1, "reactive_kvar": 0.1}
"""The relative error past which a reading cannot be put down to its instrument or its age."""


def names(devices: Sequence[Device]) -> str:
    """A few devices, for a sentence."""
    return devices[0].name if len(devices) == 1 else f"{len(devices)} devices"


def caused(seen: Observations, kind: str) -> list[dict[str, Any]]:
    """The victims' entries of one kind in the journal that were this attack's doing."""
    return [e for victim in seen.victims for e in seen.events(kind, victim) if e["by_attacker"]]


def _mean_share(parts: Sequence[tuple[int, int]]) -> float | None:
    shares = [part / whole for part, whole in parts if whole]
    return round(float(np.mean(shares)), 3) if shares else None


def delivery(
    seen: Observations, devices: Sequence[Device], *, before: bool = False
) -> float | None:
    """The share of the readings due from these devices that reached the control centre on time."""
    counts = [seen.deliveries(device, before=before) for device in devices]
    return _mean_share([(each.on_time, each.on_time + each.lost) for each in counts])


def starved(seen: Observations) -> Effect:
    """Whether the attack kept the victims' readings from getting through."""
    counts = [seen.deliveries(victim) for victim in seen.victims]
    lost, cost = sum(each.lost for each in counts), sum(each.lost_to_attack for each in counts)
    stopped = _mean_share(
        [(each.lost_to_attack, each.on_time + each.lost - each.lost_while_off) for each in counts]
    )
    during, before = delivery(seen, seen.victims), delivery(seen, seen.victims, before=True)
    others = delivery(seen, seen.bystanders)
    if during is None:
        summary = f"no reading of {names(seen.victims)} was due"
    else:
        summary = f"{during:.0%} of the readings of {names(seen.victims)} arrived on time"
        summary += "" if before is None else f", against {before:.0%} before"
        summary += f"; {lost - cost} of the {lost} lost had another cause" * (cost < lost)
        summary += "" if others is None else f"; devices off its path delivered {others:.0%}"
    figures = {"delivered": during, "delivered_before": before, "delivered_by_others": others}
    figures |= {"readings_lost": lost, "readings_stopped": cost}
    return Effect((stopped or 0) > _STARVED, summary, figures)


def error(seen: Observations, device: Device, quantity: str, source: str = "reported") -> float:
    """The median relative error of the readings of a device that the attack made or altered.

    With the `source` "estimated" it is that of the state estimate, whatever misled it.
    """
    if source == "reported":
        errors = seen.misreadings(device, quantity)
    else:
        true, believed = (seen.series(device, name) for name in (quantity, f"{source}_{quantity}"))
        usable = (seen.series(device, "readings") > 0) & np.isfinite(believed) & (abs(true) > 1e-3)
        errors = believed[usable] / true[usable] - 1
    return float(np.median(errors)) if len(errors) else 0.0


def misled(seen: Observations, quantity: str) -> Effect:
    """Whether the attack gave the control centre wrong readings."""
    worst = max((error(seen, victim, quantity) for victim in seen.victims), key=abs)
    wrong, what = abs(worst) > _NOISE[quantity], quantity.split("_")[0]
    moves, alarms = (
        sum(entry["by_attacker"] for entry in seen.events(kind)) if counts else 0
        for kind, counts in (("regulated", wrong and what == "voltage"), ("bad-data", wrong))
    )
    summary = (
        f"the control centre read the {what} of {names(seen.victims)} "
        f"{abs(worst):.1%} too {'high' if worst > 0 else 'low'}"
    )
    if wrong:
        summary += f", which moved a tap {moves} times" * bool(moves)
        summary += f"; that raised {alarms} bad-data alarms"
    elif not worst:
        summary = f"the control centre took no false {what} of {names(seen.victims)} from it"
    figures = {"relative_error": round(worst, 4), "tap_moves": moves, "bad_data_alarms": alarms}
    return Effect(wrong, summary, figures)


def operated(seen: Observations) -> Effect:
    """Whether a victim moved on the attack's word."""
    moves = [each for each in caused(seen, "command") if each["before"] != each["after"]]
    dark_s = max(seen.outage_s(victim) for victim in seen.victims)
    summary = f"{names(seen.victims)} operated {len(moves)} times on the attacker's word"
    summary += f", and the feeder below was dark for {dark_s} s" if dark_s else ""
    return Effect(bool(moves), summary, {"operations": len(moves), "outage_s": dark_s})


def answered(seen: Observations) -> Effect:
    """Whether the victims gave a probe anything back."""
    answers = [seen.packets("response", victim) for victim in seen.victims]
    heard = [victim for victim, count in zip(seen.victims, answers, strict=True) if count]
    summary = f"{names(heard)} answered with {sum(answers)} frames" if heard else "nothing answered"
    return Effect(bool(heard), summary, {"answers": sum(answers), "devices_answering": len(heard)})
