"""Make the runs that a dataset still lacks. A run appears by one rename, once it is whole."""

import errno
import shutil
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from pathlib import Path

from capture.dataset.index import RUNS
from capture.errors import UserError
from gridrange.datasets.campaign import Job
from gridrange.datasets.workers import Workers
from gridrange.progress import Report

ATTEMPTS = 3
UNFINISHED = ".unfinished"
_START_UP_S = 300  # what starting a world costs, in simulated seconds
_LEAST_FREE_BYTES = 20 << 20


def make_runs(
    folder: Path, jobs: list[Job], workers: Workers, progress: Report
) -> dict[str, list[str]]:
    """Make every job, and return the reasons for any attempts that failed on the way."""
    called_off = threading.Event()
    failures: dict[str, list[str]] = {}

    def check() -> None:
        if called_off.is_set():
            raise CancelledError

    def make(job: Job) -> None:
        scratch = folder / UNFINISHED / job.member.id
        for _ in range(ATTEMPTS):
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir(parents=True)
            try:
                workers.make(job.plan, scratch, check)
            except Exception as error:
                check()
                if getattr(error, "errno", None) == errno.ENOSPC or (
                    shutil.disk_usage(folder).free < _LEAST_FREE_BYTES
                ):
                    shutil.rmtree(scratch)
                    raise UserError(
                        "the disk is full; make room, and run the same command to resume"
                    ) from error
                failures.setdefault(job.member.id, []).append(str(error) or repr(error))
            else:
                scratch.rename(folder / RUNS / job.member.id)
                return

    (folder / RUNS).mkdir(exist_ok=True)
    costs = {job.member.id: job.plan.duration_s + _START_UP_S for job in jobs}
    step, done = f"Emulating {len(jobs)} runs, {workers.slots} at a time", 0.0
    progress(step, 0)
    pool = ThreadPoolExecutor(workers.slots)
    try:
        # Longest first, so that no core is left alone with a long run at the end.
        longest_first = sorted(jobs, key=lambda job: -job.plan.duration_s)
        futures = {pool.submit(make, job): job for job in longest_first}
        for future in as_completed(futures):
            future.result()
            done += costs[futures[future].member.id]
            progress(step, done / sum(costs.values()))
    finally:
        called_off.set()
        pool.shutdown(cancel_futures=True)
    if lost := [f"  {run}: {why[-1]}" for run, why in failures.items() if len(why) == ATTEMPTS]:
        raise UserError(
            f"{len(lost)} runs failed {ATTEMPTS} times, so the dataset is unfinished; the same "
            "command tries only those again:\n" + "\n".join(lost)
        )
    return failures
