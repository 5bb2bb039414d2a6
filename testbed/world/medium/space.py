"""The radios of a run: where each is, and how loudly it hears each other."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random
from typing import Any, Literal

from testbed.planning.movement import Position, Track
from testbed.planning.plan import Event, Link, Plan
from testbed.planning.propagation import Air, Antenna
from testbed.world.medium.rates import chance

Role = Literal["station", "access-point", "mesh", "injector", "bystander"]
_MONITOR_M, _INTERFERER_M = 3, 20
_MAINS_S = 0.02


class _Levels(dict["Radio", float]):
    """One radio's mean signal at each other, worked out when it is first wanted."""

    def __init__(self, work_out: Callable[["Radio"], float]) -> None:
        self._work_out = work_out

    def __missing__(self, receiver: "Radio") -> float:
        self[receiver] = level = self._work_out(receiver)
        return level


@dataclass(eq=False, slots=True)
class Radio:
    """A device's radio, an attacker's, a monitor, or a source of noise."""

    name: str
    role: Role
    position: Position
    antenna: Antenna
    link: Link | None = None
    """What the device behind it can take."""
    fade_db: float = 0
    levels: dict["Radio", float] = field(default_factory=dict)

    # What the kernel's messages have shown of it.
    handle: bytes = b""
    frequency: int = 0
    bssid: bytes = b""
    beacons: int = 0
    sending_until_s: float = 0
    delivered_s: dict["Radio", float] = field(default_factory=dict)
    backlog: deque[float] = field(default_factory=deque)

    # Its turn on the air.
    queue: deque[Any] = field(default_factory=deque)
    start_s: float = 0
    slots: int = 0


class Space:
    """Signals follow from positions. A link's shadowing is drawn once, and fading each frame."""

    def __init__(self, air: Air, seed: int) -> None:
        self.air, self._seed = air, seed
        self.rng = Random(f"{seed} medium")
        self.radios: list[Radio] = []
        self.interferers: list[Radio] = []
        self._noise_dbm, self._fading_db = air.noise_th, air.fading_cof
        self._shadows: dict[frozenset[str], float] = {}

    def add(
        self, name: str, role: Role, position: Position, antenna: Antenna, link: Link | None = None
    ) -> Radio:
        """Place a radio."""
        radio = Radio(name, role, position, antenna, link)
        radio.levels = _Levels(lambda receiver: self._level(radio, receiver))
        self.radios.append(radio)
        return radio

    def monitor_beside(self, access_point: Radio) -> Radio:
        """A listener with the same view as an access point, which also hears that."""
        x, y = access_point.position
        return self.add(access_point.name, "bystander", (x + _MONITOR_M, y), access_point.antenna)

    def changed(self, radios: list[Radio]) -> None:
        """Call when these have moved or faded."""
        for radio in radios:
            radio.levels.clear()
            for other in self.radios:
                other.levels.pop(radio, None)

    def faded(self, level_dbm: float) -> float:
        """One frame's signal."""
        return self.rng.gauss(level_dbm, self._fading_db)

    def noise_dbm(
        self, receiver: Radio, others: list[Radio], start_s: float, end_s: float
    ) -> float:
        """The floor, with the radios that send meanwhile, and any oven in its half of the cycle."""
        if self.interferers and not end_s - start_s < start_s % _MAINS_S - _MAINS_S / 2:
            others = others + self.interferers
        if not others:
            return self._noise_dbm
        levels = (self._noise_dbm, *(other.levels[receiver] for other in others))
        return 10 * math.log10(sum(10 ** (level / 10) for level in levels))

    def arrives(self, signal_dbm: float, noise_dbm: float, length: int, rate: int) -> bool:
        """Draw whether a frame is received. One below the floor is out of range."""
        snr_db = signal_dbm - noise_dbm
        return snr_db > 30 or (
            signal_dbm >= self._noise_dbm and self.rng.random() < chance(snr_db, length, rate)
        )

    def _level(self, sender: Radio, receiver: Radio) -> float:
        distance_m = math.dist(sender.position, receiver.position)
        level = self.air.signal_dbm(sender.antenna, receiver.antenna, distance_m)
        if sender.name == receiver.name:
            return level
        pair = frozenset((sender.name, receiver.name))
        if pair not in self._shadows:
            # No further than an installer would have put up with.
            drawn = Random(f"{self._seed} shadow {sorted(pair)}").gauss()
            self._shadows[pair] = min(max(drawn, -2), 2) * self.air.shadowing_db
        return level - self._shadows[pair] - sender.fade_db - receiver.fade_db


class Weather:
    """Moves a plan's stations, and plays its fades and interference."""

    def __init__(self, plan: Plan, space: Space, radios: dict[str, Radio]) -> None:
        self._space, self._radios = space, radios
        self._tracks = [
            (radios[d.name], Track(way, d.position, Random(f"{plan.seed} {d.name} moves")))
            for d in plan.devices
            if d.wireless and (way := plan.movement_of(d))
        ]
        self._coming = deque(e for e in plan.events if e.kind in ("fade", "interference"))
        self.is_restless = False
        """Whether any station is on its way, so that a second is too long a step."""
        self._current: list[tuple[Event, Radio | None]] = []

    def advance(self, time_s: float) -> None:
        """Bring the space to a time of the scenario."""
        changed = []
        for radio, track in self._tracks:
            if (position := track.at(time_s)) != radio.position:
                radio.position = position
                changed.append(radio)
        self.is_restless = bool(changed)
        while self._coming and self._coming[0].start <= time_s:
            event = self._coming.popleft()
            changed.append(self._radios[event.device])
            self._current.append((event, self._begin(event, changed[-1])))
        for event, source in [e for e in self._current if e[0].start + e[0].duration <= time_s]:
            self._current.remove((event, source))
            changed.append(self._radios[event.device])
            if source:
                self._space.interferers.remove(source)
                self._space.radios.remove(source)
            else:
                changed[-1].fade_db -= event.strength_db
        self._space.changed(changed)

    def _begin(self, event: Event, radio: Radio) -> Radio | None:
        if event.kind == "fade":
            radio.fade_db += event.strength_db
            return None
        air, (x, y) = self._space.air, radio.position
        plain = Antenna(elevation_m=radio.antenna.elevation_m)
        lacking_db = air.noise_th + event.strength_db
        lacking_db -= air.signal_dbm(plain, radio.antenna, _INTERFERER_M)
        antenna = plain.model_copy(update={"power_dbm": plain.power_dbm + lacking_db})
        source = self._space.add(radio.name, "bystander", (x, y + _INTERFERER_M), antenna)
        self._space.interferers.append(source)
        return source
