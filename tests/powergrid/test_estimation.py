import numpy as np
import pytest

from powergrid.estimation import Estimator
from powergrid.flow import PowerFlow
from testbed.topologies import load_grid

EVENING_S = 19 * 3600


@pytest.fixture(params=["neighbourhood", "microgrid", "substation"])
def grid(request):
    return load_grid(request.param)


def reported(grid, flow):
    truth = flow.at(EVENING_S)
    rows = [flow.circuit.index[node.element] for node in grid.nodes().values() if node.element]
    readings = np.full_like(truth, np.nan)
    readings[rows] = truth[rows]
    readings[:, :3] *= np.random.default_rng(0).normal(1, [0.0007, 0.004, 0.004], (len(truth), 3))
    return truth, readings, rows


def test_honest_readings_give_the_true_state_and_no_alarm(grid):
    truth, readings, _ = reported(grid, PowerFlow(grid.feeder, seed=3))
    estimate = Estimator(grid.feeder).estimate(readings, EVENING_S)
    assert not estimate.bad_data
    assert estimate.readings[:, 0] == pytest.approx(truth[:, 0], abs=0.002)


def test_one_false_voltage_is_caught_and_named(grid):
    _, readings, rows = reported(grid, PowerFlow(grid.feeder, seed=3))
    readings[rows[-1], 0] *= 1.06
    estimate = Estimator(grid.feeder).estimate(readings, EVENING_S)
    assert estimate.bad_data
    assert estimate.suspect == list(grid.feeder.elements)[rows[-1]]


def test_an_open_breaker_is_not_bad_data(grid):
    flow = PowerFlow(grid.feeder, seed=3)
    flow.command(grid.nodes()["breaker-1"].element, 0)
    assert not Estimator(grid.feeder).estimate(reported(grid, flow)[1], EVENING_S).bad_data


def test_no_readings_give_no_estimate(grid):
    nothing = np.full((len(grid.feeder.elements), 4), np.nan)
    assert Estimator(grid.feeder).estimate(nothing, EVENING_S) is None
