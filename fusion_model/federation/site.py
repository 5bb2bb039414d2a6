"""One site's part: the usual training, on what all sites have agreed."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from fusion_model.federation.link import Link
from fusion_model.inputs.preprocessing import Preprocessing
from fusion_model.inputs.table import Part
from fusion_model.progress import Say
from fusion_model.training.fit import Recipe, fit_tiers, tier_settings
from fusion_model.training.preprocess import fit_preprocessing, pooled
from fusion_model.training.split import split_data


class _Statistics(BaseModel):
    """What a site tells of its data: its classes and categories, and four figures a feature."""

    classes: list[str]
    has_slices: bool
    preprocessing: Preprocessing


def train_site(parts: Sequence[Part], out: Path, link: Link, report: Say) -> None:
    """Train with the other sites. The weights are common; thresholds and memory are this site's."""
    data = split_data(parts, link.settings, report)
    own = _Statistics(
        classes=data.classes,
        has_slices=bool(data.validation_runs),
        preprocessing=fit_preprocessing(data.training, link.settings),
    )
    sites = [_Statistics.model_validate_json(text) for text in link.gather(own.model_dump_json())]
    data = data.with_classes([label for site in sites for label in site.classes])
    preprocessing = pooled([site.preprocessing for site in sites])
    recipes = [
        Recipe(settings, preprocessing, team=link, lineage=(f"federated by {len(sites)} sites",))
        for settings in tier_settings(link.settings, has_slices=any(s.has_slices for s in sites))
    ]
    fit_tiers(data, out, recipes, report)
    link.finish()
