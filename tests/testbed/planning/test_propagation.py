"""Signals and ranges, against Mininet-WiFi's own formulas where there is a checkout."""

import runpy
from itertools import pairwise
from random import Random
from types import SimpleNamespace

import pytest
from pytest import approx

from capture.errors import UserError
from testbed.planning.movement import Route, Track, Wandering
from testbed.planning.propagation import Air, Antenna
from testbed.world.networks.upstream import find_mininet_wifi

MODELS = [
    {"model": "friis"},
    {"model": "friis", "sL": 3},
    {"model": "twoRayGround"},
    {"model": "logDistance"},
    {"model": "logDistance", "exp": 4.5, "sL": 2},
    {"model": "logNormalShadowing", "exp": 2.7},
    {"model": "ITU"},
    {"model": "ITU", "lF": 15, "nFloors": 2, "pL": 30},
]


@pytest.fixture
def upstream():
    try:
        return runpy.run_path(str(find_mininet_wifi() / "mn_wifi/propagationModels.py"))
    except UserError as error:
        pytest.skip(str(error))


def interface(antenna):
    return SimpleNamespace(
        freq=2.412,
        band=20,
        txpower=antenna.power_dbm,
        antennaGain=antenna.gain_dbi,
        antennaHeight=antenna.height_m,
    )


@pytest.mark.parametrize("parameters", MODELS, ids=str)
def test_the_signal_is_mininet_wifis(upstream, parameters):
    upstream["ppm"].set_attr(-91, -90, **parameters)
    sender, receiver = Antenna(power_dbm=17, gain_dbi=8, height_m=2), Antenna(gain_dbi=3)
    for distance_m in (1, 2.5, 15, 17, 60, 333, 800):
        theirs = upstream["ppm"](interface(receiver), interface(sender), distance_m).rssi
        # It rounds each of two terms of the loss down to whole decibels.
        assert 0 <= theirs - Air(**parameters).signal_dbm(sender, receiver, distance_m, 2412) < 2


@pytest.mark.parametrize("parameters", [MODELS[n] for n in (0, 1, 3, 4)], ids=str)
def test_the_signal_meets_the_noise_at_mininet_wifis_range(upstream, parameters):
    upstream["ppm"].set_attr(-85, -90, **parameters)
    range_m = upstream["SetSignalRange"](interface(Antenna())).range
    assert Air(**parameters).signal_dbm(Antenna(), Antenna(), range_m, 2412) == approx(-85)


def test_free_space_loses_100_db_in_a_kilometre():
    bare = Antenna(power_dbm=0, gain_dbi=0)
    assert Air(model="friis").signal_dbm(bare, bare, 1000, 2400) == approx(-100.05, abs=0.01)


def test_a_route_is_followed_and_repeated():
    route = Route(waypoints=[(10, 0, 0), (20, 100, 0), (30, 0, 0)], repeat=True)
    track = Track(route, (0, 0), Random())
    assert [track.at(t)[0] for t in (0, 10, 15, 20, 29, 45)] == approx([0, 0, 50, 100, 10, 50])
    assert Track(route.model_copy(update={"repeat": False}), (0, 0), Random()).at(45) == (0, 0)


def test_a_wanderer_keeps_to_its_area_and_speeds():
    way = Wandering(corners=((0, 0), (50, 20)), speed_m_s=(1, 2), pause_s=(0, 3))
    places, again = (
        [complex(*track.at(t)) for t in range(2000)]
        for track in (Track(way, (5, 5), Random(3)) for _ in range(2))
    )
    steps = [abs(b - a) for a, b in pairwise(places)]
    assert places == again
    assert all(0 <= at.real <= 50 and 0 <= at.imag <= 20 for at in places)
    assert min(steps) == 0 and 1.8 < max(steps) <= 2
