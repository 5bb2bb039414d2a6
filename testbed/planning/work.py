"""The inexact list that a utility has of the benign events that people plan."""

import math
from collections.abc import Callable
from random import Random

from powergrid.work import Work
from testbed.planning.plan import Event, EventKind, Plan
from testbed.planning.schedule import random_events
from testbed.planning.workers import event_rng, worker

_WORDS: dict[EventKind, str] = {
    "switching": "open a breaker",
    "inventory": "take an inventory",
    "firmware": "update the firmware",
    "login": "sign in to the maintenance page",
    "replacement": "replace the device",
}
_MARGIN_S, _MOST_SLIP_S = 30, 120
_SLIPPED, _UNLISTED, _CANCELLED = 0.15, 0.1, 0.1


def planned_work(plan: Plan) -> list[Work]:
    """The list as the utility has it, in the scenario's seconds."""
    listed = []
    for event in [*plan.events, *_cancelled(plan)]:
        rng = Random(f"{plan.seed} listing {event.kind} {event.device} {event.start}")
        unlisted = event.kind in ("login", "firmware") and rng.random() < _UNLISTED
        if event.kind in _WORDS and not unlisted:
            start, end = _window(plan, event, rng)
            listed.append(
                Work(
                    start,
                    end,
                    *_addresses(plan, event),
                    _WORDS[event.kind],
                    event.kind == "switching",
                )
            )
    return sorted(listed, key=lambda work: (work.start, work.end, work.work, work.devices))


def _cancelled(plan: Plan) -> list[Event]:
    """Jobs that are listed and never done, at a share of the rate of those that are."""
    per_hour = _CANCELLED * len(plan.events) * 3600 / plan.duration_s
    return random_events(plan, per_hour, Random(f"{plan.seed} cancelled work"))


def _window(plan: Plan, event: Event, rng: Random) -> tuple[int, int]:
    """Whole minutes of the grid's clock around the event, or now and then beside it."""

    def minute(time_s: float, whole: Callable[[float], int]) -> int:
        return 60 * whole((plan.clock_s + time_s) / 60) - plan.clock_s

    start = minute(event.start - rng.uniform(1, _MARGIN_S), math.floor)
    end = minute(event.start + event.duration + rng.uniform(1, _MARGIN_S), math.ceil)
    if rng.random() >= _SLIPPED:
        return start, end
    slip_s, length_s = rng.uniform(0, _MOST_SLIP_S - 60), end - start
    if rng.random() < 0.5:  # the work is early
        start = minute(event.start + slip_s, math.ceil)
        return start, start + length_s
    end = minute(event.start - slip_s, math.floor)
    return end - length_s, end


def _addresses(plan: Plan, event: Event) -> tuple[tuple[str, ...], tuple[str, ...]]:
    device, host = plan.by_name[event.device], worker(plan, event, event_rng(plan, event))
    if event.kind == "inventory":
        return (host.ip,), ()
    if event.kind == "firmware":
        return (plan.by_name["server"].ip,), (device.ip,)
    return () if host is device else (host.ip,), (device.ip,)
