"""Decide when each event and attack happens, and to which devices."""

import math
from collections.abc import Callable
from random import Random
from typing import Any, NamedTuple, get_args

from capture.errors import UserError
from testbed.planning.names import suggest
from testbed.planning.plan import Device, DeviceKind, Event, EventKind, Plan, PlannedAttack
from testbed.planning.scenario import AttackEntry, Scenario
from testbed.planning.scripts import definition
from testbed.planning.zones import PORTS

MAX_ATTACK_S = 6 * 3600
MAX_ATTACK_PACKETS = 5_000_000


_USUAL_WORDS = {*get_args(DeviceKind), *PORTS}


class _Habit(NamedTuple):
    """Where a kind of event can happen, for how long, and how often beside the others."""

    fits: Callable[[Device], bool]
    duration_s: tuple[float, float]
    weight: float
    disrupts: bool = True
    strength_db: tuple[float, float] | None = None


_HABITS: dict[EventKind, _Habit] = {
    "reboot": _Habit(lambda d: bool(d.protocol), (4, 15), 3),
    "replacement": _Habit(lambda d: bool(d.protocol), (10, 30), 1.5),
    "reconnect-storm": _Habit(lambda d: d.kind == "broker" or d.wireless, (3, 10), 1),
    "firmware": _Habit(lambda d: bool(d.protocol), (3, 12), 2),
    "switching": _Habit(lambda d: d.kind == "breaker", (8, 30), 2),
    "line-fault": _Habit(lambda d: d.kind == "breaker", (5, 15), 1),
    "fade": _Habit(lambda d: d.wireless, (5, 25), 3, strength_db=(6, 22)),
    "interference": _Habit(lambda d: d.wireless, (10, 60), 1.5, strength_db=(10, 30)),
    "inventory": _Habit(lambda d: d.kind == "workstation", (5, 20), 1.5, disrupts=False),
    "login": _Habit(lambda d: d.has_page, (5, 20), 4, disrupts=False),
    "roam": _Habit(lambda d: d.kind == "laptop" and not d.movement, (20, 90), 2),
}


def needs_radio(plan: Plan) -> bool:
    """Whether any of a plan's attacks is on the radio link."""
    return any(definition(attack).needs_radio for attack in plan.attacks)


def plan_attacks(scenario: Scenario, plan: Plan, stretch: float) -> list[PlannedAttack]:
    """Draw each attack's devices, times and parameters."""
    attacks = []
    for number, entry in enumerate(scenario.attacks):
        try:
            attacks.append(_attack(entry, number, plan, stretch))
        except ValueError as error:
            raise UserError(f"attacks[{number}].{error}") from error
    return attacks


def _attack(entry: AttackEntry, number: int, plan: Plan, stretch: float) -> PlannedAttack:
    rng = Random(f"{plan.seed} attack {number}")
    kind = entry.attack
    attack = kind(**{name: _draw(getattr(entry, name), rng) for name in kind.model_fields})
    start, duration = _draw(entry.start, rng) * stretch, _draw(entry.duration, rng) * stretch
    if start >= plan.duration_s:
        raise ValueError("start: it is after the end of the scenario")
    duration = min(duration, plan.duration_s - start)
    if not 1 <= duration <= MAX_ATTACK_S:
        raise ValueError(f"duration: it comes to {duration:.1f} s, outside 1 to {MAX_ATTACK_S}")
    if getattr(attack, "rate", 0) * duration * entry.attackers > MAX_ATTACK_PACKETS:
        raise ValueError(f"rate: an attack may send at most {MAX_ATTACK_PACKETS:,} packets in all")
    if entry.when and entry.when.device not in (names := [d.name for d in plan.field_devices]):
        raise ValueError(f"when.device: no such field device; {suggest(entry.when.device, names)}")

    fitting = [device for device in plan.field_devices if kind.can_target(device)]
    count = entry.victims or kind.victims
    free = [
        device
        for device in plan.devices
        if device.kind not in ("control-centre", "broker", "server") and kind.can_run_on(device)
    ]
    if kind.needs_access_point:
        fitting = [device for device in fitting if not (plan.in_mesh(device) or device.movement)]
        if not fitting:
            raise ValueError(
                f"victim: {entry.kind} needs a station that stays with one access point"
            )
    if kind.is_local and plan.zones:
        zones = {each.zone for each in _choose("attacker", entry.attacker, 0, free, plan, rng)}
        fitting = [device for device in fitting if device.zone in zones]
        (first,) = _choose("victim in an attacker's zone", entry.victim, 1, fitting, plan, rng)
        fitting, free = ([d for d in each if d.zone == first.zone] for each in (fitting, free))
    if kind.needs_radio and count != 1:  # the attacker's radio stays on one channel
        (first,) = _choose("victim", entry.victim, 1, fitting, plan, rng)
        fitting = [device for device in fitting if device.uplink == first.uplink]
    victims = _choose("victim", entry.victim, count, fitting, plan, rng)
    if kind.from_victim:
        if entry.attacker or entry.attackers > 1:
            raise ValueError(f"attacker: {entry.kind} runs on its victims, and takes no attacker")
        attackers = victims
    else:
        free = [device for device in free if device not in victims or not count]
        attackers = _choose("attacker", entry.attacker, entry.attackers, free, plan, rng)
        victims = [victim for victim in victims if victim not in attackers]
        if not victims:
            raise ValueError("victim: the attacker is the only device that it selects")
    return PlannedAttack(
        id=f"{entry.name}-{number + 1}",
        kind=entry.name,
        script=entry.script,
        attackers=[device.name for device in attackers],
        victims=[device.name for device in victims],
        start=round(start, 3),
        duration=round(duration, 3),
        when=entry.when,
        futile=entry.futile,
        parameters=attack.model_dump(),
    )


