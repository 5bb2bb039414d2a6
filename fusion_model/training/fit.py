"""From data to a finished model's folder, for every architecture."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Final

import numpy as np

from capture.errors import UserError
from capture.features import SCHEMA_VERSION
from capture.output import claim_folder, whole_file
from fusion_model.card import CARD_FILE, Card, Epoch
from fusion_model.model import EDGE_FOLDER, Model, load_model
from fusion_model.progress import Report, silently
from fusion_model.settings import BASELINES, Settings, settings_for
from fusion_model.table import Part
from fusion_model.training import calibrate
from fusion_model.training.balance import BENIGN, SOME_ATTACK, Examples, balance
from fusion_model.training.preprocess import fit_preprocessing
from fusion_model.training.split import TrainingData, split_data

_UNFINISHED: Final = ".unfinished.json"
_CHECKPOINT: Final = ".checkpoint"


def fit_model(
    parts: Sequence[Part], out: Path, settings: Settings, report: Report = silently
) -> Model:
    """Train into the folder `out`, or resume the same training that was interrupted there."""
    if not (out / _UNFINISHED).exists() or (out / CARD_FILE).exists():
        _check_free(out)
    data = split_data(parts, settings, report)
    slices = bool(data.validation_runs)
    if settings.context == "series" and not slices:
        settings = settings.model_copy(update={"context": "none"})
    _claim(out, settings, data)
    model = _fit(data, out, settings, report)
    models = [model]
    if settings.context == "series":
        (out / EDGE_FOLDER).mkdir(exist_ok=True)
        small = settings_for("edge", seed=settings.seed, epochs=settings.epochs)
        model.screen = _fit(data, out / EDGE_FOLDER, small, report)
        screen = calibrate.screen_threshold(model, model.screen, data.validation)
        model.card.screen = screen
        models.insert(0, model.screen)
    if slices:
        report("choosing the alert threshold on the validation runs")
        chosen = calibrate.alert_evidence(models, data.validation_runs)
        for each, evidence in zip(models, chosen, strict=True):
            each.card.alert_evidence = evidence
    for each in models:
        each.card.write(each.folder)
    for leftover in (*(each.folder / _CHECKPOINT for each in models), out / _UNFINISHED):
        leftover.unlink(missing_ok=True)
    return load_model(out)


def _check_free(out: Path) -> None:
    """Refuse a folder that is in use before any time is spent, and leave no empty one behind."""
    if out.exists():
        claim_folder(out)


def _claim(out: Path, settings: Settings, data: TrainingData) -> None:
    digest = hashlib.sha256(np.ascontiguousarray(data.training.numbers.values).data)
    digest.update(data.training.text("label").tobytes())
    job = json.dumps({"settings": settings.model_dump(), "data": digest.hexdigest()})
    marker = out / _UNFINISHED
    if not marker.exists():
        with whole_file(marker) as scratch:
            scratch.write_text(job)
    elif marker.read_text() != job:
        raise UserError(
            f"{out} holds an unfinished training with other data or settings; "
            "repeat that command to resume it, or choose another folder"
        )


def _fit(data: TrainingData, folder: Path, settings: Settings, report: Report) -> Model:
    preprocessing = fit_preprocessing(data.training, settings)
    real = Examples.of(data.training, preprocessing, data.classes, settings)
    examples = balance(real, preprocessing, settings)
    rows = np.concatenate(list(examples.rows.values()))
    report(f"{settings.arch}: {len(rows):,} balanced rows of {len(preprocessing.names)} inputs")
    history: list[Epoch] = []
    if settings.arch in BASELINES:
        from fusion_model.baselines import fit_baseline

        rows = rows[examples.targets[rows] != SOME_ATTACK]
        fit_baseline(examples.inputs.features[rows], examples.targets[rows], settings, folder)
    else:
        validation = Examples.of(data.validation, preprocessing, data.classes, settings)
        history = _fit_network(examples, validation, len(data.classes), folder, settings, report)
    usual = real.rows.get("testbed", np.concatenate(list(real.rows.values())))
    benign = real.inputs.features[usual[real.targets[usual] == BENIGN]]
    card = Card(
        feature_schema=SCHEMA_VERSION,
        settings=settings,
        classes=data.classes,
        training_rows={
            source: Counter(data.classes[target] for target in real.targets[rows])
            for source, rows in real.rows.items()
        },
        training_data=[part.name for part in data.training_parts],
        validation_data=[part.name for part in data.validation_runs],
        history=history,
        preprocessing=preprocessing,
        typical=np.median(benign, axis=0).tolist() if len(benign) else [0] * benign.shape[1],
    )
    model = Model(folder, card)
    card.thresholds = calibrate.row_thresholds(model, data.validation)
    return model


def _fit_network(
    examples: Examples,
    validation: Examples,
    classes: int,
    folder: Path,
    settings: Settings,
    report: Report,
) -> list[Epoch]:
    from fusion_model.training.export import export
    from fusion_model.training.loop import train_network
    from fusion_model.training.networks import build_network, joined

    network = build_network(examples.inputs.features.shape[1], classes, settings)
    model = joined(network)
    history = train_network(model, examples, validation, settings, folder / _CHECKPOINT, report)
    export(network, folder, int8=settings.int8)
    return history
