"""`gridrange setup`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    source: Annotated[
        Path | None, typer.Option(help="A Linux source tree or tarball, in place of apt's.")
    ] = None,
) -> None:
    """Build and cache the kernel that the warp engine needs."""
    from gridrange.progress import progress_bar
    from gridrange.workflows.setup import setup

    with progress_bar() as progress:
        kernel = setup(source, progress=progress)
    typer.echo(f"The warp kernel is ready: {kernel}")
