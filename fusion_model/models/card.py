"""A model's card: everything about it but the weights. It is written last."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field, model_validator

from capture.labels import LABELS
from capture.stored import Stored
from fusion_model.inputs.preprocessing import Preprocessing
from fusion_model.inputs.table import ANOMALY
from fusion_model.models.settings import ARCHITECTURES, BASELINES, Settings

CARD_FILE = "card.json"
HEAD, ENCODER, WEIGHTS, ESTIMATOR = (
    "head.tflite",
    "encoder.tflite",
    "weights.npz",
    "estimator.skops",
)
PROFILE, PROFILE_PAGE = "profile.json", "profile.html"
ASSETS, CONVERSATIONS = "assets.csv", "conversations.csv"
NORMAL, MEMORY = "normal.npz", "memory.npz"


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
    own_files = (HEAD, ENCODER, WEIGHTS, ESTIMATOR, NORMAL, MEMORY, PROFILE)
    """Not the files that only show the profile, which a reader may well edit."""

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

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        if self.settings.arch not in ARCHITECTURES:
            raise ValueError(f"there is no architecture {self.settings.arch!r}")
        if self.classes != [label for label in (*LABELS, ANOMALY) if label in self.classes]:
            raise ValueError("its classes are not labels in their order")
        if len(self.typical) != len(self.preprocessing.names):
            raise ValueError("its inputs are not those of its preprocessing")
        return self

    @classmethod
    def read(cls, folder: Path) -> Self:
        """The card of a finished model whose weights are as they were written."""
        card = super().read(folder)
        needed = [ESTIMATOR] if card.settings.arch in BASELINES else [HEAD, WEIGHTS]
        needed += [ENCODER] * (card.settings.context != "none")
        found = [name for name in cls.own_files if (folder / name).exists()]
        for name in dict.fromkeys([*needed, NORMAL, *card.files, *found]):
            card.intact(folder, name)
        return card
