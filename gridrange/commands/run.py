"""`gridrange run`."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gridrange.options import ModelOption
from gridrange.terminal import remark, say

if TYPE_CHECKING:
    from fusion_model.alerts import Alert


def command(
    scenario: Annotated[str, typer.Argument(help="A built-in scenario, or a YAML file.")],
    grid: Annotated[
        str | None,
        typer.Option(help="A built-in grid, a script of your own, or a Mininet-WiFi script."),
    ] = None,
    size: Annotated[int | None, typer.Option(help="How many field devices the grid has.")] = None,
    seed: Annotated[int, typer.Option(help="Decides addresses, timing and targets.")] = 0,
    duration: Annotated[
        float | None, typer.Option(help="Simulated seconds. Attack times scale with it.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="A new folder. [default: runs/SCENARIO-N]")
    ] = None,
    model: ModelOption = None,
    engine: Annotated[str, typer.Option(metavar="auto|warp|host")] = "auto",
    network: Annotated[str, typer.Option(metavar="auto|mininet-wifi|hwsim|wired")] = "auto",
    sensor: Annotated[
        str | None,
        typer.Option(
            metavar="PLACE",
            help="everywhere, backhaul, an access point, or a cabled device, as control-centre.",
        ),
    ] = None,
    sensor_loss: Annotated[
        float | None, typer.Option(metavar="PERCENT", help="The frames that the sensor misses.")
    ] = None,
    shell: Annotated[
        bool, typer.Option("--shell", help="A prompt on the running grid, on the host engine.")
    ] = False,
) -> None:
    """Run a scenario on an emulated grid, with a detector watching."""
    from gridrange.progress import progress_bar, silent
    from gridrange.workflows.run import run

    def show(alert: "Alert", words: str) -> None:
        if alert.status == "new":
            say(f"ALERT {words}")

    with nullcontext(silent) if shell else progress_bar() as progress:
        result = run(
            scenario, grid=grid, size=size, seed=seed, duration=duration, out=out, model=model,
            engine=engine, network=network, sensor=sensor, sensor_loss=sensor_loss,
            shell=shell, on_remark=remark,
            on_alert=show, progress=progress,
        )  # fmt: skip
    from gridrange.summary import loss_warning, summary

    say(summary(result.manifest, result.folder))
    if warning := loss_warning(result.manifest):
        remark(warning)
