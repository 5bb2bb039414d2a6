"""`gridrange audit`."""

from pathlib import Path
from typing import Annotated

import typer

from gridrange.terminal import say


def command(
    dataset: Annotated[Path, typer.Argument(help="A dataset's folder.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print the findings as JSON.")] = False,
) -> None:
    """Check a dataset for wrong totals, leaks between splits, and shortcuts."""
    from gridrange.progress import progress_bar
    from gridrange.workflows.audit import audit

    with progress_bar() as progress:
        result = audit(dataset, progress=progress)
    say(result.model_dump_json() if as_json else repr(result))
    raise typer.Exit(not result.passed)
