"""Time `gridrange flows` and `gridrange readings` beside their peers, as whole processes.

    python -m benchmarks.flows WORK [PACKETS]

The generated captures take 4 GB at the default size. `benchmarks.peers` says how peers are found.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import GRIDRANGE, Usage
from benchmarks.peers import peer, writing
from benchmarks.stock import capture, print_table

SMALL = 20_000


def ours(path: Path, columns: str, to: str = "parquet") -> Usage:
    options = ["-o", f"out.{to}", "--columns", *columns.split()]
    return writing([*GRIDRANGE, "flows", path, *options], f"*.{to}")


def against_peers(work: Path, packets: int) -> Iterator[list[str]]:
    for shape, count, peers in (
        ("mixed", packets, ("argus", "nfstream")),
        ("many-flows", packets // 5, ("argus",)),
        ("mixed", SMALL, ("argus", "nfstream", "cicflowmeter")),
    ):
        path = capture(work, shape, count)
        usages = {f"ours, `{columns}`": ours(path, columns) for columns in ("cic", "all")}
        usages |= {name: usage for name in peers if (usage := peer(name, path))}
        base = next(iter(usages.values()))
        for name, usage in usages.items():
            figures = [f"{usage.cpu_s:.2f}", f"{usage.wall_s:.2f}", f"{usage.peak_mb:.0f}"]
            yield [f"`{shape}`, {count:,}", name, *figures, f"{usage.cpu_s / base.cpu_s:.1f}"]


def variants(work: Path, packets: int) -> Iterator[list[str]]:
    for shape in ("mixed", "many-flows"):
        path = capture(work, shape, packets)
        base = ours(path, "cic")
        usages = {"to CSV": ours(path, "cic", "csv"), "`all`, sliced": ours(path, "all --slice 1")}
        for suffix in (".pcapng", ".pcap.gz") if shape == "mixed" else ():
            usages[f"from `{suffix}`"] = ours(capture(work, shape, packets, suffix), "cic")
        for name, usage in usages.items():
            yield [f"`{shape}`", name, f"{usage.cpu_s / base.cpu_s:.1f}", f"{usage.peak_mb:.0f}"]


def readings(work: Path, packets: int) -> Iterator[list[str]]:
    for count in (packets, SMALL):
        path = capture(work, "grid", count)
        usages = {
            f"ours, to `{to}`": writing([*GRIDRANGE, "readings", path, "-o", f"out{to}"], f"*{to}")
            for to in (".parquet", ".csv")
        }
        usages |= {"tshark": usage} if (usage := peer("tshark", path)) else {}
        base = next(iter(usages.values()))
        for name, usage in usages.items():
            figures = [f"{usage.cpu_s:.2f}", f"{usage.wall_s:.2f}", f"{usage.peak_mb:.0f}"]
            yield [f"{count:,}", name, *figures, f"{usage.cpu_s / base.cpu_s:.1f}"]


def main(work: Path, packets: int = 10_000_000) -> None:
    ours(capture(work, "mixed", SMALL), "all")  # It may have to compile.
    print_table(
        "Capture, packets | Tool | CPU s | Wall s | Peak MB | CPU time against `cic`",
        against_peers(work, packets),
    )
    print_table(
        f"{packets // 5:,} packets | Variant | CPU time against `cic` | Peak MB",
        variants(work, packets // 5),
    )
    print_table(
        "Readings of `grid`, packets | Tool | CPU s | Wall s | Peak MB | CPU time against Parquet",
        readings(work, packets // 10),
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
