"""From data to a finished model's folder, for every architecture."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Final

import numpy as np

from capture.errors import UserError
from capture.features import SCHEMA_VERSION
from capture.output import new_folder, whole_file
from fusion_model.inputs.preprocessing import Preprocessing
from fusion_model.inputs.table import Part, Table
from fusion_model.models.card import CARD_FILE, Card, Epoch
from fusion_model.models.model import EDGE_FOLDER, Model, load_model
from fusion_model.models.normal import Normal
from fusion_model.models.settings import BASELINES, Settings, settings_for
from fusion_model.progress import Say, silently
from fusion_model.training import calibrate
from fusion_model.training.balance import BENIGN, SOME_ATTACK, Examples, balance
from fusion_model.training.growth import Growth
from fusion_model.training.memory import write_memory
from fusion_model.training.preprocess import fit_preprocessing
from fusion_model.training.split import TrainingData, split_data
from fusion_model.training.team import Team
from fusion_model.training.thinning import exemplars

_UNFINISHED: Final = ".unfinished.json"
_CHECKPOINT: Final = ".checkpoint"


@dataclass(frozen=True)
class Recipe:
    """How one tier is trained: from nothing or from a `base`, alone or in a `team` of sites."""

    settings: Settings
    preprocessing: Preprocessing
    base: Growth | None = None
    team: Team | None = None
    lineage: tuple[str, ...] = ()


def fit_model(
    parts: Sequence[Part], out: Path, settings: Settings, report: Say = silently
) -> Model:
    """Train into the folder `out`, or resume the same training that was interrupted there."""
    with new_folder(out, CARD_FILE, resumable=True) as work:
        data = split_data(parts, settings, report).with_classes()
        tiers = tier_settings(settings, has_slices=bool(data.validation_runs))
        recipes = [Recipe(each, fit_preprocessing(data.training, each)) for each in tiers]
        fit_tiers(data, work, recipes, report)
    return load_model(out)


def tier_settings(settings: Settings, *, has_slices: bool) -> list[Settings]:
    """The model's own settings, and those of its edge tier if it gets one."""
    if settings.context != "series":
        return [settings]
    if not has_slices:
        return [settings.model_copy(update={"context": "none"})]
    shared = settings.model_dump(include={"seed", "epochs", "batch_norm"})
    return [settings, settings_for("edge", **shared)]


def fit_tiers(data: TrainingData, out: Path, recipes: list[Recipe], report: Say) -> None:
    """Train the model and any edge tier, choose their thresholds, and finish the work folder."""
    _claim(out, recipes, data)
    folders = [out, out / EDGE_FOLDER][: len(recipes)]
    tiers = [_fit(data, *each, report) for each in zip(folders, recipes, strict=True)]
    model, bases = tiers[0], [recipe.base.model.card for recipe in recipes if recipe.base]
    _remember(model, data.training)
    if tiers[1:]:
        screen = calibrate.screen_threshold(model, tiers[1], data.validation)
        model.screen = tiers[1]
        model.card.screen = min([screen, *(base.screen for base in bases if base.screen)])
    if bases:  # A base's thresholds rest on more benign hours than an update brings.
        for tier, base in zip(tiers, bases, strict=True):
            tier.card.alert_evidence = base.alert_evidence
            tier.card.thresholds = base.thresholds | tier.card.thresholds
    elif data.validation_runs:
        calibrate.slice_thresholds(tiers, data.validation_runs, report)
    for tier in reversed(tiers):
        tier.normal.write(tier.folder)
        tier.card.write(tier.folder)
    for leftover in (*(folder / _CHECKPOINT for folder in folders), out / _UNFINISHED):
        leftover.unlink(missing_ok=True)


def _claim(out: Path, recipes: list[Recipe], data: TrainingData) -> None:
    digest = hashlib.sha256(np.ascontiguousarray(data.training.numbers.values).data)
    digest.update(data.training.text("label").tobytes())
    settings, base = recipes[0].settings.model_dump(), recipes[0].base
    job = json.dumps([settings, digest.hexdigest(), base and base.model.card.files])
    marker = out / _UNFINISHED
    if not marker.exists():
        with whole_file(marker) as scratch:
            scratch.write_text(job)
    elif marker.read_text() != job:
        raise UserError(
            f"{out.parent} holds an unfinished training with other data or settings; "
            "repeat that command to resume it, or choose another folder"
        )


