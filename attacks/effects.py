"""Ways to measure an effect that several attacks share."""

from collections.abc import Sequence

import numpy as np

from attacks.interface import Device, Effect, Observations

_STARVED = 0.6
_NOISE = {"voltage_pu": 0.01, "power_kw": 0.1}
"""The relative error past which a reading cannot be put down to its instrument or its age."""


def names(devices: Sequence[Device]) -> str:
    """A few devices, for a sentence."""
    return devices[0].name if len(devices) == 1 else f"{len(devices)} devices"


def delivery(
    seen: Observations, devices: Sequence[Device], *, before: bool = False
) -> float | None:
    """The share of the readings due from these devices that reached the control centre on time."""
    counts = [
        (seen.series(device, "readings", before=before), device.period_s) for device in devices
    ]
    shares = [series.mean() * period_s for series, period_s in counts if len(series)]
    return round(min(float(np.mean(shares)), 1), 3) if shares else None


def starved(seen: Observations) -> Effect:
    """Whether the victims' readings stopped getting through."""
    during, before = delivery(seen, seen.victims), delivery(seen, seen.victims, before=True)
    others = delivery(seen, seen.bystanders)
    summary = f"{during or 0:.0%} of the readings of {names(seen.victims)} arrived on time"
    summary += "" if before is None else f", against {before:.0%} before"
    summary += "" if others is None else f"; devices off its path delivered {others:.0%}"
    figures = {"delivered": during, "delivered_before": before, "delivered_by_others": others}
    usual = 1 if before is None else before
    return Effect(during is not None and during < _STARVED * usual, summary, figures)


def error(seen: Observations, device: Device, quantity: str, source: str = "reported") -> float:
    """The median relative error of what the control centre took a device's quantity to be."""
    arrived = seen.series(device, "readings") > 0
    true = seen.series(device, quantity)[arrived]
    believed = seen.series(device, f"{source}_{quantity}")[arrived]
    usable = np.isfinite(believed) & (np.abs(true) > 1e-3)
    return float(np.median(believed[usable] / true[usable] - 1)) if usable.any() else 0.0


def misled(seen: Observations, quantity: str) -> Effect:
    """Whether the control centre was given wrong readings."""
    worst = max((error(seen, victim, quantity) for victim in seen.victims), key=abs)
    taps = [
        e
        for e in seen.events("command")
        if e["device"].startswith("tap") and e["before"] != e["after"]
    ]
    alarms = len(seen.events("bad-data"))
    summary = (
        f"the control centre read the {quantity.split('_')[0]} of {names(seen.victims)} "
        f"{abs(worst):.1%} too {'high' if worst > 0 else 'low'}; meanwhile it moved the tap "
        f"{len(taps)} times and raised {alarms} bad-data alarms"
    )
    figures = {"relative_error": round(worst, 4), "tap_moves": len(taps), "bad_data_alarms": alarms}
    return Effect(abs(worst) > _NOISE[quantity], summary, figures)


def operated(seen: Observations) -> Effect:
    """Whether a victim moved on an attacker's word."""
    moves = [
        command
        for victim in seen.victims
        for command in seen.events("command", victim)
        if command["by_attacker"] and command["before"] != command["after"]
    ]
    dark_s = max(int((seen.series(victim, "voltage_pu") < 0.5).sum()) for victim in seen.victims)
    summary = f"{names(seen.victims)} operated {len(moves)} times on the attacker's word"
    summary += f", and the feeder below was dark for {dark_s} s" if dark_s else ""
    return Effect(bool(moves), summary, {"operations": len(moves), "outage_s": dark_s})


def answered(seen: Observations) -> Effect:
    """Whether the victims gave a probe anything back."""
    answers = seen.packets("response")
    summary = f"{names(seen.victims)} answered with {answers} frames"
    return Effect(answers > 0, summary, {"answers": answers})
