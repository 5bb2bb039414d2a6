"""`gridrange view`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from gridrange.terminal import say


def command(
    run: Annotated[Path, typer.Argument(help="The folder of a run, finished or still going.")],
    port: Annotated[
        int, typer.Option(help="The port on loopback. [default: a free one]", show_default=False)
    ] = 0,
) -> None:
    """Serve a run's page on loopback, live while the run is going."""
    from gridrange.workflows.view import view

    with view(run, port=port) as server, suppress(KeyboardInterrupt):
        say(f"Open {server.url} (Ctrl-C stops)")
        server.serve_forever()
