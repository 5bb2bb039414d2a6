"""`gridrange schema`."""

import json

import typer


def command() -> None:
    """Print the JSON Schema of scenario files."""
    from gridrange.workflows.schema import schema

    typer.echo(json.dumps(schema(), indent=1))
