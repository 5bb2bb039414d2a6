"""Coordinate a federated training."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from capture.errors import UserError
from capture.extras import require_extra
from capture.paths import File
from fusion_model.federation import LOOPBACK
from fusion_model.federation.security import identity_for
from fusion_model.models.settings import NETWORKS, settings_for
from fusion_model.progress import Say, silently

if TYPE_CHECKING:
    from fusion_model.federation.coordinator import Federation


def coordinate(
    sites: int,
    *,
    listen: str = LOOPBACK,
    tls: File | None = None,
    patience_s: float = 900,
    arch: str = "mcdfn",
    progress: Say = silently,
    **settings: Any,
) -> "Federation":
    """Wait for `sites` to join with `gridrange.federate`, and average their updates until they end.

    The coordinator has no data and keeps no model. A site that is silent for `patience_s` is
    dropped. `settings` are those of `gridrange.train`, and hold for every site.
    """
    # Selecting features would need the pooled rows, and batch statistics differ from site to site.
    chosen = settings_for(arch, **settings | {"selection": "none", "batch_norm": False})
    if arch not in NETWORKS:
        raise UserError(f"{arch} has no weights to average; choose from {', '.join(NETWORKS)}")
    identity = identity_for(listen, None if tls is None else Path(tls))
    require_extra("federated", "federated training")
    from fusion_model.federation.coordinator import MOST_SITES, coordinate_sites

    if not 2 <= sites <= MOST_SITES or not patience_s > 0:
        raise UserError(f"a federation has from 2 to {MOST_SITES} sites, and some patience")
    return coordinate_sites(listen, identity, sites, chosen, patience_s, progress)
