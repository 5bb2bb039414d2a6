"""`gridrange score`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gridrange.terminal import say, warn


def command(
    run: Annotated[
        Path,
        Argument(metavar="RUN|attacks.csv", help="A run, a list of attacks, or a site's folder."),
    ],
    alerts: Annotated[
        Path | None, Argument(help="EVE, Zeek notices or Snort 3 JSON; by default the run's.")
    ] = None,
    any_label: Annotated[
        bool, Option("--any-label", help="Match by device and time alone.")
    ] = False,
    captures: Annotated[
        list[Path] | None,
        Option("--capture", help="With a list of attacks: a capture that the alerts came from."),
    ] = None,
    zone: Annotated[str, Option(help="The time zone of Snort's timestamps, such as UTC.")] = "",
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of tables.")] = False,
) -> None:
    """Score any tool's alerts against a run's attacks, or against a list of your own."""
    from fusion_model.evaluation.listings import detection_listings
    from fusion_model.evaluation.page import print_listings
    from gridrange.workflows.score import score

    result = score(run, alerts, any_label=any_label, captures=captures or (), zone=zone)
    warn(result.warnings)
    if as_json:
        say(result.model_dump_json())
    else:
        print_listings(detection_listings(result), [])
