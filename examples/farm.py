"""A farm: a wind turbine and a few barns at the end of a long line."""

from powergrid.feeder import Feeder
from testbed.grid import Grid


def build(size: int = 7) -> Grid:
    """`size` field devices, all but four of them meters."""
    feeder = Feeder.supplied_at(kv=11)
    busbar = feeder.transformer("source", "busbar", kv=0.4, rated_kw=160)
    yard = feeder.line(busbar, "yard", r_ohm=0.03, x_ohm=0.02, rated_kw=160)
    field = feeder.line(yard, "field", r_ohm=0.08, x_ohm=0.03, rated_kw=80)
    turbine = feeder.appliance(field, "wind", rated_kw=50)

    grid = Grid(feeder)
    grid.access_point(at=(50, 0))
    grid.controller(busbar, at=(0, 0), wired=True)  # tap-changer-1
    grid.controller(yard, at=(20, 10), protocol="dnp3")  # breaker-1
    grid.sensor(field, at=(200, 0), protocol="iec104")  # sensor-1
    grid.controller(turbine, at=(220, 40))  # turbine-1
    for barn in range(size - 4):
        grid.meter(feeder.appliance(yard, "industry", rated_kw=15), at=(60, 15 * barn))
    grid.laptop(at=(40, -20))
    return grid
