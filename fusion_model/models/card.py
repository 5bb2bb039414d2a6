"""A model's card: everything about it but the weights. It is written last."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field

from capture.errors import UserError
from capture.stored import Stored
from fusion_model.inputs.preprocessing import Preprocessing
from fusion_model.models.settings import Settings

CARD_FILE = "card.json"


class Epoch(BaseModel):
    """One point of the learning curves."""

    learning_rate: float
    loss: float
    accuracy: float
    validation_loss: float
    validation_accuracy: float


class Card(Stored):
    """What a model was trained on and how, and the thresholds chosen on its validation rows.

    A row is an attack if its score, 1 - P(benign), reaches its source's entry in `thresholds`. An
    incident is raised at `alert_evidence`. With a `screen`, the folder `edge` holds a second
    model, and only rows that it scores at least that high reach this one.
    """

    file_name = CARD_FILE
    noun = "model"

    feature_schema: int
    settings: Settings
    classes: list[str] = Field(min_length=2)
    training_rows: dict[str, dict[str, int]]
    training_data: list[str]
    validation_data: list[str]
    lineage: list[str] = Field(default_factory=list)
    """How it came from other models or sites, oldest first."""
    thresholds: dict[str, float] = Field(default_factory=dict)
    alert_evidence: float = Field(9.0, gt=0)
    screen: float | None = None
    history: list[Epoch]
    preprocessing: Preprocessing
    typical: list[float]
    """The median benign input vector, against which verdicts are explained."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        """The card of a finished model whose weights are as they were written."""
        card = super().read(folder)
        if altered := card.altered_files(folder):
            raise UserError(f"{folder / altered[0]} is missing or damaged")
        return card
