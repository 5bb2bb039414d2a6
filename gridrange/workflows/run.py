"""Run a scenario, with a detector watching."""

import itertools
import shlex
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from os import fspath
from pathlib import Path

import pandas as pd

from capture import runs
from capture.output import claim_folder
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
        return pd.read_parquet(self.folder / runs.FLOWS)

    def labels(self) -> pd.DataFrame:
        """The label of each frame of the Ethernet capture."""
        return pd.read_parquet(self.folder / runs.LABELS)

    def grid(self) -> pd.DataFrame:
        """The true state beside what the control centre was told."""
        return pd.read_parquet(self.folder / runs.GRID)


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
    on_remark: Callable[[str], None] = lambda _remark: None,
    on_alert: Callable[[Alert, str], None] = lambda _alert, _words: None,
    progress: Report = silent,
) -> Run:
    """Emulate a scenario into the folder `out`, by default a new one under `runs/`.

    The watcher is `detector`, or else the one trained in the folder `model`, or else the bundled
    one, with the grid's wiring. `on_alert` gets each alert as it comes, and the same in words.
    `on_remark` is told which engine and network are used and why, and of any drift.
    """
    began = time.monotonic()
    plan = make_plan(
        load_scenario(fspath(scenario)),
        fspath(scenario),
        seed=seed,
        grid_name=None if grid is None else fspath(grid),
        size=size,
        duration_s=duration,
    )
    choice = Readiness().choose(engine, network, needs_radio=needs_radio(plan))
    detector = detector or Detector(load_model(model), "both", wiring_of(plan), on_remark)
    folder = _new_folder(plan.scenario) if out is None else Path(out)
    claim_folder(folder)
    for remark in choice.remarks:
        on_remark(remark)
    pace = ", in real time" if choice.engine == "host" else ""
    on_remark(
        f"Running {plan.scenario} for {plan.duration_s:g} s on {plan.grid} ({len(plan.devices)} "
        f"devices, seed {seed}), with the {choice.engine} engine and the {choice.network} "
        f"network{pace}"
    )
    on_remark(f"To watch it: gridrange view {shlex.quote(str(folder))}")
    try:
        progress("Loading the flow engine", None)
        live = LiveDetection(
            detector, plan, folder,
            has_air=choice.network != "wired", on_alert=on_alert, progress=progress,
        )  # fmt: skip
        manifest = produce(plan, choice, folder, live, progress)
        live.finish()
        manifest.detection = score_run(live.alerts, manifest.model_dump()).model_dump()
        write_report(folder, finished_story(folder, manifest, live.alerts))
        manifest.wall_s = round(time.monotonic() - began, 2)
        manifest.write(folder)
    except KeyboardInterrupt:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return Run(folder, manifest, live.alerts)


def _new_folder(scenario: str) -> Path:
    for number in itertools.count(1):
        with suppress(FileExistsError):
            folder = Path("runs", f"{scenario}-{number}")
            folder.mkdir(parents=True)
            break
    return folder
