"""`gridrange readings`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from capture.errors import UserError
from gridrange.commands.flows import reading_progress
from gridrange.terminal import remark, say, warn


def command(
    captures: Annotated[
        list[str],
        typer.Argument(
            metavar="CAPTURE...",
            help="pcap or pcapng files, packed or not; folders of them; or - for standard input.",
        ),
    ],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", help="A .parquet or .csv file, or - for standard output."),
    ],
    wiring: Annotated[
        Path | None, typer.Option(help="A wiring file or a run's folder, to say what values mean.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the output.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the counts as JSON.")] = False,
) -> None:
    """List every value that the grid's messages report or command."""
    if as_json and output == Path("-"):
        raise UserError("the rows and --json cannot both go to standard output")
    from gridrange.workflows.readings import readings

    with reading_progress() as progress:
        done = readings(captures, output, wiring=wiring, progress=progress, overwrite=overwrite)
    warn(done.warnings)
    if as_json:
        say(
            json.dumps(
                {"packets": done.packets, "readings": done.readings, "skipped": done.skipped}
            )
        )
        return
    reasons = ", ".join(f"{reason} {count:,}" for reason, count in done.skipped.items())
    remark(
        f"{done.readings:,} readings from {done.packets:,} packets written to "
        + ("standard output" if output == Path("-") else str(output))
        + (f"; skipped: {reasons}" if reasons else "")
    )
