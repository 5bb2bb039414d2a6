"""Who does each benign event."""

from random import Random

from testbed.planning.plan import Device, Event, Plan


def event_rng(plan: Plan, event: Event) -> Random:
    """An event's own random stream. Its first draw is `worker`'s."""
    return Random(f"{plan.seed} event {event.start}")


def worker(plan: Plan, event: Event, rng: Random) -> Device:
    """The host from which an event is done. Most are done by, or at, their own device."""
    if event.kind == "switching":
        return plan.by_name["control-centre" if rng.random() < 0.6 else "workstation"]
    if event.kind == "login":
        return rng.choice([each for each in plan.devices if each.kind in ("laptop", "workstation")])
    return plan.by_name[event.device]
