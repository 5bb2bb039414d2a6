"""Watch a started emulation to its end, and make a run of it."""

import json
import shutil
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from capture import runs
from fusion_model.alerts import Alert
from fusion_model.evaluation.scoring import score_run
from gridrange.pages import write_report
from gridrange.pages.story import finished_story
from gridrange.production import finish
from gridrange.progress import Report
from gridrange.summary import summary
from gridrange.watching import LiveDetection
from testbed.engines.runner import Emulation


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


def complete(
    emulation: Emulation,
    live: LiveDetection,
    folder: Path,
    work: Path,
    on_remark: Callable[[str], None],
    progress: Report,
    *,
    shell: bool,
    began: float,
) -> Run:
    """Write the run into `work`, which is to become `folder`."""
    outcome = emulation.follow(live, lambda: None, shell=shell)
    manifest = finish(emulation, outcome, work, progress)
    for failure in _failed_programs(work) if emulation.plan.programs else ():
        on_remark(f"warning: {failure}; see {folder / runs.PROGRAMS}")
    for warning in live.finish():
        on_remark(f"warning: {warning}")
    shutil.copyfile(folder / runs.ALERTS, work / runs.ALERTS)
    if not live.fault:
        manifest.detection = score_run(live.alerts, manifest.model_dump()).model_dump()
    write_report(work, finished_story(work, manifest, live.alerts))
    manifest.wall_s = round(time.monotonic() - began, 2)
    manifest.write(work)
    return Run(folder, manifest, live.alerts)


def _failed_programs(folder: Path) -> Iterator[str]:
    with (folder / runs.JOURNAL).open() as journal:
        for entry in map(json.loads, journal):
            if entry["event"] == "program-ended" and entry["status"]:
                yield "`{command}` on {device} ended with status {status}".format(**entry)
