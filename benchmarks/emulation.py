"""Simulated time against real time, for whole `gridrange run` commands with the detector watching.

python -m benchmarks.emulation WORK [CASE...]
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.measure import GRIDRANGE, measure
from benchmarks.stock import print_table
from capture.runs import Manifest
from testbed.results.spool import Spool

CASES = {
    "hour": "benign --duration 3600 --network hwsim",
    "mitm": "mitm --network hwsim",
    "dos": "dos --network hwsim",
    "wifi-200": "benign --size 199 --duration 900 --network hwsim",
    "wired-250": "benign --size 250 --duration 60 --network wired",
    "day": "benign --size 16 --duration 86400 --network hwsim",
}


def run_case(case: str, folder: Path) -> list[object]:
    """One row of the table."""
    started_s = 0.0

    def look(elapsed_s: float) -> None:
        nonlocal started_s
        if not started_s and Spool(folder).started_at():
            started_s = elapsed_s

    options = [*CASES[case].split(), "--engine", "warp", "--out", folder]
    usage = measure([*GRIDRANGE, "run", *options], look=look)
    run, samples = Manifest.read(folder), usage.memory_mb
    assert run.detection
    quarters = "/".join(f"{samples[len(samples) * n // 4]:.0f}" for n in (1, 2, 3))
    return [
        f"`{CASES[case]}`",
        f"{started_s:.1f}",
        f"{usage.wall_s:.1f}",
        f"{run.duration_s / usage.wall_s:.1f}",
        f"{run.packets / run.duration_s:.0f}",
        run.dropped,
        f"{usage.peak_mb:.0f}",
        quarters,
        run.detection["false_alerts"],
    ]


if __name__ == "__main__":
    names = sys.argv[2:] or [name for name in CASES if name != "day"]
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as scratch:
        print_table(
            "`gridrange run` | Grid up after (s) | Wall (s) | Times real time | Frames a second "
            "| Dropped | Peak MB | MB at 1/4, 1/2, 3/4 | False alerts",
            (run_case(name, Path(scratch, name)) for name in names),
        )
