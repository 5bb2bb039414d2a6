"""One trial trains a model on a fold and scores it. Its result is kept, so studies can resume."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from capture.output import inside, whole_file
from fusion_model.evaluation.evaluate import evaluate_model
from fusion_model.evaluation.folds import Fold
from fusion_model.evaluation.metrics import RowScores
from fusion_model.evaluation.result import Evaluation
from fusion_model.inputs.table import Part
from fusion_model.models.card import CARD_FILE
from fusion_model.models.model import Model, load_model
from fusion_model.models.settings import settings_for
from fusion_model.progress import Say
from fusion_model.training.fit import fit_model


class Size(BaseModel, frozen=True):
    """How large the studies are. None leaves each architecture its default."""

    rows: int | None
    epochs: int | None
    batch_size: int | None
    folds: int
    seed: int
    data: list[str]
    settings: dict[str, Any] = Field(default_factory=dict)
    format_version: int = 1


@dataclass(frozen=True)
class Trials:
    """The folds of some data, and the folder in which work on them is kept."""

    folder: Path
    folds: list[Fold]
    size: Size
    report: Say

    def model(self, name: str, training: list[Part], arch: str, **choices: Any) -> Model:
        """The model of this name, trained now if it has not been."""
        folder = inside(self.folder, f"models/{name}")
        if (folder / CARD_FILE).exists():
            return load_model(folder)
        self.report(f"training {name}")
        sized = {"epochs": self.size.epochs, "batch_size": self.size.batch_size}
        settings = settings_for(arch, seed=self.size.seed, **sized | self.size.settings | choices)
        return fit_model(training, folder, settings, self.report)

    def run(self, name: str, fold: Fold, arch: str, **choices: Any) -> Evaluation:
        """Train on the fold and score its test side."""
        return self.scored(
            name, lambda: self.model(name, fold.training, arch, **choices), fold.test
        )

    def scored(self, name: str, model: Callable[[], Model], test: list[Part]) -> Evaluation:
        """The evaluation of this name, made now if it has not been."""
        path = inside(self.folder, f"trials/{name}.json")
        if path.exists():
            try:
                return Evaluation.model_validate_json(path.read_bytes())
            except ValidationError:
                self.report(f"{path} is damaged, and is made again")
        evaluation = evaluate_model(model(), test)
        with whole_file(path, overwrite=True) as scratch:
            scratch.write_text(evaluation.model_dump_json())
        return evaluation


def scores_of(evaluation: Evaluation) -> RowScores:
    """A trial's scores, which it has because its data is labelled."""
    assert evaluation.scores is not None
    return evaluation.scores
