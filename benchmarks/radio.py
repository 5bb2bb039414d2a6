"""The medium's throughput under the kernel's own rate control, beside published 802.11g figures.

    python -m benchmarks.radio WORK

Laptops send datagrams to a cabled sensor faster than the air can carry them.
"""

import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

import gridrange
from benchmarks.stock import print_table
from capture.provenance.pcapng import read_blocks
from capture.runs import AIR, CAPTURE
from testbed.planning.propagation import Air, Antenna

# Bianchi's model for 1,500-byte packets, as tabulated in ns-3's wifi-bianchi.cc. The figure for one
# station is 802.11g's known most.
BY_STATIONS = {1: 31.4, 5: 29.83, 10: 28.15, 15: 27.09}
FIVE_BY_RATE = {54: 29.83, 48: 27.30, 36: 22.32, 24: 16.25, 18: 12.78, 12: 8.95, 9: 6.86, 6: 4.71}
FIVE_BY_RATE |= {11: 6.47, 5.5: 3.89, 2: 1.62, 1: 0.84}
SENSITIVITY_DBM = {54: -65, 48: -66, 36: -70, 24: -74, 18: -77, 12: -79, 9: -81, 6: -82}
DISTANCES_M = (10, 40, 70, 100, 130, 170, 220, 280, 350)
_START_S, _SETTLING_S, _MEASURED_S, _PAYLOAD = 8, 5, 5, 1400
_GRID = """
import cmath
from powergrid.feeder import Feeder
from testbed.grid import Grid

def build():
    feeder = Feeder.supplied_at(kv=0.4)
    grid = Grid(feeder)
    grid.propagation("logDistance", exp=3)
    grid.access_point(at=(0, 0))
    line = feeder.line("source", "bus", r_ohm=0.1, x_ohm=0.1, rated_kw=9)
    feeder.appliance(line, "home", 5)
    grid.link(grid.sensor(line, at=(0, 0), wired=True), rate_kbit_s=1e6)
    for number in range({stations}):
        at = cmath.rect({distance_m}, number / 20)
        grid.link(grid.laptop(at=(at.real, at.imag)), rate_kbit_s=1e6)
    return grid
"""


def saturated(work: Path, stations: int, distance_m: float) -> tuple[float, float, float]:
    """The IP packets that arrived in Mbit/s, the commonest rate, and the share of retries."""
    flood = {"kind": "udp-flood", "attacker": "laptop", "attackers": stations, "size": _PAYLOAD}
    flood |= {"rate": 3500 / stations, "start": _START_S, "duration": _SETTLING_S + _MEASURED_S}
    scenario = {"grid": "grid.py", "duration": 20, "events_per_hour": 0, "attacks": [flood]}
    with tempfile.TemporaryDirectory(dir=work) as name:
        folder = Path(name)
        (folder / "grid.py").write_text(_GRID.format(stations=stations, distance_m=distance_m))
        (folder / "flood.yaml").write_text(json.dumps(scenario))
        run = gridrange.run(
            folder / "flood.yaml", engine="warp", network="hwsim", out=folder / "run"
        )
        first_s = run.manifest.start + _START_S + _SETTLING_S
        wire, air = (
            [
                block.frame
                for block in read_blocks(run.folder / capture)
                if block.frame and len(block.frame) > _PAYLOAD
                if 0 <= block.time_ns / 1e9 - first_s < _MEASURED_S
            ]
            for capture in (CAPTURE, AIR)
        )
    rates = Counter(frame[9] / 2 for frame in air).most_common(1) or [(0, 0)]
    retries = sum(frame[16] >> 3 & 1 for frame in air) / max(len(air), 1)
    return sum(8 * (len(frame) - 14) for frame in wire) / _MEASURED_S / 1e6, rates[0][0], retries


def by_distance(work: Path, distance_m: float) -> list[object]:
    signal_dbm = Air().signal_dbm(Antenna(), Antenna(), distance_m)
    promised = max((r for r, dbm in SENSITIVITY_DBM.items() if signal_dbm >= dbm), default="none")
    mbit_s, rate, _ = saturated(work, 5, distance_m)
    figures = (f"{rate:g}", f"{mbit_s:.1f}", FIVE_BY_RATE.get(rate, ""))
    return [distance_m, f"{signal_dbm:.0f}", promised, *figures]


def by_stations(work: Path, stations: int) -> list[object]:
    mbit_s, _, retries = saturated(work, stations, 10)
    return [stations, f"{mbit_s:.1f}", BY_STATIONS[stations], f"{retries:.0%}"]


def main(work: Path) -> None:
    print_table(
        "Stations | Mbit/s | Published | Retries", (by_stations(work, n) for n in BY_STATIONS)
    )
    print_table(
        "Metres | dBm | The standard promises | Rate chosen | Mbit/s | Published for that rate",
        (by_distance(work, distance_m) for distance_m in DISTANCES_M),
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
