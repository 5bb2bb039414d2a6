"""`gridrange update`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gridrange.options import (
    Epochs,
    LearningRate,
    MaxRows,
    ModelOption,
    OutModel,
    Seed,
    WiringOption,
)
from gridrange.terminal import remark, say


def command(
    out: OutModel,
    data: Annotated[list[Path] | None, Argument(help="New labelled runs or datasets.")] = None,
    model: ModelOption = None,
    corrections: Annotated[
        Path | None, Option(help="A CSV of reviewed alerts, with columns incident and label.")
    ] = None,
    alerts: Annotated[Path | None, Option(help="The EVE file that they refer to.")] = None,
    capture: Annotated[
        list[Path] | None, Option(help="A capture that raised those alerts. Repeatable.")
    ] = None,
    wiring: WiringOption = None,
    seed: Seed = 0,
    epochs: Epochs = None,
    max_rows: MaxRows = None,
    learning_rate: LearningRate = None,
) -> None:
    """Teach a copy of a model new runs, or an operator's corrections of its alerts."""
    from gridrange.workflows.update import update

    updated = update(
        data or (), out=out, model=model,
        corrections=corrections, alerts=alerts, captures=capture or (), wiring=wiring,
        seed=seed, epochs=epochs, max_rows=max_rows, learning_rate=learning_rate,
        progress=remark,
    )  # fmt: skip
    say(f"The updated model, for {', '.join(updated.card.classes)}, is in {out}")
