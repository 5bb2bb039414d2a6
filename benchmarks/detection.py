"""From capture to alerts: `gridrange detect` as a whole process, beside nfstream's flows alone.

python -m benchmarks.detection WORK [PACKETS]
"""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import GRIDRANGE, Usage, measure
from benchmarks.peers import peer
from benchmarks.stock import capture, print_table

SITE_PACKETS = 500_000


def usages(work: Path, packets: int) -> Iterator[tuple[str, Usage]]:
    path, adapted = capture(work, "mixed", packets), work / "adapted-to-mixed"
    shutil.rmtree(adapted, ignore_errors=True)
    site = capture(work, "mixed", SITE_PACKETS, seed=1)
    measure([*GRIDRANGE, "adapt", site, "--all-normal", "--out", adapted])
    for name, options in {
        "Both tiers": [],
        "Both tiers, `--max-flows 10000`": ["--max-flows", "10000"],
        "Both tiers, adapted to another such file": ["--model", adapted],
        "`--tier edge`": ["--tier", "edge"],
    }.items():
        yield name, measure([*GRIDRANGE, "detect", path, *options])
    if usage := peer("nfstream", path):
        yield "nfstream, flows only", usage


def main(work: Path, packets: int = 10_000_000) -> None:
    print_table(
        f"{packets:,} `mixed` packets | Packets a second | A CPU second | Peak MB",
        (
            [
                name,
                *(f"{round(packets / s, -3):,.0f}" for s in (each.wall_s, each.cpu_s)),
                f"{each.peak_mb:.0f}",
            ]
            for name, each in usages(work, packets)
        ),
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