def plan_events(scenario: Scenario, plan: Plan, stretch: float) -> list[Event]:
    """The scenario's own events, and more that arrive at random."""
    rng = Random(f"{plan.seed} events")
    events = []
    for number, entry in enumerate(scenario.events):
        habit = _HABITS[entry.kind]
        try:
            fitting = list(filter(habit.fits, plan.devices))
            (device,) = _choose("device", entry.device, 1, fitting, plan, rng)
            start = _draw(entry.start, rng) * stretch
            if start >= plan.duration_s:
                raise ValueError("start: it is after the end of the scenario")
        except ValueError as error:
            raise UserError(f"events[{number}].{error}") from error
        duration = (
            rng.uniform(*habit.duration_s)
            if entry.duration is None
            else _draw(entry.duration, rng) * stretch
        )
        event = _event(entry.kind, start, duration, device, plan)
        if entry.strength_db is not None:
            if not habit.strength_db:
                raise UserError(f"events[{number}].strength_db: {entry.kind} has no strength")
            event.strength_db = _draw(entry.strength_db, rng)
        events.append(event)
    drawn = random_events(plan, scenario.events_per_hour, Random(f"{plan.seed} random events"))
    events += filter(lambda event: not _confounds(event, plan), drawn)
    return sorted(events, key=lambda event: event.start)


def random_events(plan: Plan, per_hour: float, rng: Random) -> list[Event]:
    """Events of every kind, at random times."""
    events: list[Event] = []
    start = 5.0
    while per_hour:
        start += rng.expovariate(per_hour / 3600)
        if start >= plan.duration_s:
            break
        (kind,) = rng.choices(list(_HABITS), [habit.weight for habit in _HABITS.values()])
        if fitting := list(filter(_HABITS[kind].fits, plan.devices)):
            device = rng.choice(fitting)
            if kind == "reconnect-storm" and rng.random() < 0.5:
                device = plan.by_name["broker"]
            duration = rng.uniform(*_HABITS[kind].duration_s)
            events.append(_event(kind, start, duration, device, plan))
    return events


def _event(kind: EventKind, start: float, duration: float, device: Device, plan: Plan) -> Event:
    event = Event(kind=kind, start=start, duration=duration, device=device.name)
    if strengths := _HABITS[kind].strength_db:
        event.strength_db = round(Random(f"{plan.seed} strength {start}").uniform(*strengths), 1)
    if kind == "roam" and not plan.in_mesh(device):
        others = [each for each in plan.may_join(device) if each.name != device.uplink]
        others.sort(key=lambda each: math.dist(each.position, device.position))
        event.towards = others[0].name if others else None
    return event


def _confounds(event: Event, plan: Plan) -> bool:
    """Whether an attack could be credited with this event's effect, or be cut off by it."""
    widespread = event.kind in ("reconnect-storm", "switching", "line-fault", "interference")
    return _HABITS[event.kind].disrupts and any(
        (widespread or event.device in attack.attackers + attack.victims)
        and event.start + event.duration + 20 > attack.start
        and (attack.when is not None or event.start < attack.start + attack.duration + 5)
        for attack in plan.attacks
    )


def _draw(value: Any, rng: Random) -> Any:
    if not isinstance(value, tuple):
        return value
    return rng.randint(*value) if isinstance(value[0], int) else round(rng.uniform(*value), 4)


def _choose(
    field: str, selector: list[str], count: int, fitting: list[Device], plan: Plan, rng: Random
) -> list[Device]:
    """Pick devices that both fit and are selected. A count of 0 takes them all."""
    known = {word for device in plan.devices for word in _words(device)}
    known |= _USUAL_WORDS if len(selector) > 1 else set()  # a list may offer what this grid lacks
    selected = {word.lower() for word in selector}
    for word in sorted(selected - known):
        raise ValueError(f"{field}: {plan.grid} has no device {word!r}; {suggest(word, known)}")
    chosen = [device for device in fitting if not selected or selected & _words(device)]
    if len(chosen) < max(count, 1):
        able = ", ".join(device.name for device in fitting[:12]) or "none"
        raise ValueError(
            f"{field}: it needs {max(count, 1)} of the selected devices, and {len(chosen)} can "
            f"take this part; those that can include: {able}"
        )
    return rng.sample(chosen, count or len(chosen))


def _words(device: Device) -> set[str]:
    """Every word that selects the device."""
    words = {device.name.lower(), device.kind, device.protocol or device.kind, device.zone.lower()}
    if device.protocol in ("modbus", "dnp3"):
        words.add(f"polled-{device.kind}")
    return words | {"reconnecting"} if device.reconnects else words
