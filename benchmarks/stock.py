"""Inputs that the benchmarks need. Each is made once, and kept in the work folder."""

import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import gridrange

IOT = Path("large", "dataset")
"""Where `benchmarks.commands` builds `iot`, within the work folder."""


def stocked(work: Path, scenario: str, grid: str, seed: int, **options: Any) -> Path:
    """A run's folder."""
    from capture.runs import MANIFEST

    folder = work / "runs" / f"{Path(scenario).stem}-{Path(grid).stem}-{seed}"
    if not (folder / MANIFEST).exists():
        shutil.rmtree(folder, ignore_errors=True)
        options = {"engine": "warp", "network": "hwsim"} | options
        gridrange.run(scenario, grid=grid, seed=seed, out=folder, **options)
    return folder


def capture(work: Path, shape: str, packets: int, suffix: str = ".pcap", seed: int = 0) -> Path:
    """A generated capture that has just been read, so that no tool is timed against the disk."""
    path = work.resolve() / "captures" / f"{shape}-{packets}-{seed}{suffix}"
    partial = path.with_suffix(".partial")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        if suffix == ".pcap":
            options = ["--shape", shape, "--packets", str(packets), "--seed", str(seed)]
            command = [sys.executable, "-m", "benchmarks.make_pcap", partial, *options]
            subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        else:
            plain = capture(work, shape, packets, seed=seed)
            command = ["gzip", "-1c", plain] if suffix == ".pcap.gz" else ["editcap", plain, "-"]
            with partial.open("wb") as out:
                subprocess.run(command, stdout=out, check=True)
        partial.rename(path)
    subprocess.run(["cat", path], stdout=subprocess.DEVNULL, check=True)
    return path


def scenarios(*families: str) -> list[str]:
    """The built-in scenarios whose names start with one of `families`."""
    return [name for name in gridrange.list()["scenarios"] if name.startswith(families)]


def print_table(header: str, rows: Iterable[Iterable[object]]) -> None:
    """A Markdown table, a line at a time. `header` has its titles between bars."""
    print(f"\n| {header} |\n" + "|---" * (header.count("|") + 1) + "|")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
