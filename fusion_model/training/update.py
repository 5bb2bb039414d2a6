"""Teach a trained network more, beside the slices that it remembers."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Final

from capture.errors import UserError
from fusion_model.inputs.table import Part, merge
from fusion_model.models.model import Model
from fusion_model.models.settings import BASELINES, changed
from fusion_model.progress import Say
from fusion_model.training.fit import Recipe, fit_tiers
from fusion_model.training.growth import Growth
from fusion_model.training.memory import read_memory
from fusion_model.training.preprocess import extended, fit_preprocessing
from fusion_model.training.split import split_data

_DEFAULTS: Final[dict[str, Any]] = {"epochs": 10, "learning_rate": 1e-3, "max_rows": 12_000}
_GROWING: Final = ("mcdfn", "edge")
"""These weigh each input by itself. The others' convolutions depend on the inputs' order."""


def update_model(
    base: Model, parts: Sequence[Part], out: Path, choices: dict[str, Any], report: Say
) -> None:
    """Write the updated model into `out`. `choices` that are not None replace the defaults."""
    if base.card.settings.arch in BASELINES:
        raise UserError(f"a {base.card.settings.arch} model cannot be updated; train it again")
    tiers = [tier for tier in (base, base.screen) if tier]
    settings = [changed(changed(tier.card.settings, _DEFAULTS), choices) for tier in tiers]
    data = split_data(parts, settings[0], report)
    if memory := read_memory(base.folder):
        data = replace(
            data,
            training=merge([data.training, memory]),
            validation=merge([data.validation, memory]),
        )
    for source in set(base.card.training_rows) - set(data.training.text("source")):
        report(f"the update will forget {source} records; name their file too to keep them")
    data = data.with_classes(base.card.classes)
    note = f"updated with {', '.join(part.name for part in data.training_parts)}"
    recipes = []
    for tier, chosen in zip(tiers, settings, strict=True):
        preprocessing = tier.card.preprocessing
        if chosen.arch in _GROWING and chosen.selection == "none":
            preprocessing = extended(preprocessing, fit_preprocessing(data.training, chosen))
        growth = Growth(tier, preprocessing, data.classes)
        recipes.append(Recipe(chosen, preprocessing, growth, lineage=(*tier.card.lineage, note)))
    fit_tiers(data, out, recipes, report)
