"""Updating and federating, each scored on runs that it never saw.

    python -m benchmarks.sites WORK [update] [federate]

It needs `iot` from `benchmarks.commands`, and the runs of `benchmarks.soak`.
"""

import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import gridrange
from benchmarks.measure import GRIDRANGE
from benchmarks.soak import fresh_runs
from benchmarks.stock import IOT, print_table
from capture.dataset.index import RUNS, Index
from capture.runs import Manifest
from fusion_model.evaluation.result import Evaluation
from fusion_model.models.card import CARD_FILE

SMALL = {"units": 16, "epochs": 6, "max_rows": 100_000}
FEDERATED = {"arch": "edge"}
SITES = {
    "neighbourhood": ("dos", "probe"),
    "microgrid": ("mitm", "r2l"),
    "substation": ("replay", "injection"),
}
LEFT_OUT = {"dos-deauth": "deauthenticate", "r2l": "guess-password"}


def members(work: Path, *families: str, grid: str = "", split: str = "") -> list[Path]:
    """The dataset's short runs of some families of scenarios."""
    return [
        work / IOT / RUNS / run.id
        for run in Index.read(work / IOT).runs
        if run.scenario.startswith(families or "")
        and grid in ("", run.grid)
        and split in ("", run.split)
        and run.duration_s < 3600
    ]


def trained(folder: Path, runs: list[Path], **settings: object) -> Path:
    if not (folder / CARD_FILE).exists():
        gridrange.train(runs, folder, **settings)
    return folder


def has_left_out(run: Path) -> bool:
    return any(attack.kind in LEFT_OUT.values() for attack in Manifest.read(run).attacks)


def update(work: Path) -> None:
    known = [run for run in members(work, split="train") if not has_left_out(run)]
    steps = {"without them": trained(work / "partial", known, **SMALL)}
    for family in LEFT_OUT:
        base, folder, began = [*steps.values()][-1], work / f"with-{family}", time.monotonic()
        shutil.rmtree(folder, ignore_errors=True)
        gridrange.update(members(work, family, split="train"), out=folder, model=base)
        steps[f"updated with `{family}` ({time.monotonic() - began:.0f} s)"] = folder
    fresh = fresh_runs(work)
    old = [run for run in fresh if not has_left_out(run)]
    labels = ("benign", "dos", "mitm", "replay", "injection", "probe")

    def recalls(model: Path) -> Iterator[str]:
        kinds = gridrange.evaluate(model, sorted({*fresh} - {*old})).subsets["kind"]
        yield from (f"{kinds[kind].right:.1%}" for kind in LEFT_OUT.values())
        classes = gridrange.evaluate(model, old).scores.classes
        yield from (f"{classes[label].recall:.1%}" for label in labels)

    header = " | ".join(["Model", *LEFT_OUT.values(), *labels])
    print_table(header, ([name, *recalls(model)] for name, model in steps.items()))


def federated(folder: Path, sites: dict[str, list[Path]], *, dropping: bool) -> Path:
    """The first site's model. If `dropping`, the last site is killed after 8 epochs of 12."""
    first = folder / next(iter(sites))
    if (first / CARD_FILE).exists():
        return first
    shutil.rmtree(folder, ignore_errors=True)

    def start(*arguments: object) -> subprocess.Popen[str]:
        command = [*GRIDRANGE, *map(str, arguments)]
        return subprocess.Popen(command, stderr=subprocess.PIPE, text=True)

    options = [f"--{name}={value}" for name, value in FEDERATED.items()]
    server = start("coordinate", "--sites", len(sites), "--listen", "127.0.0.1:0", *options)
    address = server.stderr.readline().split()[-1]
    processes = [
        start("federate", *runs, "--coordinator", address, "--out", folder / name)
        for name, runs in sites.items()
    ]
    if dropping:
        next(line for line in processes[-1].stderr if "epoch 8/" in line)
        processes[-1].kill()
    for process in (*processes, server):
        print(process.communicate()[1], file=sys.stderr)
    return first


def federate(work: Path) -> None:
    sites = {
        grid: members(work, "benign", "busy-day", *families, grid=grid)
        for grid, families in SITES.items()
    }
    pool = [run for runs in sites.values() for run in runs]
    models = {
        f"`{grid}` alone": trained(work / grid, runs, **FEDERATED) for grid, runs in sites.items()
    }
    models["pooled"] = trained(work / "pooled", pool, **FEDERATED)
    models["federated"] = federated(work / "federated", sites, dropping=False)
    models["federated, losing `substation`"] = federated(work / "dropping", sites, dropping=True)

    def figures(evaluation: Evaluation) -> tuple[str, str]:
        scores = evaluation.scores
        return f"{scores.macro_f1:.3f}", f"{scores.binary.false_positive_rate:.2%}"

    print_table(
        "Model | Macro-F1 | Benign rows flagged",
        (
            [name, *figures(gridrange.evaluate(each, fresh_runs(work)))]
            for name, each in models.items()
        ),
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (update, federate)}
    for name in sys.argv[2:] or parts:
        parts[name](Path(sys.argv[1]))
