"""Share the air as 802.11's distributed coordination function does.

A radio waits until it hears nobody, and counts down a random number of slots. Radios that end their
count together, or cannot hear each other, send at once, and each is then the other's noise. A frame
that gets no acknowledgement is tried again after a count that is twice as long.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter

from testbed.world.medium.rates import ACKNOWLEDGING_S, DIFS_S, SLOT_S, air_time_s
from testbed.world.medium.space import Radio, Space

LIFETIME_S = 0.524
"""802.11's default for how long a frame may wait for the air."""
_FEWEST_SLOTS, _MOST_SLOTS = 16, 1024
_START, _END = attrgetter("start_s"), attrgetter("end_s")


@dataclass(eq=False, slots=True)
class Frame:
    """What a radio has been given to send."""

    data: bytes
    frequency: int
    rates: tuple[int, ...]
    """The rate of each try that it may have."""
    wants_ack: bool
    ready_s: float
    receipt: bytes = b""
    tries: int = 0
    has_arrived: bool = False


@dataclass(eq=False, slots=True)
class Attempt:
    """One try. It ends when its acknowledgement would."""

    sender: Radio
    frame: Frame
    rate: int
    is_retry: bool
    start_s: float
    end_s: float
    others: list[Radio]
    """The radios that were sending on its channel meanwhile."""


class Access:
    """`on_attempt` says whether an attempt was acknowledged, and `on_done` is told of the last."""

    def __init__(
        self,
        space: Space,
        on_attempt: Callable[[Attempt], bool],
        on_done: Callable[[Radio, Frame, bool], None],
    ) -> None:
        self._random, self._busy_dbm = space.rng.random, space.air.cca_th
        self._on_attempt, self._on_done = on_attempt, on_done
        self._waiting: list[Radio] = []
        self._sending: list[Attempt] = []
        self._recent: list[Attempt] = []

    def send(self, radio: Radio, frame: Frame, *, is_urgent: bool = False) -> None:
        """Queue a frame. An urgent one comes after only the frame that is being sent."""
        if is_urgent:
            radio.queue.insert(1, frame)
        else:
            radio.queue.append(frame)
        if len(radio.queue) == 1:
            self._contend(radio, frame.ready_s)

    def run(self, now_s: float, until_s: float) -> float:
        """Play the attempts that start by `until_s`, and return when the next one does.

        What is queued later cannot harm those, and waits for them. So `until_s` is near `now_s`.
        """
        waiting, sending = self._waiting, self._sending
        if self._recent:
            self._recent = [each for each in self._recent if each.end_s > now_s or each in sending]
        while True:
            radio = min(waiting, key=_START) if waiting else None
            start_s = radio.start_s if radio else math.inf
            if sending and (attempt := min(sending, key=_END)).end_s <= start_s:
                sending.remove(attempt)
                self._end(attempt)
            elif radio and start_s <= until_s:
                waiting.remove(radio)
                self._begin(radio)
            else:
                return start_s

    def _contend(self, radio: Radio, since_s: float) -> None:
        queue = radio.queue
        while queue and since_s - queue[0].ready_s > LIFETIME_S:
            self._on_done(radio, queue.popleft(), False)
        if not queue:
            return
        frame = queue[0]
        radio.start_s = max(since_s, frame.ready_s)
        self._waiting.append(radio)
        is_jamming = _is_jamming(radio)
        for other in self._recent:
            if other.end_s > radio.start_s and (
                other.sender is radio or (not is_jamming and self._hears(radio, other))
            ):
                radio.start_s = other.end_s
        if is_jamming:
            return
        radio.slots = int(self._random() * min(_FEWEST_SLOTS << frame.tries, _MOST_SLOTS))
        radio.start_s += DIFS_S + radio.slots * SLOT_S

    def _hears(self, radio: Radio, attempt: Attempt) -> bool:
        return (
            attempt.frame.frequency == radio.queue[0].frequency
            and attempt.sender.levels[radio] >= self._busy_dbm
        )

    def _begin(self, radio: Radio) -> None:
        frame, start_s = radio.queue[0], radio.start_s
        if start_s - frame.ready_s > LIFETIME_S:
            self._contend(radio, start_s)
            return
        rate = frame.rates[frame.tries]
        end_s = (
            start_s + air_time_s(len(frame.data), rate) + frame.wants_ack * ACKNOWLEDGING_S[rate]
        )
        attempt = Attempt(radio, frame, rate, frame.tries > 0, start_s, end_s, [])
        for other in self._recent:
            is_meanwhile = other.end_s > start_s and other.start_s < end_s
            if is_meanwhile and other.frame.frequency == frame.frequency:
                other.others.append(radio)
                attempt.others.append(other.sender)
        self._recent.append(attempt)
        self._sending.append(attempt)
        for other_radio in self._waiting:
            left = round((other_radio.start_s - start_s) / SLOT_S)
            if left and self._hears(other_radio, attempt) and not _is_jamming(other_radio):
                other_radio.slots = min(other_radio.slots, left)
                resumed_s = end_s + DIFS_S + other_radio.slots * SLOT_S
                other_radio.start_s = max(other_radio.start_s, resumed_s)

    def _end(self, attempt: Attempt) -> None:
        radio, frame = attempt.sender, attempt.frame
        is_acknowledged = self._on_attempt(attempt)
        frame.tries += 1
        if is_acknowledged or not frame.wants_ack or frame.tries == len(frame.rates):
            self._on_done(radio, radio.queue.popleft(), is_acknowledged)
        self._contend(radio, attempt.end_s)


def _is_jamming(radio: Radio) -> bool:
    """An attacker's radio does not wait its turn with a frame that wants no answer."""
    return radio.role == "injector" and not radio.queue[0].wants_ack
