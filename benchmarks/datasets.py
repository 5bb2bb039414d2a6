"""How long a campaign takes with one job and with two.

python -m benchmarks.datasets [CAMPAIGN] [JOBS...]
"""

import sys
import tempfile

from benchmarks.measure import measure

if __name__ == "__main__":
    campaign, *counts = sys.argv[1:] or ["smoke"]
    print("| campaign | jobs | wall (s) | peak MB |\n|---|---|---|---|")
    for jobs in counts or ["1", "2"]:
        with tempfile.TemporaryDirectory() as folder:
            usage = measure(
                "dataset", campaign, "--out", folder, "--jobs", jobs, "--network", "hwsim"
            )
        print(f"| `{campaign}` | {jobs} | {usage.wall_s:.0f} | {usage.peak_mb:.0f} |", flush=True)
