"""Write the flows of each capture to a file of its own, on every core."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from pathlib import Path
from threading import Event
from typing import Any

from capture.errors import UserError
from capture.flows.engine import Summary, warm_up
from capture.flows.stream import FlowStream, Progress
from capture.flows.writer import write_flows
from capture.output import check_free
from capture.sources.files import SUFFIXES, Input, bare_name

_LOOK_EVERY_S = 0.2
_FAULTS_SHOWN = 10


def write_each(
    inputs: Sequence[Input],
    labels: Sequence[Any] | None,
    open_stream: Callable[..., FlowStream],
    targets: Sequence[Path],
    overwrite: bool,
    progress: Progress | None,
) -> dict[Path, Summary]:
    """A capture that cannot be read is named at the end, and costs none of the others."""
    if labels is not None and len(labels) != len(inputs):
        raise UserError(
            f"give one label file for each capture, not {len(labels)} for {len(inputs)}"
        )
    for target in () if overwrite else targets:
        check_free(target)
    called_off = Event()

    def check(_done: int, _total: int | None) -> None:
        if called_off.is_set():
            raise CancelledError

    def write(place: int) -> Summary:
        rows = open_stream([inputs[place]], labels=labels and [labels[place]], progress=check)
        return write_flows(rows, targets[place], overwrite=overwrite)

    warm_up()
    total = sum(each.size or 0 for each in inputs)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    pool = ThreadPoolExecutor(
        cores
    )  # The engine and Arrow both work without the interpreter's lock.
    try:
        largest_first = sorted(range(len(inputs)), key=lambda place: -(inputs[place].size or 0))
        futures = {place: pool.submit(write, place) for place in largest_first}
        while wait(futures.values(), _LOOK_EVERY_S).not_done:
            if progress:
                progress(sum(each.position for each in inputs), total)
    finally:
        called_off.set()
        pool.shutdown(cancel_futures=True)
    faults = [each.exception() for each in futures.values()]
    if refused := [str(fault) for fault in faults if isinstance(fault, UserError)]:
        written = f"{faults.count(None):,} of {len(inputs):,} captures were written, and not these:"
        raise UserError("\n  ".join([written, *refused[:_FAULTS_SHOWN]]))
    return {target: futures[place].result() for place, target in enumerate(targets)}


def files_for(inputs: Sequence[Input], folder: Path, kind: str) -> list[Path]:
    """Each capture's file: its own name and folders below those that all share, in `folder`."""
    if kind not in ("parquet", "csv"):
        raise UserError(f"there is no format {kind!r}; choose parquet or csv")
    if folder.suffix.lower() in (".parquet", ".csv") or folder == Path("-"):
        raise UserError("with --each, -o names a folder, and --format the kind of its files")
    if unnamed := [each.name for each in inputs if each.size is None]:
        raise UserError(f"--each names each output after its capture's file; {unnamed[0]} has none")
    names = [Path(os.path.abspath(bare_name(each.name))) for each in inputs]  # noqa: PTH100
    shared = Path(os.path.commonpath([name.parent for name in names]))
    # A rotated capture's number is in its ending, as in trace.pcap7, and must stay.
    stems = [name.with_suffix("") if name.suffix.lower() in SUFFIXES else name for name in names]
    counts = Counter(stems)
    stems = [stem if counts[stem] == 1 else name for stem, name in zip(stems, names, strict=True)]
    return [folder / f"{stem.relative_to(shared)}.{kind}" for stem in stems]
