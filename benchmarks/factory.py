"""A factory with habits that no built-in grid has: fast polling, and a connection for each poll."""

from powergrid.feeder import Feeder
from testbed.grid import Grid


def build(size: int = 16) -> Grid:
    """`size` field devices, all but nine of them meters."""
    feeder = Feeder.supplied_at(kv=20)
    busbar = feeder.transformer("source", "busbar", kv=0.69, rated_kw=2500)
    grid = Grid(feeder)
    grid.access_point(at=(40, 0))
    grid.access_point(at=(40, 120))
    grid.controller(busbar, at=(0, 0), protocol="dnp3", period_s=10, wired=True)
    ends = []
    for hall, y in enumerate((0, 120)):
        cable = {"r_ohm": 0.003, "x_ohm": 0.003, "rated_kw": 1200}
        head = feeder.line(busbar, f"hall-{hall + 1}", **cable)
        middle = feeder.line(head, f"hall-{hall + 1}-middle", **cable)
        ends.append(feeder.line(middle, f"hall-{hall + 1}-end", **cable))
        grid.controller(head, at=(10, y), period_s=0.25 + 4 * hall)
        grid.sensor(middle, at=(50, y + 10), period_s=0.4 + 0.4 * hall, reconnects=True)
        grid.sensor(ends[-1], at=(90, y - 10), period_s=0.2 + 0.8 * hall)
        grid.controller(feeder.appliance(middle, "solar", 200), at=(60, y + 30), period_s=8)
    for number in range(size - 9):
        load = feeder.appliance(ends[number % 2], "industry", rated_kw=1500 / (size - 9))
        grid.meter(load, at=(30 + 8 * number, 120 * (number % 2)), period_s=1)
    grid.laptop(at=(20, 20))
    grid.laptop(at=(20, 100))
    return grid
