"""A primary substation and the Baran and Wu 33-bus feeder, watched by RTUs and phasor units."""

from powergrid.baran_wu import KV, add_baran_wu
from powergrid.feeder import Feeder
from testbed.grid import Grid, PolledProtocol, Position

_PROTOCOLS: tuple[PolledProtocol, ...] = ("modbus", "iec104", "dnp3")
_BREAKERS = (26, 23, 19, 10)
_SENSORS = (18, 33, 6, 14, 30, 25)
_PHASOR_UNITS = (2, 8)


def site(bus: int) -> Position:
    """Where a bus's devices stand. The radio sites are much closer than the real line is long."""
    return 22 * bus, 70 * (bus % 3 - 1)


def build(size: int = 30) -> Grid:
    """`size` field devices: 14 fixed, then meters on the largest loads, then more sensors."""
    if not 18 <= size <= 66:
        raise ValueError("a substation needs a size from 18 to 66")
    feeder = Feeder.supplied_at(kv=110)
    busbar = feeder.transformer("source", "busbar", kv=KV, rated_kw=10_000)
    loads = add_baran_wu(feeder, busbar)
    grid = Grid(feeder)
    for x in (130, 380, 630):
        grid.access_point(at=(x, 0))
    grid.controller(busbar, at=(0, 0), protocol="iec104", wired=True)
    for number, bus in enumerate(_BREAKERS):
        grid.controller(f"bus-{bus}", at=site(bus), protocol=_PROTOCOLS[number % 3])
    for bus in _PHASOR_UNITS:
        grid.phasor_unit(f"bus-{bus}", at=site(bus), frames_per_s=4)
    grid.controller(feeder.appliance("bus-17", "solar", 500), at=site(17))

    largest = sorted(loads, key=lambda bus: -feeder.elements[loads[bus]].rated_kw)
    metered = largest[: size - 14]
    for bus in metered:
        grid.meter(loads[bus], at=site(bus), period_s=6)
    others = [bus for bus in loads if bus not in _BREAKERS + _SENSORS + _PHASOR_UNITS]
    for number, bus in enumerate([*_SENSORS, *others][: size - 8 - len(metered)]):
        protocol = "modbus" if number < 3 else _PROTOCOLS[number % 3]
        period_s = 3 if number == 2 else 1.5
        grid.sensor(
            f"bus-{bus}", at=site(bus), protocol=protocol, period_s=period_s, reconnects=number == 2
        )
    grid.laptop(at=(150, 20))
    grid.laptop(at=(600, -30))
    return grid
