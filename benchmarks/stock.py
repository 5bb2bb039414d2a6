"""Runs that the benchmarks need. Each is made once, and kept in the work folder."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import gridrange
from capture.runs import MANIFEST


def stocked(work: Path, scenario: str, grid: str, seed: int, **options: Any) -> Path:
    """A run's folder."""
    folder = work / "runs" / f"{scenario}-{Path(grid).stem}-{seed}"
    if not (folder / MANIFEST).exists():
        shutil.rmtree(folder, ignore_errors=True)
        options = {"engine": "warp", "network": "hwsim"} | options
        gridrange.run(scenario, grid=grid, seed=seed, out=folder, **options)
    return folder


def scenarios(*families: str) -> list[str]:
    """The built-in scenarios whose names start with one of `families`."""
    return [name for name in gridrange.list()["scenarios"] if name.startswith(families)]


def print_table(header: str, rows: Iterable[Iterable[object]]) -> None:
    """A Markdown table, a line at a time. `header` has its titles between bars."""
    print(f"\n| {header} |\n" + "|---" * (header.count("|") + 1) + "|")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
