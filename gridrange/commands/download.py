"""`gridrange download`."""

from pathlib import Path
from typing import Annotated

from typer import Option


def command(
    out: Annotated[Path, Option(help="Folder for the files.")] = Path("nsl-kdd"),
    origin: Annotated[
        str | None, Option("--from", help="A mirror's address, or a folder that holds a copy.")
    ] = None,
) -> None:
    """Download NSL-KDD, or take a local copy, and check its hashes."""
    from fusion_model.progress import to_stderr
    from gridrange.workflows.download import download

    print(*download(out, origin=origin, progress=to_stderr), sep="\n")
