"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Data = Annotated[list[Path], Argument(help="Runs, datasets, sites, captures or public records.")]
ModelOption = Annotated[Path | None, Option(help="A model's folder; by default the bundled one.")]
OutModel = Annotated[Path, Option(help="A new folder for the model.")]
WiringOption = Annotated[
    Path | None, Option(help="The grid's wiring, or a run that has it, for the state estimator.")
]
PlannedOption = Annotated[
    Path | None, Option(help="A CSV of planned work, or a run; by default the captures' own run's.")
]
Tls = Annotated[
    Path | None, Option(help="A folder with ca.pem, cert.pem and key.pem. Needed off loopback.")
]
Seed = Annotated[int, Option(help="Seed of the split, the sampling and the weights.")]
Epochs = Annotated[int | None, Option(help="Most passes over the data.")]
MaxRows = Annotated[int | None, Option(help="Most rows to use from each source.")]
LearningRate = Annotated[float | None, Option(help="Adam's first rate.")]
Units = Annotated[int | None, Option(help="Width of the recurrent layers.")]
