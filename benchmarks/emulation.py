"""Simulated time against real time, for whole `gridrange run` commands with the detector watching.

python -m benchmarks.emulation [CASE...]
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.measure import measure
from capture.runs import Manifest

CASES = {
    "hour": "benign --duration 3600 --network hwsim",
    "dos": "dos --network hwsim",
    "wifi-100": "benign --size 101 --duration 900 --network hwsim",
    "wired-250": "benign --size 250 --duration 60 --network wired",
    "day": "benign --size 16 --duration 86400 --network hwsim",
}


def run_case(case: str, folder: Path) -> str:
    """One row of the table."""
    started_s = 0.0

    def look(elapsed_s: float) -> None:
        nonlocal started_s
        if not started_s and (folder / ".spool" / "started.json").exists():
            started_s = elapsed_s

    usage = measure("run", *CASES[case].split(), "--engine", "warp", "--out", folder, look=look)
    run, samples = Manifest.read(folder), usage.memory_mb
    assert run.detection
    quarters = "/".join(f"{samples[len(samples) * n // 4]:.0f}" for n in (1, 2, 3))
    return (
        f"| `{CASES[case]}` | {started_s:.1f} | {usage.wall_s:.1f} "
        f"| {run.duration_s / usage.wall_s:.1f} | {run.packets / run.duration_s:.0f} "
        f"| {run.dropped} | {usage.peak_mb:.0f} | {quarters} | {run.detection['false_alerts']} |"
    )


if __name__ == "__main__":
    print(
        "| `gridrange run` | started after (s) | wall (s) | times real time | frames a second "
        "| dropped | peak MB | MB at 1/4, 1/2, 3/4 | false alerts |\n" + "|---" * 9 + "|"
    )
    for name in sys.argv[1:] or [name for name in CASES if name != "day"]:
        with tempfile.TemporaryDirectory() as scratch:
            print(run_case(name, Path(scratch)), flush=True)
