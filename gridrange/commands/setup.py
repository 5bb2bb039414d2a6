"""`gridrange setup`."""

from pathlib import Path
from typing import Annotated

import typer

from gridrange.terminal import say


def command(
    source: Annotated[
        Path | None, typer.Option(help="A Linux source tree or tarball, in place of a download.")
    ] = None,
    warp: Annotated[bool, typer.Option(help="Whether to build the warp kernel.")] = True,
    rebuild: Annotated[bool, typer.Option("--rebuild", help="Replace the cached kernel.")] = False,
) -> None:
    """Compile the flow engine and the warp kernel, once."""
    from gridrange.progress import progress_bar
    from gridrange.workflows.setup import setup

    with progress_bar() as progress:
        kernel = setup(source, warp=warp, rebuild=rebuild, progress=progress)
    say(f"The warp kernel is ready: {kernel}" if kernel else "The flow engine is ready.")
