"""`gridrange studies`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from gridrange.options import Data
from gridrange.terminal import remark, say

_STUDIES = "comparison, learning-rate, ablations, throughput, fusion, origin or unseen-attacks"


def command(
    data: Data,
    out: Annotated[Path, Option(help="Folder for the results.")],
    only: Annotated[list[str] | None, Option(help=f"{_STUDIES}; may be repeated.")] = None,
    arch: Annotated[list[str] | None, Option(help="A model to compare; may be repeated.")] = None,
    rows: Annotated[int | None, Option(help="Most records from each public source.")] = None,
    epochs: Annotated[int | None, Option(help="Most epochs for each network.")] = None,
    batch_size: Annotated[int | None, Option(help="Rows in a training step.")] = None,
    folds: Annotated[int, Option(help="Folds of the cross-validation.")] = 5,
    seed: Annotated[int, Option(help="Seed of the folds and the models.")] = 0,
    changes: Annotated[
        list[str] | None, Option("--set", help="NAME=VALUE, as dropout=0; may be repeated.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of tables.")] = False,
) -> None:
    """Rerun the published studies at a size of your choice. Repeat the command to resume."""
    from fusion_model.evaluation.page import print_listings
    from gridrange.workflows.studies import studies, study_listings

    results = studies(
        data,
        out,
        only=only or (),
        archs=arch or (),
        rows=rows,
        epochs=epochs,
        batch_size=batch_size,
        folds=folds,
        seed=seed,
        settings=dict(change.partition("=")[::2] for change in changes or ()),
        progress=remark,
    )
    if as_json:
        say(json.dumps(results))
    else:
        print_listings(study_listings(results), [])
