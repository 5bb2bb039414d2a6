"""`gridrange train`."""

from typing import Annotated

from typer import Option

from gridrange.options import Data, Epochs, LearningRate, MaxRows, OutModel, Seed, Units
from gridrange.terminal import remark, say

_ARCHITECTURES = "mcdfn, cnn-lstm, cnn, lstm, edge, svm, random-forest, knn or lightgbm."


def command(
    data: Data,
    out: OutModel,
    arch: Annotated[str, Option(help=_ARCHITECTURES)] = "mcdfn",
    seed: Seed = 0,
    epochs: Epochs = None,
    max_rows: MaxRows = None,
    batch_size: Annotated[int | None, Option(help="Rows in a training step.")] = None,
    learning_rate: LearningRate = None,
    units: Units = None,
    balance: Annotated[str | None, Option(help="smote, undersample or none.")] = None,
    selection: Annotated[str | None, Option(help="mutual-information, recursive or none.")] = None,
    features: Annotated[int | None, Option(help="How many inputs selection keeps.")] = None,
    false_positives: Annotated[
        float | None, Option(help="Share of benign validation rows that may be flagged.")
    ] = None,
    int8: Annotated[bool, Option("--int8", help="Quantise the network.")] = False,
) -> None:
    """Train a detector. Repeat the command to resume it after an interruption."""
    from gridrange.workflows.train import train

    model = train(
        data,
        out,
        arch=arch,
        seed=seed,
        progress=remark,
        epochs=epochs,
        max_rows=max_rows,
        batch_size=batch_size,
        learning_rate=learning_rate,
        units=units,
        balance=balance,
        selection=selection,
        features=features,
        false_positives=false_positives,
        int8=int8 or None,
    )
    say(f"{arch} for {', '.join(model.card.classes)} is in {out}")
