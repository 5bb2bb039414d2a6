"""A campus with solar, wind, a battery and vehicle chargers behind one point of coupling."""

import math

from powergrid.feeder import Feeder
from testbed.grid import Grid


def build(size: int = 24) -> Grid:
    """`size` field devices, on spurs that fan out from the busbar."""
    if size < 18:
        raise ValueError("a microgrid needs a size of at least 18")
    spurs = max(3, size // 16)
    feeder = Feeder.supplied_at(kv=20)
    grid = Grid(feeder)
    busbar = feeder.transformer("source", "busbar", kv=0.4, rated_kw=22 * size)
    coupling = feeder.line(busbar, "coupling", r_ohm=0.001, x_ohm=0.001, rated_kw=22 * size)
    grid.controller(busbar, at=(0, 0), protocol="dnp3", period_s=3, wired=True)
    grid.phasor_unit(coupling, at=(0, 0), frames_per_s=3)

    for spur in range(spurs):
        count = len(range(spur, size - 2, spurs))
        angle = 2 * math.pi * spur / spurs
        x, y = 70 * spurs * math.cos(angle), 70 * spurs * math.sin(angle)
        grid.access_point(at=(x, y))
        cable = {"r_ohm": 0.16 / count, "x_ohm": 0.08 / count, "rated_kw": 22 * count}
        head = feeder.line(coupling, f"spur-{spur + 1}-head", **cable)
        end = feeder.line(head, f"spur-{spur + 1}-end", **cable)
        grid.controller(head, at=(0.7 * x, 0.7 * y), protocol="iec104" if spur == 1 else "modbus")
        grid.sensor(end, at=(x + 60, y + 40), reconnects=spur == 2, period_s=3 if spur == 2 else 1)
        source = feeder.appliance(end, ("solar", "wind", "battery")[spur % 3], 8 * count)
        grid.controller(source, at=(x - 50, y + 90), period_s=1.5)
        grid.controller(feeder.appliance(head, "charger", 22), at=(x + 25, y - 70), period_s=4)
        for number in range(count - 4):
            load = feeder.appliance(end if number % 2 else head, "shop", 15 + 5 * (number % 3))
            where = (x + 110 * math.cos(number), y + 50 * math.sin(number))
            grid.meter(load, at=where, period_s=3)
        if spur < 2:
            grid.laptop(at=(x + 15, y + 15))
    return grid
