"""How long the `smoke` campaign takes with one job and with two.

python -m benchmarks.datasets WORK
"""

import sys
import tempfile

from benchmarks.measure import GRIDRANGE, measure
from benchmarks.stock import print_table


def row(work: str, jobs: str) -> list[str]:
    with tempfile.TemporaryDirectory(dir=work) as folder:
        options = ["--out", folder, "--jobs", jobs, "--network", "hwsim"]
        usage = measure([*GRIDRANGE, "dataset", "smoke", *options])
    return [jobs, f"{usage.wall_s:.0f} s", f"{usage.peak_mb:,.0f}"]


if __name__ == "__main__":
    print_table("Jobs | Wall | Peak MB", (row(sys.argv[1], jobs) for jobs in "12"))
