"""`gridrange doctor`."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from gridrange.workflows.doctor import Diagnosis, Finding


def command(
    as_json: Annotated[bool, typer.Option("--json", help="Print the findings as JSON.")] = False,
) -> None:
    """Show which engines and networks work here, and how to fix the others.

    The exit status is 1 if none works.
    """
    from gridrange.workflows.doctor import doctor

    diagnosis = doctor()
    if as_json:
        typer.echo(json.dumps(asdict(diagnosis)))
    else:
        _show(diagnosis)
    raise typer.Exit(0 if diagnosis.default else 1)


def _show(diagnosis: "Diagnosis") -> None:
    problems = [*dict.fromkeys((f.cause, f.fix) for f in diagnosis.findings if not f.works)]

    def verdict(finding: "Finding") -> str:
        if finding.works:
            return typer.style("works", fg="green")
        return typer.style(f"no, see {problems.index((finding.cause, finding.fix)) + 1}", fg="red")

    typer.secho(f"{'Engine':<8}{'Network':<14}State", bold=True)
    for finding in diagnosis.findings:
        typer.echo(f"{finding.engine:<8}{finding.network:<14}{verdict(finding)}")
    for number, (cause, fix) in enumerate(problems, start=1):
        typer.echo(f"\n{number}. {cause}\n   Fix: {fix}")
    typer.echo()
    for note in diagnosis.notes:
        typer.echo(f"Note: {note}")
    for extra, line in diagnosis.missing_extras.items():
        typer.echo(f"Optional: to add the {extra} extra, {line}")
    if diagnosis.default:
        typer.echo(
            "Runs use the {engine} engine and the {network} network.".format(**diagnosis.default)
        )
    else:
        typer.echo("No scenario can run here yet.")
