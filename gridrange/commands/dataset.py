"""`gridrange dataset`."""

from pathlib import Path
from typing import Annotated

import typer

from gridrange.terminal import say, warn


def command(
    campaign: Annotated[str, typer.Argument(help="A built-in campaign, or a YAML file.")],
    out: Annotated[Path, typer.Option(help="A new folder, or one to resume.")],
    jobs: Annotated[int | None, typer.Option(help="Runs at once. [default: one a core]")] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to make the runs on.")
    ] = None,
    nsl_kdd: Annotated[
        list[Path] | None, typer.Option(help="An NSL-KDD file for merged.parquet. Repeatable.")
    ] = None,
    csv: Annotated[bool, typer.Option("--csv", help="Write the splits as CSV too.")] = False,
    extract_again: Annotated[
        bool, typer.Option("--extract-again", help="Take new flows from the stored captures.")
    ] = False,
    engine: Annotated[str, typer.Option(metavar="auto|warp|host")] = "auto",
    network: Annotated[str, typer.Option(metavar="auto|mininet-wifi|hwsim|wired")] = "auto",
) -> None:
    """Build a labelled dataset from a campaign of runs."""
    from gridrange.progress import progress_bar
    from gridrange.summary import dataset_summary
    from gridrange.workflows.dataset import dataset

    with progress_bar() as progress:
        result = dataset(
            campaign, out, jobs=jobs, scheduler=scheduler, nsl_kdd=nsl_kdd or (), csv=csv,
            extract_again=extract_again, engine=engine, network=network, progress=progress,
        )  # fmt: skip
    warn(result.repairs)
    say(repr(result.audit))
    say(dataset_summary(result.index, result.folder))
