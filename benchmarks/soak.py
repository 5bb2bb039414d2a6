"""A hundred runs in a row, over every scenario, grid and network. It stops at the first fault.

    python -m benchmarks.soak WORK [COUNT]

The runs stay in WORK/soak.
"""

import ctypes
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from os import environ
from pathlib import Path

import psutil

import gridrange
from benchmarks.measure import GRIDRANGE
from capture.runs import MANIFEST, Manifest
from testbed.engines.readiness import Readiness
from testbed.planning.planner import make_plan
from testbed.planning.scenario import load_scenario
from testbed.planning.schedule import needs_radio

FIRST_SEED = 9000
PATIENCE_S = 600
ON_THE_HOST_EVERY = 25
PR_SET_CHILD_SUBREAPER = 36


def arguments(number: int, readiness: Readiness) -> list[str]:
    """Each pass over the catalogue gives a scenario another grid and another network."""
    names = gridrange.list()
    turn, place = divmod(number, len(names["scenarios"]))
    scenario, grid = names["scenarios"][place], names["grids"][(turn + place) % len(names["grids"])]
    radio = needs_radio(make_plan(load_scenario(scenario), scenario))
    on_host = number % ON_THE_HOST_EVERY == ON_THE_HOST_EVERY - 1 and not radio
    engine = "host" if on_host or readiness.obstacle("warp", "wired") else "warp"
    networks = ["mininet-wifi", "hwsim", *["wired"] * (not radio)]
    networks = [each for each in networks if not readiness.obstacle(engine, each)]
    network = networks[(turn + place // len(names["grids"])) % len(networks)]
    seed = str(FIRST_SEED + number)
    chosen = [scenario, "--grid", grid, "--seed", seed, "--engine", engine, "--network", network]
    return chosen + ["--duration", "30"] * (engine == "host")


def fresh_runs(work: Path) -> list[Path]:
    """The first pass over the catalogue, on which other benchmarks score their models."""
    seeds = range(FIRST_SEED, FIRST_SEED + len(gridrange.list()["scenarios"]))
    return sorted(run for seed in seeds for run in (work / "soak").glob(f"*-{seed}"))


def machine() -> object:
    return socket.if_nameindex(), Path("/proc/mounts").read_text()


def run(chosen: list[str], folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    before = machine()
    with tempfile.TemporaryDirectory() as scratch:
        done = subprocess.run(
            [*GRIDRANGE, "run", *chosen, "--out", folder],
            capture_output=True, text=True, timeout=PATIENCE_S, env=environ | {"TMPDIR": scratch},
        )  # fmt: skip
        files = [*Path(scratch).iterdir(), *folder.glob(".*")]
    _, alive = psutil.wait_procs(psutil.Process().children(recursive=True), timeout=5)
    if done.returncode or files or alive or machine() != before or Manifest.read(folder).dropped:
        (folder / MANIFEST).unlink(missing_ok=True)
        sys.exit(
            f"{' '.join(chosen)} failed, dropped packets or left {files + alive}\n{done.stderr}"
        )


def main(work: str, count: str = "100") -> None:
    # Whatever a run orphans becomes a child of this process, and so can be counted.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    readiness, began, manifests = Readiness(), time.monotonic(), []
    for number in range(int(count)):
        chosen = arguments(number, readiness)
        folder = Path(work, "soak", f"{chosen[0]}-{chosen[2]}-{chosen[4]}")
        if not (folder / MANIFEST).exists():
            run(chosen, folder)
        manifests.append(Manifest.read(folder))
        print(number + 1, *chosen, f"{manifests[-1].wall_s:.0f} s", file=sys.stderr)
    attacks = [(each, attack) for each in manifests for attack in each.attacks]
    print(f"{count} runs with no failure, hang or leftover, in {time.monotonic() - began:.0f} s")
    print(dict(Counter(f"{each.engine} {each.network}" for each in manifests)))
    print("without effect:", *(f"{m.scenario}-{m.seed}" for m, a in attacks if not a.succeeded))


if __name__ == "__main__":
    main(*sys.argv[1:])