def _fit(data: TrainingData, folder: Path, recipe: Recipe, report: Say) -> Model:
    settings, preprocessing = recipe.settings, recipe.preprocessing
    folder.mkdir(exist_ok=True)
    real = Examples.of(data.training, preprocessing, data.classes, settings)
    examples = balance(real, preprocessing, settings)
    rows = np.concatenate(list(examples.rows.values()))
    report(f"{settings.arch}: {len(rows):,} balanced rows of {len(preprocessing.names)} inputs")
    history: list[Epoch] = []
    if settings.arch in BASELINES:
        from fusion_model.models.baselines import fit_baseline

        rows = rows[examples.targets[rows] != SOME_ATTACK]
        fit_baseline(examples.inputs.features[rows], examples.targets[rows], settings, folder)
    else:
        validation = Examples.of(data.validation, preprocessing, data.classes, settings)
        history = _fit_network(examples, validation, len(data.classes), folder, recipe, report)
    usual = real.rows.get("testbed", np.concatenate(list(real.rows.values())))
    usual = usual[real.targets[usual] == BENIGN]
    benign = real.inputs.features[usual]
    card = Card(
        feature_schema=SCHEMA_VERSION,
        settings=settings,
        classes=data.classes,
        training_rows={
            source: Counter(data.training.text("label")[rows].tolist())
            for source, rows in real.rows.items()
        },
        training_data=[part.name for part in data.training_parts],
        validation_data=[part.name for part in data.validation_runs],
        lineage=list(recipe.lineage),
        history=history,
        preprocessing=preprocessing,
        typical=np.median(benign, axis=0).tolist() if len(benign) else [0] * benign.shape[1],
    )
    normal = Normal()
    if "testbed" in real.rows:
        normal = Normal.of(benign, data.training.text("service")[usual])
    if recipe.base:
        normal |= recipe.base.normal()
        card.training_data[:0] = recipe.base.model.card.training_data
        card.validation_data[:0] = recipe.base.model.card.validation_data
    model = Model(folder, card, normal)
    card.thresholds = calibrate.row_thresholds(model, data.validation)
    return model


def _fit_network(
    examples: Examples,
    validation: Examples,
    classes: int,
    folder: Path,
    recipe: Recipe,
    report: Say,
) -> list[Epoch]:
    from fusion_model.training.export import export, stored_weights
    from fusion_model.training.loop import Loop
    from fusion_model.training.networks import build_network, freeze_normalisation, joined

    settings = recipe.settings
    build = partial(build_network, examples.inputs.features.shape[1], classes, settings)
    base = None
    if recipe.base:
        base = joined(build())
        base.set_weights(recipe.base.weights(stored_weights(recipe.base.model), base.weights))
    network = build()
    model = joined(network)
    if base is not None:
        model.set_weights(base.get_weights())
        freeze_normalisation(network)
    loop = Loop(model, examples, validation, settings, recipe.team, base)
    history = loop.run(None if recipe.team else folder / _CHECKPOINT, report)
    export(network, folder, int8=settings.int8)
    return history


def _remember(model: Model, training: Table) -> None:
    """Keep the slices that an update of a network will need."""
    settings = model.card.settings
    slices = training.take(np.flatnonzero(training.text("source") == "testbed"))
    if settings.arch in BASELINES or not len(slices):
        return
    # Without their series, rows cost a tenth as much to judge, and are about as hard.
    inputs = model.inputs(slices)
    if settings.context == "series":
        inputs = replace(inputs, link=np.full(len(slices), -1))
    right = slices.text("label")[:, None] == np.array(model.card.classes)
    losses = (model.probabilities(inputs) * ~right).sum(axis=1)
    random = np.random.default_rng(settings.seed)
    write_memory(exemplars(slices, losses, settings.context, random), model.folder)
