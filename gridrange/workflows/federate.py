"""Train as one site of a federation."""

from pathlib import Path

from capture.extras import require_extra
from capture.output import new_folder
from capture.paths import File, Files
from fusion_model.federation import LOOPBACK
from fusion_model.federation.security import identity_for
from fusion_model.models.card import CARD_FILE
from fusion_model.models.model import Model, load_model
from fusion_model.progress import Say, silently
from fusion_model.sources.parts import open_data


def federate(
    data: Files,
    out: File,
    *,
    coordinator: str = LOOPBACK,
    tls: File | None = None,
    wait_s: float = 60,
    progress: Say = silently,
) -> Model:
    """Train on `data` together with the `coordinator`'s other sites, into the folder `out`."""
    identity = identity_for(coordinator, None if tls is None else Path(tls))
    require_extra("federated", "federated training")
    parts = open_data(data)
    from fusion_model.federation.link import linked
    from fusion_model.federation.site import train_site

    with (
        new_folder(Path(out), CARD_FILE) as work,
        linked(coordinator, identity, wait_s, progress) as link,
    ):
        train_site(parts, work, link, progress)
    return load_model(out)
