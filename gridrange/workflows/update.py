"""Teach a trained model more, without training from scratch."""

from pathlib import Path

from capture.errors import UserError
from capture.extras import require_extra
from capture.output import check_apart, new_folder
from capture.paths import File, Files, several
from fusion_model.detection.adaptation import write_copy
from fusion_model.detection.corrections import lessons_of
from fusion_model.detection.site.inventory import write_profile
from fusion_model.models.card import CARD_FILE
from fusion_model.models.model import EDGE_FOLDER, Model, load_model
from fusion_model.progress import Say, silently
from fusion_model.sources.parts import open_data
from gridrange.wiring import read_wiring


def update(
    data: Files = (),
    *,
    out: File,
    model: File | None = None,
    corrections: File | None = None,
    alerts: File | None = None,
    captures: Files = (),
    wiring: File | None = None,
    seed: int = 0,
    epochs: int | None = None,
    max_rows: int | None = None,
    learning_rate: float | None = None,
    progress: Say = silently,
) -> Model:
    """Write to `out` a copy of `model`, or of the bundled one, that has also learnt new `data`.

    `corrections` is a table of `incident` and `label`, for the EVE file `alerts` that the model
    raised on `captures`. The same call resumes an update that was interrupted.
    """
    if len({bool(corrections), bool(alerts), bool(captures)}) > 1:
        raise UserError("--corrections, --alerts and --capture go together")
    if not data and not corrections:
        raise UserError("name labelled runs, or --corrections with their --alerts and --capture")
    base = load_model(model)
    check_apart(Path(out), base.folder)
    parts = open_data(data, lambda warning: progress(f"warning: {warning}")) if data else []
    profile = base.profile
    if corrections and alerts:
        taught, profile = lessons_of(
            Path(corrections), Path(alerts), several(captures), base, read_wiring(wiring),
            lambda warning: progress(f"warning: {warning}"),
        )  # fmt: skip
        parts += [taught] if taught else []
    if parts:
        require_extra("train", "updating a model")
    choices = {"seed": seed, "epochs": epochs, "max_rows": max_rows, "learning_rate": learning_rate}
    with new_folder(Path(out), CARD_FILE, resumable=bool(parts)) as work:
        if profile:
            write_profile(profile, work)
        if parts:
            from fusion_model.training.update import update_model

            update_model(base, parts, work, choices, progress)
        else:
            note = f"profile amended by {Path(corrections or '').name}"
            for tier, folder in ((base.screen, work / EDGE_FOLDER), (base, work)):
                if tier:
                    write_copy(tier, folder, tier.normal, note)
    return load_model(out)
