"""A site's profile on the emulated grids: false incidents, attacks caught, and its cost in time.

    python -m benchmarks.profiles WORK

It emulates nine benign hours of each grid. The first is learnt, and the other eight are scored.
"""

import math
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import gridrange
from benchmarks.allow_list import AllowList
from benchmarks.measure import GRIDRANGE, measure
from benchmarks.stock import print_table, scenarios, stocked
from capture.flows.stream import FlowStream
from capture.provenance.pcapng import read_blocks
from capture.runs import AIR, CAPTURE, Manifest
from fusion_model.alerts import Alert
from fusion_model.detection.incidents import Incidents
from fusion_model.evaluation.scoring import Score, score_alerts, score_run
from fusion_model.inputs.feed import Feed
from fusion_model.models.model import load_model
from gridrange.workflows.detect import BATCH_ROWS

SEEDS = {"neighbourhood": 7201, "microgrid": 7202, "substation": 7203}
UNSEEN = "substation"
"""The grid that the bundled model was never trained on."""
LEARNT_S, SCORED_S = 3600, 8 * 3600
LONE_COMMANDS = str(Path(__file__).with_name("lone-commands.yaml"))


class Site:
    """A benign run cut in two, and the bundled model adapted to its first part."""

    def __init__(self, run: Path, folder: Path) -> None:
        self.run, self.manifest, self.model = run, Manifest.read(run), folder / "model"
        self.normal, self.later = folder / "normal", folder / "later"
        if not self.later.exists():
            self._cut(folder / "partial")
        shutil.rmtree(self.model, ignore_errors=True)
        options = ["--wiring", run, "--out", self.model]
        self.adapting_s = measure([*GRIDRANGE, "adapt", self.normal, *options]).wall_s

    def _cut(self, partial_later: Path) -> None:
        cut_ns = (self.manifest.start + LEARNT_S) * 10**9
        for name in (CAPTURE, AIR):
            with ExitStack() as stack:
                files = []
                for folder in (self.normal, partial_later):
                    folder.mkdir(parents=True, exist_ok=True)
                    files.append(stack.enter_context((folder / name).open("wb")))
                for block in read_blocks(self.run / name):
                    for file in [files[block.time_ns >= cut_ns]] if block.time_ns else files:
                        file.write(block.raw)
        partial_later.rename(self.later)

    def quiet(self, **options: object) -> Score:
        """Of the hours that were not learnt."""
        start, duration_s = self.manifest.start + LEARNT_S, self.manifest.duration_s - LEARNT_S
        return score_alerts(
            alerts_in(self.later, **options), [], start=start, duration_s=duration_s
        )


def catalogue(work: Path) -> list[Path]:
    """A run of every scenario that has an attack."""
    names = scenarios("blackout", "dos", "injection", "mitm", "probe", "r2l", "replay")
    return [stocked(work, name, UNSEEN, SEEDS[UNSEEN]) for name in names]


def alerts_in(captures: Path, **options: object) -> list[Alert]:
    alerts: list[Alert] = []
    gridrange.detect(captures, on_alert=alerts.append, **options)
    return alerts


def model_alone(captures: Path, folder: Path | None) -> list[Alert]:
    """The detector with no profile, no planned work and no wiring."""
    model, stream, alerts = (
        load_model(folder),
        FlowStream(captures, slice_s=1.0, batch_rows=BATCH_ROWS),
        [],
    )
    feed = Feed(model, None, lambda _: None)
    incidents = Incidents(model.card.alert_evidence, model.tier_name)

    def take(batch: object, clock_s: float) -> None:
        for step in filter(None, feed.add(batch, clock_s)):
            alerts.extend(incidents.observe(step.table.rows, model.judge(step.table)))

    for batch in stream:
        take(batch, stream.complete_until_ns / 1e9)
    take(None, math.inf)
    return alerts + incidents.advance(math.inf)


def false_incidents(sites: dict[str, Site]) -> Iterator[list[object]]:
    choices: dict[str, Callable[[Site], dict[str, object]]] = {
        "Adapted, with the planned work": lambda site: {"model": site.model, "wiring": site.run},
        "Adapted, with neither that nor the wiring": lambda site: {"model": site.model},
        "Not adapted, with the planned work": lambda site: {"wiring": site.run},
        "The allow-list": lambda site: {"detector": AllowList(site.normal)},
    }
    for name, options in choices.items():
        scores = [site.quiet(**options(site)) for site in sites.values()]
        total = sum(scores, Score())
        yield [
            name,
            *(score.false_alerts for score in scores),
            f"{total.false_alerts} in {total.benign_s / 3600:.0f} h",
            f"{total.benign_alarm_s / total.benign_s:.2%}",
        ]


def caught(name: str, runs: dict[Path, Site]) -> Iterator[list[object]]:
    detectors: dict[str, Callable[[Path, Site], list[Alert]]] = {
        "Adapted": lambda run, site: alerts_in(run, model=site.model, wiring=run),
        "Not adapted": lambda run, _: alerts_in(run, wiring=run),
        "The model alone": lambda run, _: model_alone(run, None),
    }
    for detector, detect in detectors.items():
        total = Score()
        for run, site in runs.items():
            score = score_run(detect(run, site), Manifest.read(run).model_dump())
            for attack in score.attacks:
                attack.id = f"{run.name}/{attack.id}"
            total += score
        succeeded = [each for each in total.attacks if each.succeeded]
        yield [
            name,
            detector,
            f"{len(succeeded) - len(total.missed)} of {len(succeeded)}",
            sum(each.label in each.called for each in succeeded),
            f"{total.median_delay_s or 0:.1f} s",
            total.false_alerts,
            " ".join(each.id for each in total.missed),
        ]


def cpu_s(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


def costs(sites: dict[str, Site]) -> Iterator[list[object]]:
    for grid, site in sites.items():
        whole = cpu_s(partial(alerts_in, site.later, model=site.model))
        alone = cpu_s(partial(model_alone, site.later, site.model))
        yield [grid, *(f"{each:.1f}" for each in (site.adapting_s, whole, alone))]


def main(work: Path) -> None:
    sites = {
        grid: Site(
            stocked(work, "benign", grid, seed, duration=LEARNT_S + SCORED_S),
            work / "profiles" / grid,
        )
        for grid, seed in SEEDS.items()
    }
    header = f"False incidents | {' | '.join(sites)} | All | Time under alarm"
    print_table(header, false_incidents(sites))
    attacked = dict.fromkeys(catalogue(work), sites[UNSEEN])
    lone = {stocked(work, LONE_COMMANDS, grid, SEEDS[grid]): sites[grid] for grid in sites}
    print_table(
        "Attacks | Detector | Caught | Under their own label | Median delay | False | Missed",
        [*caught("The catalogue", attacked), *caught("Lone commands", lone)],
    )
    print_table("Grid | `adapt`, wall s | `detect`, CPU s | The model alone, CPU s", costs(sites))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
