"""Train a detector."""

from pathlib import Path
from typing import Any

from capture.extras import require_extra
from capture.paths import File, Files
from fusion_model.models.model import Model
from fusion_model.models.settings import settings_for
from fusion_model.progress import Say, silently
from fusion_model.sources.parts import open_data


def train(
    data: Files,
    out: File,
    *,
    arch: str = "mcdfn",
    seed: int = 0,
    progress: Say = silently,
    **settings: Any,
) -> Model:
    """Fit `arch` on runs, datasets, sites, public records, or any mix, into the folder `out`.

    `settings` are fields of `fusion_model.models.settings.Settings`. The same call resumes
    a training that was interrupted.
    """
    chosen = settings_for(arch, seed=seed, **settings)
    require_extra("train", "training")
    parts = open_data(data, lambda warning: progress(f"warning: {warning}"))
    from fusion_model.training.fit import fit_model

    return fit_model(parts, Path(out), chosen, progress)
