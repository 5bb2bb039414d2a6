"""Calibrate a model to a site's own normal traffic."""

from dataclasses import replace
from pathlib import Path

from capture.output import check_apart, new_folder
from capture.paths import File, Files, several
from fusion_model.detection.adaptation import Adaptation, adapt_model
from fusion_model.models.card import CARD_FILE
from fusion_model.models.model import load_model
from gridrange.wiring import read_wiring


def adapt(
    captures: Files,
    out: File,
    *,
    model: File | None = None,
    wiring: File | None = None,
    all_normal: bool = False,
) -> Adaptation:
    """Write to `out` a copy of `model`, or of the bundled one, that takes `captures` for normal.

    What looks like an attack in them is reported and left out, unless they are `all_normal`.
    """
    paths = several(captures)
    base, wired = load_model(model), read_wiring(wiring)
    check_apart(Path(out), base.folder)
    with new_folder(Path(out), CARD_FILE) as work:
        done = adapt_model(base, paths, work, wired, all_normal)
    return replace(done, model=load_model(out))
