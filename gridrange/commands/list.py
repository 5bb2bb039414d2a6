"""`gridrange list`."""

import json
from importlib import import_module
from typing import Annotated

import typer


def command(
    as_json: Annotated[bool, typer.Option("--json", help="Print only the names, as JSON.")] = False,
) -> None:
    """List the built-in scenarios and grids."""
    from gridrange.workflows.list import list as list_names
    from testbed.planning.scenario import load_scenario

    names = list_names()
    if as_json:
        typer.echo(json.dumps(names))
        return
    typer.echo("Scenarios")
    for name in names["scenarios"]:
        typer.echo(f"  {name:<24}{load_scenario(name).description}")
    typer.echo("\nGrids")
    for name in names["grids"]:
        typer.echo(f"  {name:<24}{import_module(f'testbed.topologies.{name}').__doc__}")
