"""`gridrange coordinate`."""

from typing import Annotated

from typer import Option

from fusion_model.federation import LOOPBACK
from gridrange.options import Epochs, LearningRate, MaxRows, Seed, Tls, Units
from gridrange.terminal import remark, say


def command(
    sites: Annotated[int, Option(help="How many sites to wait for.")],
    listen: Annotated[str, Option(metavar="HOST:PORT")] = LOOPBACK,
    tls: Tls = None,
    patience: Annotated[float, Option(help="Seconds of silence that drop a site.")] = 900,
    arch: Annotated[str, Option(help="mcdfn, cnn-lstm, cnn, lstm or edge.")] = "mcdfn",
    seed: Seed = 0,
    epochs: Epochs = None,
    max_rows: MaxRows = None,
    learning_rate: LearningRate = None,
    units: Units = None,
) -> None:
    """Average the updates of sites that train together with `gridrange federate`."""
    from gridrange.workflows.coordinate import coordinate

    done = coordinate(
        sites, listen=listen, tls=tls, patience_s=patience, arch=arch, progress=remark,
        seed=seed, epochs=epochs, max_rows=max_rows, learning_rate=learning_rate, units=units,
    )  # fmt: skip
    say(f"{done.finished} of {done.joined} sites have the model, after {done.rounds:,} rounds")
