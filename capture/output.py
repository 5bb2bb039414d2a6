"""Write results so that nothing is overwritten unasked and nothing half-written looks finished.

A result is made under a hidden name, by one command at a time, and gets its own name when it is
whole. So a command that fails knows exactly what it wrote, and removes nothing else.
"""

import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from filelock import FileLock, Timeout

from capture.errors import UserError

PARTIAL, _LOCK = ".gridrange-partial", ".gridrange-lock"
_FORMATS = (
    ".bz2 .csv .doc .docx .gz .htm .html .jpg .json .md .ods .parquet .pcap .pcapng .pdf .png .svg "
    ".tex .tsv .xls .xlsx .xml .xz .yaml .zip .zst"
)


@contextmanager
def whole_file(path: Path, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only if the block finishes."""
    with _sole_writer_of_file(path, overwrite):
        scratch = path.with_name(f".{path.name}{PARTIAL}")
        scratch.unlink(missing_ok=True)  # A command that was killed can have left one.
        try:
            yield scratch
            if not overwrite:
                check_free(path)
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)


@contextmanager
def growing_file(path: Path, mode: str, *, overwrite: bool = False) -> Iterator[IO[Any]]:
    """A new file to be read while it is written. A failure leaves no empty one behind."""
    with _sole_writer_of_file(path, overwrite):
        if overwrite:
            path.unlink(missing_ok=True)
        with path.open(mode.replace("w", "x")) as file:
            try:
                yield file
            except BaseException:
                if not file.tell():
                    path.unlink(missing_ok=True)
                raise


@contextmanager
def new_folder(path: Path, last: str, *, resumable: bool = False) -> Iterator[Path]:
    """Yield a hidden folder, whose content moves into `path` if the block finishes.

    The file `last` moves last. `resumable` work is kept if the block fails, and found again.
    """
    with own_folder(path):
        check_empty(path)
        work = path / PARTIAL
        if work.exists() and not resumable:
            shutil.rmtree(work)
        work.mkdir(exist_ok=True)
        for found in (work, *work.rglob("*")):
            inside(path, found.relative_to(path).as_posix())
        try:
            yield work
        except BaseException:
            if not resumable or not any(work.iterdir()):
                shutil.rmtree(work)
            raise
        made = sorted(work.iterdir(), key=lambda each: each.name == last)
        for each in made:
            if os.path.lexists(path / each.name):
                raise UserError(
                    f"{path / each.name} appeared meanwhile and was left alone; "
                    f"the results are in {work}"
                )
        for each in made:
            each.rename(path / each.name)
        work.rmdir()


@contextmanager
def own_folder(path: Path) -> Iterator[None]:
    """Be the only command that writes to a folder. One made here does not stay if left empty."""
    _check_named(path)
    if path.exists() and not path.is_dir():
        raise UserError(f"{path} already exists; choose another folder or remove it")
    existed = path.exists()
    path.mkdir(parents=True, exist_ok=True)
    try:
        with _sole_writer(inside(path, _LOCK), path):
            yield
    finally:
        if not existed:
            with suppress(OSError):
                path.rmdir()


def check_empty(folder: Path) -> None:
    """Refuse a folder that holds anything but what a command leaves while it works."""
    if any(not each.name.endswith((PARTIAL, _LOCK)) for each in folder.iterdir()):
        raise UserError(f"{folder} already exists; choose another folder or remove it")


def inside(folder: Path, name: str) -> Path:
    """The path of a name in a stored folder, which must not lead out of that folder."""
    path = folder / name
    if Path(os.path.realpath(folder)) not in Path(os.path.realpath(path)).parents:
        raise UserError(
            f"{path} leads out of {folder}, by its name or by a link; "
            "put the thing itself in the folder"
        )
    return path


def check_apart(out: Path, source: Path) -> None:
    """Refuse to write a result into the folder that it is made from."""
    if Path(os.path.realpath(out)).is_relative_to(os.path.realpath(source)):
        raise UserError(
            f"{out} is {source}, or is inside it; that is never changed, so name another"
        )


def check_not_inputs(results: Iterable[Path], inputs: Iterable[Path | int]) -> None:
    """Refuse to replace a file that is being read, by whatever name, link or descriptor."""
    read = {(each.st_dev, each.st_ino) for each in map(os.stat, inputs)}
    for result in filter(Path.is_file, results):
        if (result.stat().st_dev, result.stat().st_ino) in read:
            raise UserError(f"{result} is one of the inputs, and is never replaced; name another")


def check_ending(path: Path, content: str, endings: Collection[str]) -> None:
    """Refuse a name that promises another format than the file would have."""
    ending = path.suffix.lower()
    if ending in _FORMATS.split() and ending not in endings:
        raise UserError(f"{path} would hold {content}; end its name in {' or '.join(endings)}")


@contextmanager
def _sole_writer_of_file(path: Path, overwrite: bool) -> Iterator[None]:
    _check_named(path)
    if path.is_dir():
        raise UserError(f"{path} is a folder; name a file")
    if path.exists() and not path.is_file():
        raise UserError(f"{path} is a device or a pipe; name a file")
    path.parent.mkdir(parents=True, exist_ok=True)
    with _sole_writer(path.with_name(f".{path.name}{_LOCK}"), path):
        if not overwrite:
            check_free(path)
        yield


@contextmanager
def _sole_writer(lock: Path, result: Path) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(lock, blocking=False))
        except Timeout:
            raise UserError(f"another command is writing to {result}") from None
        try:
            yield
        finally:
            with suppress(OSError):  # Windows removes a lock's file itself, once it is released.
                lock.unlink()


def check_free(path: Path) -> None:
    """Refuse a name that is taken."""
    if os.path.lexists(path):
        raise UserError(f"{path} already exists; choose another name or remove it")


def _check_named(path: Path) -> None:
    if path == Path("-"):
        raise UserError("this result cannot go to standard output; give it a name in place of `-`")
