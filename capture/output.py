"""Write results so that nothing is overwritten unasked and nothing half-written looks finished."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from capture.errors import UserError


@contextmanager
def whole_file(path: Path, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only if the block finishes."""
    if path.is_dir():
        raise UserError(f"{path} is a folder; name a file")
    if path.exists() and not overwrite:
        raise UserError(f"{path} already exists; choose another name or remove it")
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def claim_folder(path: Path) -> None:
    """Make `path` as a folder for new results, refusing one that holds anything."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise UserError(f"{path} already exists; choose another folder or remove it")
    path.mkdir(parents=True, exist_ok=True)
