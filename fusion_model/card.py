"""A model's card: everything about it but the weights. It is written last."""

import hashlib
import json
from pathlib import Path
from typing import Final

from pydantic import BaseModel, Field, ValidationError

from capture.errors import UserError
from capture.output import whole_file
from fusion_model.preprocessing import Preprocessing
from fusion_model.settings import Settings

CARD_FILE: Final = "card.json"
FORMAT_VERSION: Final = 1


class Epoch(BaseModel):
    """One point of the learning curves."""

    learning_rate: float
    loss: float
    accuracy: float
    validation_loss: float
    validation_accuracy: float


class Card(BaseModel):
    """What a model was trained on and how, and the thresholds chosen on its validation rows.

    A row is an attack if its score, 1 - P(benign), reaches its source's entry in `thresholds`. An
    incident is raised at `alert_evidence`. With a `screen`, the folder `edge` holds a second
    model, and only rows that it scores at least that high reach this one.
    """

    format_version: int = FORMAT_VERSION
    feature_schema: int
    settings: Settings
    classes: list[str] = Field(min_length=2)
    training_rows: dict[str, dict[str, int]]
    training_data: list[str]
    validation_data: list[str]
    thresholds: dict[str, float] = {}
    alert_evidence: float = Field(5.0, gt=0)
    screen: float | None = None
    history: list[Epoch]
    sha256: dict[str, str]
    preprocessing: Preprocessing
    typical: list[float]
    """The median benign input vector, against which verdicts are explained."""

    def save(self, folder: Path) -> None:
        """Write the card, which makes `folder` a finished model."""
        with whole_file(folder / CARD_FILE, overwrite=True) as scratch:
            scratch.write_text(self.model_dump_json(indent=1) + "\n")


def file_hashes(folder: Path) -> dict[str, str]:
    """The hash of each file of weights in `folder`."""
    return {
        path.name: hashlib.sha256(path.read_bytes()).hexdigest()
        for path in sorted(folder.iterdir())
        if path.suffix in (".tflite", ".skops", ".npz")
    }


def read_card(folder: Path) -> Card:
    """The card of a finished and undamaged model."""
    path = folder / CARD_FILE
    if not path.is_file():
        raise UserError(f"{folder} is not a finished model: it has no {CARD_FILE}")
    try:
        stored = json.loads(path.read_bytes())
        if (version := stored["format_version"]) != FORMAT_VERSION:
            raise UserError(f"{path} has format version {version}; only {FORMAT_VERSION} is known")
        card = Card.model_validate(stored)
    except (ValidationError, ValueError, KeyError, TypeError):
        raise UserError(f"{path} is not a model's card, or is damaged") from None
    found = file_hashes(folder)
    if changed := [name for name, digest in card.sha256.items() if found.get(name) != digest]:
        raise UserError(f"{folder / changed[0]} is missing or damaged")
    return card
