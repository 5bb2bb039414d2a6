"""`gridrange train`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

_ARCHITECTURES = "mcdfn, cnn-lstm, cnn, lstm, edge, svm, random-forest, knn or lightgbm."


def command(
    data: Annotated[list[Path], Argument(help="Runs, datasets, NSL-KDD or CICIDS2017 files.")],
    out: Annotated[Path, Option(help="Folder for the model.")],
    arch: Annotated[str, Option(help=_ARCHITECTURES)] = "mcdfn",
    seed: Annotated[int, Option(help="Seed of the split, the sampling and the weights.")] = 0,
    epochs: Annotated[int | None, Option(help="Most passes over the data.")] = None,
    max_rows: Annotated[int | None, Option(help="Most rows to use from each source.")] = None,
    batch_size: Annotated[int | None, Option(help="Rows in a training step.")] = None,
    learning_rate: Annotated[float | None, Option(help="Adam's first rate.")] = None,
    units: Annotated[int | None, Option(help="Width of the recurrent layers.")] = None,
    balance: Annotated[str | None, Option(help="smote, undersample or none.")] = None,
    selection: Annotated[str | None, Option(help="mutual-information, recursive or none.")] = None,
    features: Annotated[int | None, Option(help="How many inputs selection keeps.")] = None,
    false_positives: Annotated[
        float | None, Option(help="Share of benign validation rows that may be flagged.")
    ] = None,
    int8: Annotated[bool, Option("--int8", help="Quantise the network.")] = False,
) -> None:
    """Train a detector. Repeat the command to resume it after an interruption."""
    from fusion_model.progress import to_stderr
    from gridrange.workflows.train import train

    model = train(
        data,
        out,
        arch=arch,
        seed=seed,
        progress=to_stderr,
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
    print(f"{arch} for {', '.join(model.card.classes)} is in {out}")
