"""`gridrange flows`."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated

import typer

from capture.columns import ColumnSet
from capture.flows import MAX_FLOWS

_QUIET_S = 1.0


@contextmanager
def _progress() -> Iterator[Callable[[int, int | None], None]]:
    """Show progress once the work has proved long. Small files never pay for importing rich."""
    started, report = time.monotonic(), None
    with ExitStack() as stack:

        def show(done: int, total: int | None) -> None:
            nonlocal report
            if report is None and time.monotonic() - started > _QUIET_S:
                from gridrange.progress import progress_bar

                report = stack.enter_context(progress_bar())
            if report is not None:
                report("Reading", done / total if total else None)

        yield show


def command(
    captures: Annotated[
        list[str],
        typer.Argument(
            metavar="CAPTURE...",
            help="pcap or pcapng files, gzipped or not; folders of them; or - for standard input.",
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="A .parquet or .csv file.")],
    columns: Annotated[
        ColumnSet, typer.Option(case_sensitive=False, help="The set of columns.")
    ] = "all",
    slice_s: Annotated[
        float | None,
        typer.Option("--slice", metavar="SECONDS", help="Cut each flow into slices this long."),
    ] = None,
    labels: Annotated[
        list[Path] | None,
        typer.Option(help="A run's file of frame labels. Give one for each capture, in order."),
    ] = None,
    max_flows: Annotated[int, typer.Option(help="The most flows to track at once.")] = MAX_FLOWS,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the output.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the counts as JSON.")] = False,
) -> None:
    """Turn captures into flow features. Several captures are merged by time."""
    from gridrange.workflows.flows import flows

    with _progress() as progress:
        summary = flows(
            captures,
            output,
            columns=columns,
            slice_s=slice_s,
            labels=labels,
            max_flows=max_flows,
            overwrite=overwrite,
            progress=progress,
        )
    for warning in summary.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    if as_json:
        counts = {"packets": summary.packets, "flows": summary.flows, "skipped": summary.skipped}
        print(json.dumps(counts))
        return
    reasons = ", ".join(f"{reason} {count:,}" for reason, count in summary.skipped.items())
    print(
        f"{summary.flows:,} flows from {summary.packets:,} packets written to {output}"
        + (f"; skipped: {reasons}" if reasons else ""),
        file=sys.stderr,
    )
