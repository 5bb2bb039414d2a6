"""The neighbourhood, segmented as a utility is: field, substation, control centre and office."""

from testbed.grid import Grid
from testbed.topologies import neighbourhood


def build(size: int = 30) -> Grid:
    """`size` field devices. One firewall guards the control centre, and one the office's way in."""
    grid = neighbourhood.build(size)
    nodes = grid.nodes()
    grid.attach("tap-changer-1", "switch")
    radios = [name for name, node in nodes.items() if node.kind == "access-point"]
    grid.zone("field", *radios, grid.workstation(at=(120, 10)), vlan=10)
    grid.zone("substation", "tap-changer-1", "phasor-unit-1", grid.workstation(at=(5, 5)), vlan=20)
    grid.zone("control", "control-centre", "broker", "server", "workstation", vlan=30)
    grid.zone("office", *(grid.workstation(at=(-30, y)) for y in (0, 10)), vlan=40)
    grid.firewall("field", "substation", "control")
    grid.firewall("control", "office")

    for zone in ("field", "substation"):
        grid.allow("control", zone, "modbus", "iec104", "dnp3", "c37118", "http", "ping")
        grid.allow(zone, "server", "http")
    grid.allow("field", "broker", "mqtt")
    grid.allow("laptop", "substation", "http")
    grid.allow("office", "server", "http")
    return grid
