"""The shared air, against published figures for 802.11g."""

import cmath
import math
from collections import Counter

import pytest
from pytest import approx

from testbed.planning.propagation import Air, Antenna
from testbed.world.medium.access import Access, Frame
from testbed.world.medium.rates import MBIT_S, chance
from testbed.world.medium.space import Space

PAYLOAD, HEADERS = 1500, 24 + 8


def saturate(places, mbit_s=54, seconds=2.0, air=None, frequencies=None):
    """Megabits a second from each station that always has a frame for a receiver at (0, 0)."""
    space = Space(air or Air(), seed=1)
    receiver = space.add("receiver", "access-point", (0, 0), Antenna())
    stations = [space.add(str(n), "station", at, Antenna()) for n, at in enumerate(places)]
    rates = dict(
        zip(stations, mbit_s if isinstance(mbit_s, list) else [mbit_s] * len(places), strict=True)
    )
    tuned = dict(zip(stations, frequencies or [2412] * len(places), strict=True))
    arrived, clock = Counter(), [0.0]

    def judge(attempt):
        clock[0] = attempt.end_s
        noise = space.noise_dbm(receiver, attempt.others, attempt.start_s, attempt.end_s)
        signal = attempt.sender.levels[receiver]
        return space.arrives(signal, noise, len(attempt.frame.data), attempt.rate)

    def offer(radio):
        tries = (MBIT_S.index(rates[radio]),) * 99  # the published model never gives up
        access.send(radio, Frame(bytes(PAYLOAD + HEADERS), tuned[radio], tries, True, clock[0]))

    def done(radio, _frame, acknowledged):
        arrived[radio] += acknowledged
        emptied.append(radio)

    access, emptied, now = Access(space, judge, done), stations * 2, 0
    while now < seconds:
        while emptied:
            offer(emptied.pop())
        now = access.run(now, now)
    return [8 * PAYLOAD * arrived[each] / seconds / 1e6 for each in stations]


def ring(count, radius=5):
    places = (cmath.rect(radius, math.tau * n / count) for n in range(count))
    return [(each.real, each.imag) for each in places]


def test_one_station_gets_the_known_most_of_802_11g():
    assert sum(saturate(ring(1))) == approx(31.4, rel=0.04)


# Bianchi's model for 1,500-byte payloads, as tabulated in ns-3's wifi-bianchi.cc.
@pytest.mark.parametrize(
    ("mbit_s", "stations", "published"),
    [(54, 5, 29.83), (54, 10, 28.15), (54, 20, 26.29), (54, 50, 23.56), (24, 10, 15.14),
     (6, 10, 4.35)],
)  # fmt: skip
def test_stations_that_contend_get_less_together(mbit_s, stations, published):
    assert sum(saturate(ring(stations), mbit_s)) == approx(published, rel=0.08)


def test_a_slow_station_holds_a_fast_one_to_its_own_pace():
    slow, fast = saturate(ring(2), [6, 54], seconds=4)
    assert fast == approx(slow, rel=0.15)
    assert fast < 5


def test_channels_and_distance_keep_stations_apart():
    assert saturate(ring(2), frequencies=[2412, 2437]) == approx(saturate(ring(1)) * 2, rel=0.03)
    near, _ = saturate([(5, 0), (2000, 0)])
    assert near == approx(saturate(ring(1))[0], rel=0.03)


def test_stations_that_cannot_hear_each_other_collide():
    together, hidden = (sum(saturate([(190, 0), (x, 0)], 6)) for x in (189, -190))
    assert hidden < 0.6 * together


@pytest.mark.parametrize(
    ("mbit_s", "least_dbm"),
    [(6, -82), (9, -81), (12, -79), (18, -77), (24, -74), (36, -70), (48, -66), (54, -65)],
)
def test_each_rate_meets_the_standards_sensitivity_and_fails_well_below_it(mbit_s, least_dbm):
    rate, snr_db = MBIT_S.index(mbit_s), least_dbm - Air().noise_th
    assert chance(snr_db, 1000, rate) > 0.9
    assert chance(snr_db - 8, 1000, rate) < 0.01


def test_nothing_is_heard_below_the_noise():
    assert saturate([(380, 0)], 1) == [0]
