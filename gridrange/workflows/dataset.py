"""Build a dataset from a campaign."""

import shutil
from dataclasses import dataclass
from os import fspath
from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout

from capture.dataset.croissant import write_croissant
from capture.dataset.findings import Audit
from capture.dataset.index import INDEX, MERGED, RUNS, SPLITS, Index, Split, split_file
from capture.dataset.tables import write_split
from capture.errors import UserError
from capture.flows.engine import warm_up
from capture.output import claim_folder
from capture.paths import File, Files, several
from capture.runs import FLOWS, Manifest
from gridrange.datasets.building import UNFINISHED, make_runs, missing_runs
from gridrange.datasets.campaign import Job, load_campaign
from gridrange.datasets.card import write_card
from gridrange.datasets.merged import read_records, write_merged
from gridrange.datasets.workers import choice_for, cluster_workers, local_workers
from gridrange.production import extract_flows
from gridrange.progress import Report, silent
from gridrange.summary import dataset_summary
from gridrange.workflows.audit import audit_indexed

_MARK, _LOCK = ".gridrange-dataset", ".lock"


@dataclass(frozen=True)
class Dataset:
    """A finished dataset."""

    folder: Path
    index: Index
    audit: Audit

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return dataset_summary(self.index, self.folder).strip()

    def rows(self, split: Split, columns: list[str] | None = None) -> pd.DataFrame:
        """A split's table."""
        return pd.read_parquet(split_file(self.folder, split), columns=columns)


def dataset(
    campaign: File,
    out: File,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    nsl_kdd: Files = (),
    csv: bool = False,
    extract_again: bool = False,
    engine: str = "auto",
    network: str = "auto",
    progress: Report = silent,
) -> Dataset:
    """Make a campaign's runs in the folder `out`, then its tables, audit and card.

    The same call resumes, and repeats no finished run. `nsl_kdd` names files to merge with, and
    `extract_again` takes new flows from the stored captures.
    """
    if jobs is not None and jobs < 1:
        raise UserError("--jobs must be at least 1")
    folder = Path(out)
    progress("Planning", None)
    description, planned = load_campaign(fspath(campaign))
    records = read_records([Path(file) for file in several(nsl_kdd)])
    if not (folder / _MARK).exists() and not (folder / INDEX).exists():
        claim_folder(folder)
        (folder / _MARK).touch()
    try:
        with FileLock(folder / _LOCK, blocking=False):
            retries = Index.read(folder).retries if (folder / INDEX).exists() else {}
            missing = missing_runs(folder, planned)
            for job in () if scheduler else missing:
                choice_for(job.plan, engine, network)
            (folder / INDEX).unlink(missing_ok=True)
            if missing:
                if not scheduler:
                    progress("Loading the flow engine", None)
                    warm_up()
                with (
                    cluster_workers(scheduler, jobs, engine, network)
                    if scheduler
                    else local_workers(jobs, engine, network)
                ) as workers:
                    retries |= make_runs(folder, missing, workers, progress)
            shutil.rmtree(folder / UNFINISHED, ignore_errors=True)
            if extract_again:
                _extract_again(folder, [job for job in planned if job not in missing], progress)
            members = [job.member for job in planned]
            progress("Writing the tables", None)
            csv = csv or split_file(folder, "train").with_suffix(".csv").exists()
            index = Index(
                campaign=Path(campaign).stem,
                description=description.description,
                runs=members,
                rows={split: write_split(folder, split, members, as_csv=csv) for split in SPLITS},
                retries=retries,
            )
            if records or (folder / MERGED).exists():
                write_merged(folder, records)
            audit = audit_indexed(folder, index, progress)
            write_croissant(folder, index)
            write_card(folder, index, audit)
            index.write(folder)
    except Timeout:
        raise UserError(f"another build is writing to {folder}") from None
    return Dataset(folder, index, audit)


def _extract_again(folder: Path, jobs: list[Job], progress: Report) -> None:
    for number, job in enumerate(jobs):
        progress("Extracting flows again", number / len(jobs))
        run = folder / RUNS / job.member.id
        manifest = Manifest.read(run)
        if altered := set(manifest.altered_files(run)) - {FLOWS}:
            raise UserError(
                f"{run / altered.pop()} is missing or altered; remove the run to remake it"
            )
        extract_flows(run, run / FLOWS)
        manifest.write(run)
