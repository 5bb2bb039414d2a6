"""Write what monitors beside the access points hear, with each try's rate and signal."""

import struct
from bisect import bisect_right
from contextlib import ExitStack
from operator import itemgetter
from random import Random

from capture import runs
from capture.provenance import pcapng
from testbed.planning.plan import EVERYWHERE, Plan
from testbed.world import spool
from testbed.world.linux import write_through
from testbed.world.medium.access import Attempt
from testbed.world.medium.rates import ACKNOWLEDGING_S, FIRST_OFDM, MBIT_S, chance
from testbed.world.medium.space import Radio, Space

_RADIOTAP = struct.Struct("<BxHIBBHHb")
_FIELDS = 0x2E  # flags, rate, channel and signal
_RATES = [
    (round(2 * mbit_s), 0x00A0 if rate < FIRST_OFDM else 0x00C0)
    for rate, mbit_s in enumerate(MBIT_S)
]
_RETRY = 0x08
_UNCACHE_S = 20


class Monitors:
    """The whole capture has every try on an access point's channel, however faint.

    A sensor at one access point has those that it could decode. Acknowledgements are left out.
    """

    def __init__(
        self, plan: Plan, space: Space, radios: dict[str, Radio], zero_ns: int, stack: ExitStack
    ) -> None:
        self._space, self._zero_ns, self._plan = space, zero_ns, plan
        self._rng = Random(f"{plan.seed} monitor")
        self._tuned: dict[int, list[Radio]] = {}
        for name, bridge in plan.access_points.items():
            monitor = space.monitor_beside(radios[name])
            self._tuned.setdefault(bridge.frequency_mhz, []).append(monitor)
        names = {runs.AIR} if plan.sensor_hears_air else set()
        names |= {plan.whole(runs.AIR)} if plan.attacks else set()
        self._files = {
            name: stack.enter_context((spool.INSIDE / name).open("wb")) for name in names
        }
        self.writers = {
            name: pcapng.Writer(file, [pcapng.RADIOTAP]) for name, file in self._files.items()
        }
        self._whole = self.writers.get(plan.whole(runs.AIR))
        self._own = None if plan.sensor_sees_all else self.writers.get(runs.AIR)
        self._heard: list[tuple[float, Attempt]] = []

    def hear(self, attempt: Attempt) -> None:
        """Take note of one try."""
        if attempt.frame.frequency in self._tuned:
            ack_s = attempt.frame.wants_ack * ACKNOWLEDGING_S[attempt.rate]
            self._heard.append((attempt.end_s - ack_s, attempt))

    def write(self, until_s: float, *, is_last: bool = False) -> None:
        """Write the tries that ended by this time, which is a whole second, and say so."""
        self._heard.sort(key=itemgetter(0))
        count = (
            len(self._heard) if is_last else bisect_right(self._heard, until_s, key=itemgetter(0))
        )
        for time_s, attempt in self._heard[:count]:
            self._write(self._zero_ns + round(time_s * 1e9), attempt)
        del self._heard[:count]
        for name, writer in self.writers.items() if not is_last else ():
            writer.heartbeat(self._zero_ns + round(until_s * 1e9))
            if until_s % _UNCACHE_S == 0:
                write_through(self._files[name])

    def _write(self, time_ns: int, attempt: Attempt) -> None:
        levels, monitors = attempt.sender.levels, self._tuned[attempt.frame.frequency]
        best = monitors[0] if len(monitors) == 1 else max(monitors, key=levels.__getitem__)
        fading_db = self._rng.gauss(0, self._space.air.fading_cof)
        if self._whole:
            _record(self._whole, time_ns, attempt, levels[best] + fading_db)
        if not self._own or 100 * self._rng.random() < self._plan.sensor.loss_percent:
            return
        if (place := self._plan.sensor.place) == EVERYWHERE:
            _record(self._own, time_ns, attempt, levels[best] + fading_db)
        elif monitor := next((each for each in monitors if each.name == place), None):
            signal_dbm, length = levels[monitor] + fading_db, len(attempt.frame.data)
            noise_dbm = self._space.noise_dbm(
                monitor, attempt.others, attempt.start_s, attempt.end_s
            )
            if self._rng.random() < chance(signal_dbm - noise_dbm, length, attempt.rate):
                _record(self._own, time_ns, attempt, signal_dbm)


def _record(writer: pcapng.Writer, time_ns: int, attempt: Attempt, signal_dbm: float) -> None:
    data, (rate, band) = attempt.frame.data, _RATES[attempt.rate]
    if attempt.is_retry:
        data = data[:1] + bytes([data[1] | _RETRY]) + data[2:]
    signal = -128 if signal_dbm < -128 else -1 if signal_dbm > -1 else round(signal_dbm)
    data = (
        _RADIOTAP.pack(0, _RADIOTAP.size, _FIELDS, 0, rate, attempt.frame.frequency, band, signal)
        + data
    )
    writer.packet(time_ns, data, len(data))
