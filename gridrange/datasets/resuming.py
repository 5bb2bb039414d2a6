"""Take stock of a dataset's folder: what is done, what is damaged, and what is the user's."""

import os
from contextlib import suppress
from pathlib import Path

import pyarrow.parquet as pq
from pydantic import BaseModel, ValidationError

from capture.columns import headers
from capture.dataset.index import CARD, CSV_TABLES, INDEX, MERGED, RUNS, Index
from capture.dataset.repair import set_aside
from capture.errors import UserError
from capture.output import PARTIAL, check_empty, inside, whole_file
from capture.runs import FLOWS, Manifest
from capture.stored import OtherVersionError
from gridrange.datasets.building import UNFINISHED
from gridrange.datasets.campaign import Job
from gridrange.production import extract_flows
from gridrange.progress import Report
from testbed.planning.plan import Plan

_MARK = ".gridrange-dataset"
_OPTIONAL = (*CSV_TABLES, MERGED)


class _Notes(BaseModel):
    """What the mark keeps of the index while the dataset is unfinished."""

    files: list[str] = []
    retries: dict[str, list[str]] = {}


class Stock:
    """Taking stock changes nothing, so a folder that is refused stays as it was.

    `csv` and `merged` ask for those tables. One that an earlier build wrote is kept up as well.
    """

    def __init__(self, folder: Path, jobs: list[Job], *, csv: bool, merged: bool) -> None:
        self._folder = folder
        self._damaged: list[Path] = []
        self._runs: dict[Path, Manifest] = {}
        self.repairs: list[str] = []
        if not (folder / _MARK).exists() and not (folder / INDEX).exists():
            check_empty(folder)
        for name in (_MARK, RUNS, UNFINISHED):
            inside(folder, name)
        notes = self._read_index()
        self.retries = notes.retries
        asked = [*CSV_TABLES * csv, *[MERGED] * merged]
        for name in set(asked) - set(notes.files):
            if os.path.lexists(folder / name):
                raise UserError(f"{folder / name} is not this dataset's own; move it elsewhere")
        self.tables = tuple(
            name for name in Index.own_files if name not in _OPTIONAL or name in asked + notes.files
        )
        self.csv = CSV_TABLES[0] in self.tables
        self.missing = self._check_runs(jobs)

    def clear_damage(self) -> None:
        """Set damaged files aside, and remove what a build that was killed left half-written."""
        (self._folder / _MARK).touch()
        for place in (self._folder, *self._runs):
            for partial in (*place.glob(f".*{PARTIAL}"), *place.glob(".*.[0-9]*.partial")):
                partial.unlink()
        if self._damaged:
            self.repairs += [set_aside(self._folder, path) for path in self._damaged]
            self.reopen()

    def renew_flows(self, progress: Report, *, every_run: bool) -> None:
        """Extract again where flows were damaged, or lack the columns that a new run's have."""
        columns = list(headers("all", labelled=True))
        stale = [
            run
            for run in self._runs
            if every_run
            or not (run / FLOWS).exists()
            or pq.read_schema(run / FLOWS).names != columns
        ]
        for number, run in enumerate(stale):
            progress("Extracting flows again", number / len(stale))
            self.reopen()
            self._runs[run].copies = extract_flows(run, run / FLOWS)
            self._runs[run].write(run, (*self._runs[run].files, FLOWS))

    def reopen(self) -> None:
        """The tables are about to be out of date, so the dataset is no longer finished."""
        notes = _Notes(files=list(self.tables), retries=self.retries)
        with whole_file(self._folder / _MARK, overwrite=True) as scratch:
            scratch.write_text(notes.model_dump_json())
        for name in (INDEX, CARD):
            (self._folder / name).unlink(missing_ok=True)

    def _read_index(self) -> _Notes:
        folder = self._folder
        if (folder / INDEX).exists():
            try:
                index = Index.read(folder)
            except UserError as error:
                if isinstance(error, OtherVersionError) or not (folder / _MARK).exists():
                    raise
                self._damaged.append(folder / INDEX)
            else:
                self._damaged += [folder / name for name in index.altered_files(folder)]
                return _Notes(files=list(index.files), retries=index.retries)
        with suppress(FileNotFoundError, ValidationError):
            return _Notes.model_validate_json((folder / _MARK).read_bytes())
        return _Notes(files=[name for name in _OPTIONAL if (folder / name).exists()])

    def _check_runs(self, jobs: list[Job]) -> list[Job]:
        """The jobs that are not done. A sound run that is there must be the one planned."""
        wanted = {job.member.id: job for job in jobs}
        for run in sorted(filter(Path.is_dir, (self._folder / RUNS).glob("[!.]*"))):
            inside(self._folder, f"{RUNS}/{run.name}")
            if run.name not in wanted:
                raise UserError(f"{run} is from another campaign; choose another folder")
            try:
                manifest = Manifest.read(run)
                plan = Plan.model_validate(manifest.plan)
            except OtherVersionError:
                raise
            except (UserError, ValidationError):
                self._damaged.append(run)
                continue
            if not _is_as_planned(plan, wanted[run.name].plan):
                raise UserError(
                    f"{run} is from another campaign; choose another folder, or move that run "
                    "away to have it made again"
                )
            altered = manifest.altered_files(run)
            if set(altered) - {FLOWS}:
                self.repairs += [f"{RUNS}/{run.name}/{name} was altered" for name in altered]
                self._damaged.append(run)
                continue
            self._damaged += [run / name for name in altered]
            self._runs[run] = manifest
            del wanted[run.name]
        return list(wanted.values())


def _is_as_planned(stored: Plan, wanted: Plan) -> bool:
    """The first release had no medium, and its seeds drew other addresses, links and events."""
    if "air" in stored.model_fields_set:
        return stored.model_dump(mode="json") == wanted.model_dump(mode="json")
    chosen = {"scenario", "grid", "seed", "duration_s", "feeder", "sensor", "zones", "programs"}
    outlines = [
        (
            plan.model_dump(mode="json", include=chosen),
            [device.name for device in plan.devices],
            plan.wifi.protect_management_frames,
            [attack.model_dump(exclude={"parameters": {"distance_m"}}) for attack in plan.attacks],
        )
        for plan in (stored, wanted)
    ]
    return outlines[0] == outlines[1]
