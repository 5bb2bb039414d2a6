"""Build a dataset from a campaign."""

import shutil
from dataclasses import dataclass
from os import fspath
from pathlib import Path

import pandas as pd

from capture.dataset.croissant import write_croissant
from capture.dataset.findings import Audit
from capture.dataset.index import MERGED, SPLITS, Index, Split, split_file
from capture.dataset.tables import write_split
from capture.errors import UserError
from capture.flows.engine import warm_up
from capture.output import own_folder
from capture.paths import File, Files, several
from gridrange.datasets.building import UNFINISHED, make_runs
from gridrange.datasets.campaign import load_campaign
from gridrange.datasets.card import write_card
from gridrange.datasets.merged import read_records, write_merged
from gridrange.datasets.resuming import Stock
from gridrange.datasets.workers import choice_for, cluster_workers, local_workers
from gridrange.progress import Report, silent
from gridrange.summary import dataset_summary
from gridrange.workflows.audit import audit_indexed


@dataclass(frozen=True)
class Dataset:
    """A finished dataset. `repairs` names what was found damaged in its folder."""

    folder: Path
    index: Index
    audit: Audit
    repairs: list[str]

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return dataset_summary(self.index, self.folder).strip()

    def rows(self, split: Split, columns: list[str] | None = None) -> pd.DataFrame:
        """A split's table."""
        path = self.index.intact(self.folder, split_file(self.folder, split).name)
        return pd.read_parquet(path, columns=columns)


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

    The same call resumes, repeats no finished run, and remakes what is damaged. `nsl_kdd` names
    files to merge with, and `extract_again` takes new flows from the stored captures.
    """
    if jobs is not None and jobs < 1:
        raise UserError("--jobs must be at least 1")
    folder = Path(out)
    progress("Planning", None)
    description, planned = load_campaign(fspath(campaign))
    records = read_records([Path(file) for file in several(nsl_kdd)])
    with own_folder(folder):
        stock = Stock(folder, planned, csv=csv, merged=bool(records))
        for job in () if scheduler else stock.missing:
            choice_for(job.plan, engine, network)
        stock.clear_damage()
        if stock.missing:
            if not scheduler:
                progress("Loading the flow engine", None)
                warm_up()
            with (
                cluster_workers(scheduler, jobs, engine, network)
                if scheduler
                else local_workers(jobs, engine, network)
            ) as workers:
                stock.retries |= make_runs(folder, stock.missing, workers, progress)
        shutil.rmtree(folder / UNFINISHED, ignore_errors=True)
        stock.renew_flows(progress, every_run=extract_again)

        progress("Writing the tables", None)
        stock.reopen()
        members = [job.member for job in planned]
        index = Index(
            campaign=Path(campaign).stem,
            description=description.description,
            runs=members,
            rows={split: write_split(folder, split, members, as_csv=stock.csv) for split in SPLITS},
            retries=stock.retries,
        )
        if MERGED in stock.tables and (records or (folder / MERGED).exists()):
            write_merged(folder, records)
        audit = audit_indexed(folder, index, progress)
        write_croissant(folder, index)
        write_card(folder, index, audit)
        index.write(folder, stock.tables)
    return Dataset(folder, index, audit, stock.repairs)
