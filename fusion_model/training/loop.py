"""The one training loop: seeded, with a checkpoint after each epoch."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, Final
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from capture.errors import UserError
from capture.output import whole_file
from fusion_model.models.card import Epoch
from fusion_model.models.runtime import Batch
from fusion_model.models.settings import Settings
from fusion_model.progress import Say
from fusion_model.training.backend import keras
from fusion_model.training.balance import BENIGN, Examples
from fusion_model.training.batches import batches
from fusion_model.training.team import Team

_FEWEST_STEPS: Final = 30
_STEPS_WORTH_COMPILING: Final = 1500
_VALIDATION_ROWS: Final = 16_384
_FLAT_EPOCHS_TO_HALVE: Final = 3
_STEPS_BETWEEN_AVERAGES: Final = 5


class Loop:
    """Trains a model from its present weights.

    In a `team`, an epoch has the steps that all sites' rows would need together, and the sites
    average their weights every few steps. They average Adam's moments too: a site's own would blow
    up its faint push against the classes that it lacks, until it matched the others' push for them.

    With a `base`, rows that it remembers or rightly clears are taught its own answers instead of
    their labels. So only its mistakes move the weights, and everything else holds them in place.
    """

    def __init__(
        self,
        model: keras.Model,
        training: Examples,
        validation: Examples,
        settings: Settings,
        team: Team | None = None,
        base: keras.Model | None = None,
    ) -> None:
        self._model, self._settings, self._team, self._base = model, settings, team, base
        self._training, self._validation = training, validation
        counts = list(map(int, team.gather(str(training.count)))) if team else [training.count]
        self._steps = max(_FEWEST_STEPS, sum(counts) // settings.batch_size)
        self._batch_size = max(16, settings.batch_size // len(counts))
        # XLA takes 15 s to compile the series' recurrent loops, then runs them 1.7 times as fast.
        long = settings.epochs * self._steps > _STEPS_WORTH_COMPILING
        compile_model(model, settings, xla=long and settings.context == "series")
        self._variables = [*model.variables, *model.optimizer.variables]

    def run(self, checkpoint: Path | None, report: Say) -> list[Epoch]:
        """Train, resuming from `checkpoint` if it exists, and leave the model at its best."""
        model, settings = self._model, self._settings
        history: list[Epoch] = []
        best = model.get_weights()
        if checkpoint and checkpoint.exists():
            try:
                history, best = _restore(checkpoint, self._variables, len(best))
                report(f"resuming after epoch {len(history)}")
            except (BadZipFile, EOFError, ValueError):
                report(f"{checkpoint} is damaged, so training starts again")
        while len(history) < settings.epochs and _flat_epochs(history) < settings.patience:
            epoch = self._epoch(history)
            if not math.isfinite(epoch.validation_loss):
                raise UserError("training diverged; lower the learning rate")
            history.append(epoch)
            if _flat_epochs(history) == 0:
                best = model.get_weights()
            if checkpoint:
                _save(checkpoint, self._variables, history, best)
            report(
                f"{settings.arch} epoch {len(history)}/{settings.epochs}: loss {epoch.loss:.4f}, "
                f"validation loss {epoch.validation_loss:.4f}, "
                f"validation accuracy {epoch.validation_accuracy:.2%}"
            )
        model.set_weights(best)
        return history

    def _epoch(self, history: list[Epoch]) -> Epoch:
        model, settings = self._model, self._settings
        rate = model.optimizer.learning_rate = _learning_rate(settings, history)
        random, logs = np.random.default_rng([settings.seed, len(history)]), []
        classes, size = model.output.shape[-1], self._batch_size
        for batch in batches(
            self._training, classes, size, self._steps, random, settings.swap_share
        ):
            logs.append(self._step(model.train_on_batch, *batch))
            if len(logs) % _STEPS_BETWEEN_AVERAGES == 0 or len(logs) == self._steps:
                self._average()
        size = max(settings.batch_size, 512)
        steps = math.ceil(min(self._validation.count, _VALIDATION_ROWS) / size)
        held = batches(self._validation, classes, size, steps, np.random.default_rng(settings.seed))
        held_logs = [self._step(model.test_on_batch, *batch) for batch in held]
        means = [np.mean(each, axis=0) for each in (logs, held_logs)]
        if self._team:
            means = self._team.average(means, self._training.count)
        (loss, accuracy), (held_loss, held_accuracy) = means
        return Epoch(
            learning_rate=rate,
            loss=loss,
            accuracy=accuracy,
            validation_loss=held_loss,
            validation_accuracy=held_accuracy,
        )

    def _step(self, step: Callable[..., Any], batch: Batch, targets: NDArray[np.float32]) -> Any:
        inputs = {name: batch[name] for name in self._model.input}
        if self._base is not None:
            answers = softmax(self._base.predict_on_batch(inputs), axis=1)
            cleared = (targets[:, BENIGN] == 1) & (answers.argmax(axis=1) == BENIGN)
            targets = np.where((batch["remembered"] | cleared)[:, None], answers, targets)
        return step(inputs, targets)

    def _average(self) -> None:
        if self._team:
            shared = [each for each in self._variables if each.dtype == "float32" and each.shape]
            means = self._team.average([each.numpy() for each in shared], self._training.count)
            for variable, mean in zip(shared, means, strict=True):
                variable.assign(mean)


def compile_model(model: keras.Model, settings: Settings, *, xla: bool = False) -> None:
    """Give `model` its optimiser and loss."""
    model.compile(
        keras.optimizers.Adam(settings.learning_rate),
        keras.losses.CategoricalCrossentropy(from_logits=True),
        metrics=["accuracy"],
        jit_compile=xla,
    )
    model.optimizer.build(model.trainable_variables)


def _flat_epochs(history: list[Epoch]) -> int:
    losses = [epoch.validation_loss for epoch in history]
    return len(losses) - 1 - int(np.argmin(losses)) if losses else 0


def _learning_rate(settings: Settings, history: list[Epoch]) -> float:
    """Halved after each three flat epochs, under a cosine that lets a short run settle too."""
    flat = [_flat_epochs(history[: end + 1]) for end in range(len(history))]
    halvings = sum(count > 0 and count % _FLAT_EPOCHS_TO_HALVE == 0 for count in flat)
    cosine = (1 + math.cos(math.pi * len(history) / settings.epochs)) / 2
    return settings.learning_rate * cosine * 0.5**halvings


def _save(path: Path, variables: list[Any], history: list[Epoch], best: list[Any]) -> None:
    epochs = np.array([epoch.model_dump_json() for epoch in history])
    with whole_file(path, overwrite=True) as scratch, scratch.open("wb") as file:
        np.savez(file, epochs, *best, *(variable.numpy() for variable in variables))


def _restore(path: Path, variables: list[Any], weights: int) -> tuple[list[Epoch], list[Any]]:
    with np.load(path) as stored:
        epochs, *arrays = stored.values()
    for variable, array in zip(variables, arrays[weights:], strict=True):
        variable.assign(array)
    return [Epoch.model_validate_json(str(epoch)) for epoch in epochs], arrays[:weights]
