"""`gridrange download`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from gridrange.terminal import remark, say


def command(
    out: Annotated[Path, Option(help="Folder for the files.")] = Path("nsl-kdd"),
    origin: Annotated[
        str | None, Option("--from", help="A mirror's address, or a folder that holds a copy.")
    ] = None,
) -> None:
    """Download NSL-KDD, or take a local copy, and check its hashes."""
    from gridrange.workflows.download import download

    for path in download(out, origin=origin, progress=remark):
        say(path)
