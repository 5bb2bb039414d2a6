"""`gridrange score`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gridrange.terminal import say, warn


def command(
    run: Annotated[Path, Argument(help="A run's folder.")],
    alerts: Annotated[Path | None, Argument(help="An EVE file; by default the run's.")] = None,
    any_label: Annotated[
        bool, Option("--any-label", help="Match by device and time alone.")
    ] = False,
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of tables.")] = False,
) -> None:
    """Score the alerts of any tool that writes EVE JSON against a run's attacks."""
    from fusion_model.evaluation.listings import detection_listings
    from fusion_model.evaluation.page import print_listings
    from gridrange.workflows.score import score

    result = score(run, alerts, any_label=any_label)
    warn(result.warnings)
    if as_json:
        say(result.model_dump_json())
    else:
        print_listings(detection_listings(result), [])
