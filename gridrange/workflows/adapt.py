"""Calibrate a model to a site's own normal traffic."""

import shutil
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from capture.output import check_apart, new_folder
from capture.paths import File, Files, several
from fusion_model.detection.adaptation import Adaptation, adapt_model
from fusion_model.models.card import CARD_FILE
from fusion_model.models.model import load_model
from gridrange.planned import planned_for
from gridrange.wiring import read_wiring


def adapt(
    captures: Files,
    out: File,
    *,
    model: File | None = None,
    wiring: File | None = None,
    planned: File | None = None,
    all_normal: bool = False,
) -> Adaptation:
    """Write to `out` a copy of `model`, or of the bundled one, with a profile of `captures`.

    What looks like an attack in them is reported and left out, unless they are `all_normal`.
    """
    paths = several(captures)
    base, wired = load_model(model), read_wiring(wiring)
    check_apart(Path(out), base.folder)
    jobs = planned_for(planned, [*paths, wiring])
    with new_folder(Path(out), CARD_FILE) as work, TemporaryDirectory() as scratch:
        files = [_kept(path, Path(scratch, f"pipe-{n}")) for n, path in enumerate(paths, start=1)]
        done = adapt_model(base, files, work, wired, jobs, all_normal)
    return replace(done, model=load_model(out))


def _kept(capture: str, copy: Path) -> File:
    """The captures are read several times, which a pipe cannot be."""
    is_piped = capture == "-" and not sys.stdin.isatty()
    if not is_piped and not Path(capture).is_fifo():
        return capture
    with (
        sys.stdin.buffer if is_piped else Path(capture).open("rb") as pipe,
        copy.open("wb") as file,
    ):
        shutil.copyfileobj(pipe, file)
    return copy
