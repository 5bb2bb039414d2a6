"""`gridrange list`."""

import json
from importlib import import_module
from typing import Annotated

import typer

from gridrange.terminal import say


def command(
    as_json: Annotated[bool, typer.Option("--json", help="Print only the names, as JSON.")] = False,
) -> None:
    """List the built-in scenarios and grids."""
    from gridrange.workflows.list import list as list_names
    from testbed.planning.scenario import load_scenario

    names = list_names()
    if as_json:
        say(json.dumps(names))
        return
    say("Scenarios")
    for name in names["scenarios"]:
        say(f"  {name:<24}{load_scenario(name).description}")
    say("\nGrids")
    for name in names["grids"]:
        say(f"  {name:<24}{import_module(f'testbed.topologies.{name}').__doc__}")
