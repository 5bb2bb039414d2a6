"""Get NSL-KDD."""

from pathlib import Path

from capture.paths import File
from fusion_model.progress import Say, silently
from fusion_model.sources.download import ORIGIN, download_nsl_kdd


def download(out: File, *, origin: File | None = None, progress: Say = silently) -> list[Path]:
    """Put NSL-KDD's three files in `out`, from the pinned address or from `origin`.

    `origin` is a mirror's address or a folder. Either way, each file's hash is checked.
    """
    return download_nsl_kdd(Path(out), str(origin or ORIGIN), progress)
