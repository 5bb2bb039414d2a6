"""`gridrange evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gridrange.options import Data
from gridrange.terminal import say


def command(
    model: Annotated[str, Argument(help="A model's folder, or the word `bundled`.")],
    data: Data,
    predictions: Annotated[Path | None, Option(help="CSV file for each row's verdict.")] = None,
    report: Annotated[Path | None, Option(help="HTML file for the tables and plots.")] = None,
    tier: Annotated[str, Option(help="both, edge or full.")] = "both",
    wiring: Annotated[bool, Option(help="Use each run's wiring for the state estimator.")] = True,
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of tables.")] = False,
) -> None:
    """Score a model: row by row, and for runs attack by attack."""
    from fusion_model.evaluation.page import print_listings
    from gridrange.workflows.evaluate import evaluate

    evaluation = evaluate(
        model, data, tier=tier, wiring=wiring, predictions=predictions, report=report
    )
    if as_json:
        say(evaluation.model_dump_json())
    else:
        print_listings(evaluation.listings(), evaluation.notes)
