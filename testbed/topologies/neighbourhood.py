"""Low-voltage streets of metered homes on one transformer, each with its own access point."""

from powergrid.feeder import Feeder
from testbed.grid import Grid


def build(size: int = 30) -> Grid:
    """`size` field devices. Each street has a breaker, two sensors and a solar roof."""
    if size < 16:
        raise ValueError("a neighbourhood needs a size of at least 16")
    streets = max(2, round(size / 25))
    homes = size - 2 - 4 * streets
    feeder = Feeder.supplied_at(kv=11)
    grid = Grid(feeder)
    busbar = feeder.transformer("source", "busbar", kv=0.4, rated_kw=12 * homes)
    pillar = feeder.line(busbar, "pillar", r_ohm=0.002, x_ohm=0.002, rated_kw=12 * homes)
    for street in range(streets):
        grid.access_point(at=(130, 250 * street))
    grid.controller(busbar, at=(10, 10))
    grid.phasor_unit(pillar, at=(0, 0), frames_per_s=2)

    for street in range(streets):
        count, y = len(range(street, homes, streets)), 250 * street
        poles = [pillar]
        for number in range(1, 5):
            cable = {"r_ohm": 0.15 / count, "x_ohm": 0.06 / count, "rated_kw": 12 * count}
            poles.append(feeder.line(poles[-1], f"street-{street + 1}-{number}", **cable))
        odd = street % 2
        grid.controller(poles[1], at=(20, y), protocol="iec104" if odd else "modbus")
        grid.sensor(poles[2], at=(110, y + 30), reconnects=not odd, period_s=1 if odd else 4)
        grid.sensor(
            poles[4], at=(250, y - 20), protocol="dnp3" if odd else "modbus", period_s=1 + odd
        )
        grid.controller(feeder.appliance(poles[3], "solar", 3 * count), at=(190, y + 40))
        for number in range(count):
            pole = poles[1 + number * 4 // count]
            load = feeder.appliance(pole, "shop" if number % 7 == 6 else "home", 5 + number % 4)
            grid.meter(load, at=(30 + 220 * number / count, y + 25 * (-1) ** number))
    grid.laptop(at=(100, 60))
    grid.laptop(at=(150, 200))
    return grid
