"""Carry frames: through the sender's device, over the air, and through the receiver's."""

import math
from collections import Counter
from collections.abc import Callable
from heapq import heappop, heappush
from itertools import count

from testbed.planning.plan import Link
from testbed.world.medium import hwsim
from testbed.world.medium.access import Access, Attempt, Frame
from testbed.world.medium.rates import ACK_BYTES, ACK_RATE
from testbed.world.medium.space import Radio, Space

_QUEUE_FRAMES = 100
_AHEAD_S = 0.003
"""The air is played this far ahead, so that most frames cost two wake-ups and not four."""
_BEACONS_APART = 5
"""A station is woken for one beacon in five. After seven it would think its access point gone."""
_TYPE, _DATA = 0x0C, 0x08
_PROBE_REQUEST, _BEACON = 0x40, 0x80
_DIRECTION, _TO_DS, _FROM_DS = 3, 1, 2


class Medium:
    """Takes the kernel's messages, and leaves its own in `outbox`. `on_attempt` hears the air."""

    def __init__(
        self,
        space: Space,
        owners: dict[bytes, Radio],
        family: int,
        on_attempt: Callable[[Attempt], None],
        on_mesh_arrival: Callable[[bytes], None],
    ) -> None:
        """`owners` has each radio under every hardware address that it may use."""
        self.outbox: list[bytes] = []
        self._space, self._owners, self._family = space, owners, family
        self._on_attempt, self._on_mesh_arrival = on_attempt, on_mesh_arrival
        self._access = Access(space, self._judge, self._report)
        self._handles: dict[bytes, Radio] = {}
        self._listening: dict[bytes, Radio] = {}
        self._uses: Counter[bytes] = Counter()
        self._reports: list[bytes] = []
        self._due: list[tuple[float, int, bytes]] = []
        self._order = count()

    def take(self, message: bytes, now_s: float) -> None:
        """Take in one message."""
        command, handle = message[hwsim.COMMAND_AT], message[hwsim.HANDLE]
        if command == hwsim.FRAME:
            frame = hwsim.frame_in(message, now_s)
            if radio := self._handles.get(handle) or self._owners.get(handle):
                self._send(radio, handle, frame)
            else:
                self._reports.append(hwsim.report(self._family, handle, frame, False))
        elif command in (hwsim.ADD_MAC, hwsim.DELETE_MAC):
            self._readdress(handle, message[hwsim.ADDRESS], 1 if command == hwsim.ADD_MAC else -1)

    def advance(self, now_s: float) -> float:
        """Do what is due, and return when more will be."""
        next_s, due = self._access.run(now_s, now_s + _AHEAD_S), self._due
        if due and due[0][0] <= now_s:
            # A daemon must hear that its frame was taken before it gets the answer.
            self.outbox += self._reports
            self._reports.clear()
            while due and due[0][0] <= now_s:
                self.outbox.append(heappop(due)[2])
        return min(next_s, due[0][0] if due else math.inf)

    def _readdress(self, handle: bytes, address: bytes, step: int) -> None:
        """An address is added when its interface comes up, and once more during each scan."""
        if radio := self._owners.get(address):
            self._handles[handle] = self._listening[address] = radio
            radio.handle = handle
            self._uses[address] += step
            if self._uses[address] <= 0:
                del self._listening[address], self._uses[address]

    def _later(self, time_s: float, message: bytes) -> None:
        heappush(self._due, (time_s, next(self._order), message))

    def _send(self, radio: Radio, handle: bytes, frame: Frame) -> None:
        data = frame.data
        radio.handle, radio.frequency = handle, frame.frequency
        is_data = data[0] & _TYPE == _DATA
        if len(radio.queue) >= _QUEUE_FRAMES * (1 if is_data else 1.5):
            # As a queue above the radio would drop it: rate control is not to blame the air.
            self._report(radio, frame, True)
            return
        if is_data and data[1] & _DIRECTION == _TO_DS:
            radio.bssid = data[4:10]
        if is_data and (link := radio.link):
            since_s = max(frame.ready_s, radio.sending_until_s)
            frame.ready_s = radio.sending_until_s = since_s + _handling_s(link, data)
        self._access.send(radio, frame, is_urgent=data[0] == _BEACON)

    def _report(self, radio: Radio, frame: Frame, is_acknowledged: bool) -> None:
        self._reports.append(hwsim.report(self._family, radio.handle, frame, is_acknowledged))
        if (frame.wants_ack and not frame.has_arrived) or len(self._reports) > _QUEUE_FRAMES / 4:
            self._later(frame.ready_s, b"")

    def _judge(self, attempt: Attempt) -> bool:
        self._on_attempt(attempt)
        space, sender, frame = self._space, attempt.sender, attempt.frame
        if frame.data[4] & 1:
            self._spread(attempt)
            return False
        receiver = self._listening.get(frame.data[4:10])
        if receiver is None or receiver.frequency != frame.frequency:
            return False
        level_dbm = sender.levels[receiver]
        signal_dbm = space.faded(level_dbm)
        noise_dbm = space.noise_dbm(receiver, attempt.others, attempt.start_s, attempt.end_s)
        if not space.arrives(signal_dbm, noise_dbm, len(frame.data), attempt.rate):
            return False
        if not frame.has_arrived:
            frame.has_arrived = True
            self._deliver(attempt, receiver, signal_dbm)
        # The acknowledgement comes back through the same fade.
        back_dbm = receiver.levels[sender] + signal_dbm - level_dbm
        noise_dbm = space.noise_dbm(sender, attempt.others, attempt.end_s, attempt.end_s)
        return space.arrives(back_dbm, noise_dbm, ACK_BYTES, ACK_RATE[attempt.rate])

    def _deliver(self, attempt: Attempt, receiver: Radio, signal_dbm: float) -> None:
        frame, time_s = attempt.frame, attempt.end_s
        if frame.data[0] & _TYPE == _DATA:
            if link := receiver.link:
                backlog = receiver.backlog
                while backlog and backlog[0] <= time_s:
                    backlog.popleft()
                if len(backlog) >= _QUEUE_FRAMES:
                    return
                time_s = (backlog[-1] if backlog else time_s) + _handling_s(link, frame.data)
                backlog.append(time_s)
            if link := link or attempt.sender.link:
                jitter_ms = link.jitter_ms * (2 * self._space.rng.random() - 1)
                time_s += (link.delay_ms + jitter_ms) / 1000
            # A frame that overtook another would be dropped as a replay.
            time_s = attempt.sender.delivered_s[receiver] = max(
                time_s, attempt.sender.delivered_s.get(receiver, 0)
            )
            if receiver.role == "mesh" and receiver.link:
                self._on_mesh_arrival(frame.data)
        message = hwsim.delivery(self._family, receiver.handle, frame, attempt.rate, signal_dbm)
        self._later(time_s, message)

    def _spread(self, attempt: Attempt) -> None:
        """A frame for everybody goes only to those radios that would do anything with it."""
        space, sender, frame = self._space, attempt.sender, attempt.frame
        data, messages = frame.data, []
        is_routine = data[0] == _BEACON and sender.role != "mesh"
        sender.beacons += is_routine
        if is_routine and sender.beacons % _BEACONS_APART:
            return
        is_downlink = data[0] & _TYPE == _DATA and data[1] & _DIRECTION == _FROM_DS
        role = "access-point" if data[0] == _PROBE_REQUEST else "station"
        role = "mesh" if sender.role == "mesh" else role
        bssid = data[10:16] if role == "station" and (is_routine or is_downlink) else None
        for receiver in dict.fromkeys(self._listening.values()):
            is_for_it = receiver.role == role and bssid in (None, receiver.bssid)
            if not is_for_it or receiver.frequency != frame.frequency or receiver is sender:
                continue
            signal_dbm = sender.levels[receiver]
            if is_routine:  # It stands for the last five, of which one is enough.
                arrives = signal_dbm >= space.air.noise_th
            else:
                signal_dbm = space.faded(signal_dbm)
                noise_dbm = space.noise_dbm(
                    receiver, attempt.others, attempt.start_s, attempt.end_s
                )
                arrives = space.arrives(signal_dbm, noise_dbm, len(data), attempt.rate)
            if arrives:
                messages.append(
                    hwsim.delivery(self._family, receiver.handle, frame, attempt.rate, signal_dbm)
                )
        for message in messages:
            self._later(frame.ready_s if is_routine else attempt.end_s, message)


def _handling_s(link: Link, data: bytes) -> float:
    return (len(data) + link.overhead_bytes) / (125 * link.rate_kbit_s)
