"""Write results so that nothing is overwritten unasked and nothing half-written looks finished."""

import os
import shutil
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


@contextmanager
def new_folder(path: Path) -> Iterator[None]:
    """Claim `path` for work that cannot resume, and leave it as it was if the block fails."""
    existed = path.exists()
    claim_folder(path)
    try:
        yield
    except BaseException:
        shutil.rmtree(path)
        if existed:
            path.mkdir()
        raise


def check_apart(out: Path, source: Path) -> None:
    """Refuse to write a result into the folder that it is made from."""
    if out.resolve().is_relative_to(source.resolve()):
        raise UserError(
            f"{out} is {source}, or is inside it; that is never changed, so name another"
        )
