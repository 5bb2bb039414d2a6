"""The one training loop: seeded, with a checkpoint after each epoch."""

import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from capture.errors import UserError
from capture.output import whole_file
from fusion_model.card import Epoch
from fusion_model.progress import Report
from fusion_model.settings import Settings
from fusion_model.training.backend import keras
from fusion_model.training.balance import Examples
from fusion_model.training.batches import batches
from fusion_model.windows import Batch

_FEWEST_STEPS: Final = 30
_STEPS_WORTH_COMPILING: Final = 1500
_VALIDATION_ROWS: Final = 16_384
_FLAT_EPOCHS_TO_HALVE: Final = 3


def train_network(
    model: keras.Model,
    training: Examples,
    validation: Examples,
    settings: Settings,
    checkpoint: Path,
    report: Report,
) -> list[Epoch]:
    """Train `model` from its present weights, or from `checkpoint`, and leave it at its best."""
    # XLA takes 15 s to compile the series' recurrent loops, and then runs them 1.7 times as fast.
    long = settings.epochs * _count(training) / settings.batch_size > _STEPS_WORTH_COMPILING
    compile_model(model, settings, xla=long and settings.context == "series")
    variables = [*model.variables, *model.optimizer.variables]
    history: list[Epoch] = []
    best = model.get_weights()
    if checkpoint.exists():
        history, best = _restore(checkpoint, variables, len(best))
        report(f"resuming after epoch {len(history)}")
    while len(history) < settings.epochs and _flat_epochs(history) < settings.patience:
        epoch = _epoch(model, training, validation, settings, history)
        if not math.isfinite(epoch.validation_loss):
            raise UserError("training diverged; lower the learning rate")
        history.append(epoch)
        if _flat_epochs(history) == 0:
            best = model.get_weights()
        _save(checkpoint, variables, history, best)
        report(
            f"{settings.arch} epoch {len(history)}/{settings.epochs}: loss {epoch.loss:.4f}, "
            f"validation loss {epoch.validation_loss:.4f}, "
            f"validation accuracy {epoch.validation_accuracy:.2%}"
        )
    model.set_weights(best)
    return history


def compile_model(model: keras.Model, settings: Settings, *, xla: bool = False) -> None:
    """Give `model` its optimiser and loss."""
    model.compile(
        keras.optimizers.Adam(settings.learning_rate),
        keras.losses.CategoricalCrossentropy(from_logits=True),
        metrics=["accuracy"],
        jit_compile=xla,
    )
    model.optimizer.build(model.trainable_variables)


def _epoch(
    model: keras.Model,
    training: Examples,
    validation: Examples,
    settings: Settings,
    history: list[Epoch],
) -> Epoch:
    classes, size = model.output.shape[-1], settings.batch_size
    rate = _learning_rate(settings, history)
    model.optimizer.learning_rate = rate
    steps = max(_FEWEST_STEPS, _count(training) // size)
    random = np.random.default_rng([settings.seed, len(history)])
    loss, accuracy = _pass(
        model, model.train_on_batch, batches(training, classes, size, steps, random)
    )
    size = max(size, 512)
    steps = math.ceil(min(_count(validation), _VALIDATION_ROWS) / size)
    fixed = np.random.default_rng(settings.seed)
    held_loss, held_accuracy = _pass(
        model, model.test_on_batch, batches(validation, classes, size, steps, fixed)
    )
    return Epoch(
        learning_rate=rate,
        loss=loss,
        accuracy=accuracy,
        validation_loss=held_loss,
        validation_accuracy=held_accuracy,
    )


def _pass(
    model: keras.Model, step: Callable[..., Any], drawn: Iterable[tuple[Batch, NDArray[np.float32]]]
) -> tuple[float, float]:
    logs = [step({name: batch[name] for name in model.input}, targets) for batch, targets in drawn]
    loss, accuracy = np.mean(logs, axis=0)
    return float(loss), float(accuracy)


def _count(examples: Examples) -> int:
    return sum(len(rows) for rows in examples.rows.values())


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
