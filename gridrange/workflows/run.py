"""Run a scenario, with a detector watching."""

import itertools
import json
import shlex
import shutil
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from os import fspath
from pathlib import Path
from typing import IO

import pandas as pd

from capture import runs
from capture.errors import UserError
from capture.output import new_folder
from capture.paths import File
from fusion_model.alerts import Alert
from fusion_model.detection.detector import Detector, SliceDetector
from fusion_model.evaluation.scoring import score_run
from fusion_model.models.model import load_model
from gridrange.pages import write_report
from gridrange.pages.story import finished_story
from gridrange.production import produce
from gridrange.progress import Report, silent
from gridrange.summary import summary
from gridrange.watching import LiveDetection
from gridrange.wiring import wiring_of
from testbed.engines.readiness import Readiness
from testbed.planning.planner import make_plan
from testbed.planning.scenario import load_scenario
from testbed.planning.schedule import needs_radio
from testbed.results.spool import Spool


@dataclass(frozen=True)
class Run:
    """A finished run."""

    folder: Path
    manifest: runs.Manifest
    alerts: list[Alert]

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return summary(self.manifest, self.folder).strip()

    def flows(self) -> pd.DataFrame:
        """The labelled one-second slices."""
        return pd.read_parquet(self.manifest.intact(self.folder, runs.FLOWS))

    def labels(self) -> pd.DataFrame:
        """The label of each frame of the Ethernet capture."""
        return pd.read_parquet(self.manifest.intact(self.folder, runs.LABELS))

    def grid(self) -> pd.DataFrame:
        """The true state beside what the control centre was told."""
        return pd.read_parquet(self.manifest.intact(self.folder, runs.GRID))


def run(
    scenario: File,
    *,
    grid: File | None = None,
    size: int | None = None,
    seed: int = 0,
    duration: float | None = None,
    out: File | None = None,
    model: File | None = None,
    detector: SliceDetector | None = None,
    engine: str = "auto",
    network: str = "auto",
    sensor: str | None = None,
    sensor_loss: float | None = None,
    shell: bool = False,
    on_remark: Callable[[str], None] = lambda _remark: None,
    on_alert: Callable[[Alert, str], None] = lambda _alert, _words: None,
    progress: Report = silent,
) -> Run:
    """Emulate a scenario into the folder `out`, by default a new one under `runs/`.

    The watcher is `detector`, or else the one trained in the folder `model`, or else the bundled
    one, with the grid's wiring and planned work.
    `on_alert` gets each alert as it comes, and the same in words.
    `on_remark` is told which engine and network are used and why, and of any drift.
    `sensor` is where the captures are taken, and `sensor_loss` the percentage that they miss.
    With `shell`, the terminal has a prompt on the running grid.
    """
    began = time.monotonic()
    plan = make_plan(
        load_scenario(fspath(scenario)),
        fspath(scenario),
        seed=seed,
        grid_name=None if grid is None else fspath(grid),
        size=size,
        duration_s=duration,
        sensor=sensor,
        sensor_loss_percent=sensor_loss,
    )
    if shell and engine == "warp":
        raise UserError("a shell needs the host engine, which runs in real time")
    choice = Readiness().choose(
        "host" if shell and engine == "auto" else engine,
        network,
        needs_radio=needs_radio(plan),
        has_firewall=any(router.is_firewall for router in plan.routers),
    )
    detector = detector or Detector(
        load_model(model), "both", wiring_of(plan), on_remark, on_note=on_remark
    )
    with (
        _numbered_folder(plan.scenario) if out is None else nullcontext(Path(out)) as folder,
        new_folder(folder, runs.MANIFEST) as work,
        _watched(folder) as (spool, alerts),
    ):
        for remark in (*plan.remarks, *choice.remarks):
            on_remark(remark)
        pace = ", in real time" if choice.engine == "host" else ""
        on_remark(
            f"Running {plan.scenario} for {plan.duration_s:g} s on {plan.grid} "
            f"({len(plan.devices)} devices, seed {seed}), with the {choice.engine} engine and the "
            f"{choice.network} network{pace}"
        )
        on_remark(f"To watch it: gridrange view {shlex.quote(str(folder))}")
        progress("Loading the flow engine", None)
        live = LiveDetection(
            detector, plan, spool, alerts,
            has_air=choice.network != "wired" and plan.sensor_hears_air,
            on_alert=on_alert, progress=progress,
        )  # fmt: skip
        manifest = produce(plan, choice, spool, work, live, progress, shell=shell)
        for failure in _failed_programs(work) if plan.programs else ():
            on_remark(f"warning: {failure}; see {folder / runs.PROGRAMS}")
        for warning in live.finish():
            on_remark(f"warning: {warning}")
        shutil.copyfile(folder / runs.ALERTS, work / runs.ALERTS)
        if not live.fault:
            manifest.detection = score_run(live.alerts, manifest.model_dump()).model_dump()
        write_report(work, finished_story(work, manifest, live.alerts))
        manifest.wall_s = round(time.monotonic() - began, 2)
        manifest.write(work)
    if live.fault:
        place = traceback.extract_tb(live.fault.__traceback__)[-1]
        raise UserError(
            f"the detector failed with {live.fault!r} ({Path(place.filename).name}, line "
            f"{place.lineno}); the run went on without it, and is whole in {folder}"
        ) from live.fault
    return Run(folder, manifest, live.alerts)


def _failed_programs(folder: Path) -> Iterator[str]:
    with (folder / runs.JOURNAL).open() as journal:
        for entry in map(json.loads, journal):
            if entry["event"] == "program-ended" and entry["status"]:
                yield "`{command}` on {device} ended with status {status}".format(**entry)


@contextmanager
def _watched(folder: Path) -> Iterator[tuple[Spool, IO[str]]]:
    """What others follow while a run goes on. A failure leaves the spool, whose log explains it."""
    spool = Spool(folder)
    with (folder / runs.ALERTS).open("x") as alerts:
        try:
            yield spool, alerts
        except (KeyboardInterrupt, SystemExit):
            shutil.rmtree(spool.folder, ignore_errors=True)
            raise
        finally:
            (folder / runs.ALERTS).unlink(missing_ok=True)


@contextmanager
def _numbered_folder(scenario: str) -> Iterator[Path]:
    for number in itertools.count(1):
        with suppress(FileExistsError):
            folder = Path("runs", f"{scenario}-{number}")
            folder.mkdir(parents=True)
            break
    try:
        yield folder
    finally:
        with suppress(OSError):
            folder.rmdir()
