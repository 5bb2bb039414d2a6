"""A metering network as utilities build them: meters that relay for each other to one collector."""

import math

from powergrid.feeder import Feeder
from testbed.grid import Grid

_APART_M = 50


def build(size: int = 24) -> Grid:
    """`size` field devices, in blocks of houses. The farthest is several hops from the gateway."""
    if not 16 <= size <= 100:
        raise ValueError("a mesh needs a size from 16 to 100")
    homes = size - 5
    rows = max(2, round(math.sqrt(homes / 2)))
    feeder = Feeder.supplied_at(kv=11)
    grid = Grid(feeder)
    grid.propagation("logNormalShadowing", exp=3.4, fading_cof=2)  # through walls and hedges
    busbar = feeder.transformer("source", "busbar", kv=0.4, rated_kw=12 * homes)
    poles = [feeder.line(busbar, "pillar", r_ohm=0.002, x_ohm=0.002, rated_kw=12 * homes)]
    for number in range(1, 5):
        cable = {"r_ohm": 0.15 / homes, "x_ohm": 0.06 / homes, "rated_kw": 12 * homes}
        poles.append(feeder.line(poles[-1], f"street-{number}", **cable))
    middle = _APART_M * (rows - 1) / 2
    grid.access_point(at=(0, middle), mesh=True)
    grid.controller(busbar, at=(0, 0), wired=True)
    grid.controller(poles[1], at=(25, middle))
    grid.sensor(poles[2], at=(75, middle + 20), reconnects=True, period_s=2)
    grid.sensor(poles[4], at=(175, middle - 20), period_s=2)
    grid.controller(feeder.appliance(poles[3], "solar", 3 * homes), at=(125, middle), period_s=4)
    for number in range(homes):
        column, row = divmod(number, rows)
        load = feeder.appliance(poles[1 + number * 4 // homes], "home", 5 + number % 4)
        grid.meter(load, at=(_APART_M * (column + 1), _APART_M * row))
    grid.laptop(at=(60, middle - 15))
    return grid
