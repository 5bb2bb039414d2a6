"""`gridrange flows`."""

import json
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from capture.columns import ColumnSet
from capture.errors import UserError
from capture.flows import MAX_FLOWS, TIMEOUT_S
from gridrange.terminal import remark, say, stop_on_signals, warn

_QUIET_S = 1.0


@contextmanager
def reading_progress(interface: str | None = None) -> Iterator[Callable[[int, int | None], None]]:
    """Show progress once the work has proved long. Small files never pay for importing rich."""
    started, report = time.monotonic(), None
    with ExitStack() as stack:

        def show(done: int, total: int | None) -> None:
            nonlocal report
            if report is None and (interface or time.monotonic() - started > _QUIET_S):
                from gridrange.progress import progress_bar

                report = stack.enter_context(progress_bar())
            if report is not None:
                report(
                    f"Listening on {interface}" if interface else "Reading",
                    done / total if total else None,
                )

        yield show


def command(
    output: Annotated[
        Path,
        typer.Option("--output", "-o", help="A .parquet or .csv file, or - for standard output."),
    ],
    captures: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[CAPTURE]...",
            help="pcap or pcapng files, packed or not; folders of them; or - for standard input.",
        ),
    ] = None,
    interface: Annotated[
        str | None, typer.Option("--interface", "-i", help="Listen on this interface until Ctrl-C.")
    ] = None,
    columns: Annotated[
        ColumnSet, typer.Option(case_sensitive=False, help="The set of columns.")
    ] = "all",
    slice_s: Annotated[
        float | None,
        typer.Option("--slice", metavar="SECONDS", help="Cut each flow into slices this long."),
    ] = None,
    timeout_s: Annotated[
        float,
        typer.Option(
            "--timeout", metavar="SECONDS", help="A flow's longest silence, and longest row."
        ),
    ] = TIMEOUT_S,
    labels: Annotated[
        list[Path] | None,
        typer.Option(help="An attacks.csv; or a table of frame labels for each capture, in order."),
    ] = None,
    each: Annotated[
        bool, typer.Option("--each", help="Write a file for each capture, into the folder -o.")
    ] = False,
    kind: Annotated[
        str | None,
        typer.Option("--format", metavar="parquet|csv", help="For --each. [default: parquet]"),
    ] = None,
    max_flows: Annotated[int, typer.Option(help="The most flows to track at once.")] = MAX_FLOWS,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the output.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the counts as JSON.")] = False,
) -> None:
    """Turn captures into flow features. Several captures are merged by time."""
    if as_json and output == Path("-"):
        raise UserError("the rows and --json cannot both go to standard output")
    if kind and not each:
        raise UserError("--format is for --each; a single file's ending gives its format")
    stop = stop_on_signals() if interface else None
    from gridrange.workflows.flows import flows

    with reading_progress(interface) as progress:
        options: dict[str, Any] = {
            "interface": interface, "columns": columns, "slice_s": slice_s, "timeout_s": timeout_s,
            "labels": labels, "max_flows": max_flows, "overwrite": overwrite, "progress": progress,
            "stop": stop,
        }  # fmt: skip
        if each:
            files = flows(captures or (), output, each=(kind or "parquet").lower(), **options)
        else:
            files = {output: flows(captures or (), output, **options)}
    skipped: Counter[str] = Counter()
    for file, summary in files.items():
        warn([f"{file}: {warning}" if each else warning for warning in summary.warnings])
        skipped.update(summary.skipped)
    packets, rows = (sum(getattr(s, name) for s in files.values()) for name in ("packets", "flows"))
    if as_json:
        say(json.dumps({"packets": packets, "flows": rows, "skipped": skipped}))
        return
    reasons = ", ".join(f"{reason} {count:,}" for reason, count in skipped.items())
    place = "standard output" if output == Path("-") else str(output)
    remark(
        f"{rows:,} flows from {packets:,} packets written to "
        + (f"{len(files):,} files in {place}" if each else place)
        + (f"; skipped: {reasons}" if reasons else "")
    )
