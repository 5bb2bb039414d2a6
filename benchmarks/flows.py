"""Time `gridrange flows` beside its peers, as whole processes.

    python -m benchmarks.flows FOLDER [--nfstream PYTHON] [--cicflowmeter PROGRAM] [--run RUN]

FOLDER keeps the generated captures between runs (12 GB at the default size). Argus is timed if
`argus` and `ra` are installed. nfstream and cicflowmeter each live in an environment of their own,
and cicflowmeter needs tcpdump.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.make_pcap import SHAPES, write_pcap

SMALL = 20_000
ARGUS_OPTIONS = ["-X", "-P", "0", "-S", "120", "-A", "-J", "-Z"]
NFSTREAM = """
import sys
from nfstream import NFStreamer
NFStreamer(sys.argv[1], statistical_analysis=True, n_dissections=0, n_meters=1).to_csv(sys.argv[2])
"""
Command = list[str | Path]


class Cost(NamedTuple):
    cpu_s: float
    wall_s: float
    peak_mb: float


def measure(commands: list[Command]) -> Cost:
    """Run commands one after another in a scratch folder, which also takes their output."""
    cpu_s = peak_mb = 0.0
    with tempfile.TemporaryDirectory() as scratch, Path(scratch, "stdout").open("wb") as out:
        started = time.perf_counter()
        for command in commands:
            process = subprocess.Popen(command, cwd=scratch, stdout=out, stderr=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode:
                sys.exit(f"failed: {command}")
            cpu_s += usage.ru_utime + usage.ru_stime
            peak_mb = max(peak_mb, usage.ru_maxrss * 1024 / 1e6)
        if not any(file.is_file() and file.stat().st_size for file in Path(scratch).rglob("*")):
            sys.exit(f"wrote nothing: {commands}")  # cicflowmeter exits 0 when it fails.
        return Cost(cpu_s, time.perf_counter() - started, peak_mb)


class Bench:
    """Makes the captures, and prints a line of a Markdown table for each timing."""

    def __init__(self, folder: Path, repeats: int) -> None:
        self.folder, self.repeats = folder.resolve(), repeats
        self.folder.mkdir(parents=True, exist_ok=True)
        print("| Tool | Input | CPU s | Wall s | Peak MB | CPU time against ours |")
        print("|---|---|---|---|---|---|")

    def capture(self, shape: str, packets: int, suffix: str = ".pcap") -> Path:
        path = self.folder / f"{shape}-{packets}{suffix}"
        partial = path.with_suffix(".partial")
        if path.exists():
            return path
        if suffix == ".pcap":
            write_pcap(partial, shape, packets, seed=0)
        else:
            plain = self.capture(shape, packets)
            convert = ["gzip", "-1c", plain] if suffix == ".pcap.gz" else ["editcap", plain, "-"]
            with partial.open("wb") as out:
                subprocess.run(convert, stdout=out, check=True)  # type: ignore[arg-type]
        return partial.rename(path)

    def time(
        self, tool: str, path: Path, commands: list[Command], base: Cost | None, repeats: int = 1
    ) -> Cost:
        cost = sorted(measure(commands) for _ in range(repeats))[repeats // 2]
        figures = f"{cost.cpu_s:.2f} | {cost.wall_s:.2f} | {cost.peak_mb:.0f}"
        ratio = f"{cost.cpu_s / base.cpu_s:.2f}" if base else ""
        print(f"| {tool} | {path.name} | {figures} | {ratio} |", flush=True)
        return cost

    def ours(self, path: Path, options: str, base: Cost | None = None, to: str = "parquet") -> Cost:
        inputs = sorted(path.glob("*.pcapng")) if path.is_dir() else [path]
        command: Command = [sys.executable, "-m", "gridrange", "flows", *inputs, "-o", f"out.{to}"]
        command += ["--columns", *options.split()]
        return self.time(f"gridrange `{options}`, {to}", path, [command], base, self.repeats)

    def cached(self, shape: str, packets: int, suffix: str = ".pcap") -> Path:
        """A capture that has just been read, so that no tool is timed against the disk."""
        path = self.capture(shape, packets, suffix)
        subprocess.run(["cat", path], stdout=subprocess.DEVNULL, check=True)
        return path


def against_peers(bench: Bench, options: argparse.Namespace) -> None:
    for shape in SHAPES:
        path = bench.cached(shape, options.packets)
        base = bench.ours(path, "cic")
        if shutil.which("argus") and shutil.which("ra"):
            argus: Command = ["argus", *ARGUS_OPTIONS, "-w", "out", "-r", path]
            ra: Command = ["ra", "-X", "-nn", "-c", ",", "-r", "out"]
            bench.time(
                "Argus + ra", path, [argus, ra], base, bench.repeats if shape == "mixed" else 1
            )
        bench.ours(path, "all", base)
        if options.nfstream and shape == "mixed":
            command = [options.nfstream.absolute(), "-c", NFSTREAM, path, "out.csv"]
            bench.time("nfstream", path, [command], base)
    path = bench.cached("mixed", SMALL)
    base = bench.ours(path, "cic")
    bench.ours(path, "all", base)
    if options.cicflowmeter:
        with tempfile.TemporaryDirectory() as folder:  # Only its folder mode runs.
            shutil.copy(path, folder)
            command = [options.cicflowmeter.absolute(), "-d", folder, "-c", "out"]
            bench.time("cicflowmeter", path, [command], base)


def variants(bench: Bench, options: argparse.Namespace) -> None:
    for shape in SHAPES:
        path = bench.cached(shape, options.packets // 5)
        base = bench.ours(path, "cic")
        bench.ours(path, "cic", base, "csv")
        bench.ours(path, "all --slice 1", base)
        if shape == "mixed":
            for suffix in (".pcapng", ".pcap.gz"):
                bench.ours(bench.cached(shape, options.packets // 5, suffix), "cic", base)
    for run in options.run:
        bench.ours(run.resolve(), "all --slice 1")


def memory(bench: Bench, options: argparse.Namespace) -> None:
    bench.repeats = 1
    for shape in SHAPES:
        for packets in (options.packets // 5, options.packets * 2):
            bench.ours(bench.capture(shape, packets), "all")


def main() -> None:
    parts = {"peers": against_peers, "variants": variants, "memory": memory}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--packets", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3, help="the median run is reported")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--nfstream", type=Path, help="a Python that has nfstream")
    parser.add_argument("--cicflowmeter", type=Path, help="the cicflowmeter program")
    parser.add_argument("--run", type=Path, action="append", default=[], help="a run's folder")
    options = parser.parse_args()
    warm_up = "from capture.flows.engine import warm_up; warm_up()"
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    subprocess.run([sys.executable, "-c", warm_up], check=True)
    bench = Bench(options.folder, options.repeats)
    for part in options.parts:
        parts[part](bench, options)


if __name__ == "__main__":
    main()
