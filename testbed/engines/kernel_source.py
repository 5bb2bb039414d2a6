"""Recognise and unpack Linux's source.

Each result appears by one rename from a scratch folder of its own, so a program that outlives an
interrupted attempt cannot disturb the next.
"""

import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from capture.errors import UserError

_LANDMARK = "arch/um/Kconfig"


def check_tree(tree: Path) -> Path:
    """Return a folder if it is the top of Linux's source."""
    if not (tree / _LANDMARK).is_file():
        raise UserError(f"{tree} is not a Linux source tree: it has no {_LANDMARK}")
    return tree


def unpack(tarball: Path, tree: Path) -> None:
    """Make `tree` from a tarball, however deep the source lies in it."""
    with scratch_beside(tree) as folder:
        tar = run_tool(folder, "tar", "--no-same-owner", "-xf", str(tarball.absolute()))
        if tar.returncode:
            cause = tar.stderr.strip().partition("\n")[0]
            raise UserError(f"cannot unpack {tarball}: {cause}")
        found = next(folder.glob(f"**/{_LANDMARK}"), None)
        if found is None:
            raise UserError(f"{tarball} is not Linux's source: it has no {_LANDMARK}")
        found.parents[2].rename(tree)


@contextmanager
def scratch_beside(result: Path) -> Iterator[Path]:
    """A folder to make `result` in. Those of interrupted attempts are removed."""
    for abandoned in result.parent.glob("scratch-*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    with TemporaryDirectory("", "scratch-", result.parent, ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def run_tool(folder: Path, *command: str) -> subprocess.CompletedProcess[str]:
    """Run a program in `folder`, for no longer than this process lives."""
    dying_with_us = ["setpriv", "--pdeathsig", "TERM", *command]
    return subprocess.run(dying_with_us, cwd=folder, capture_output=True, text=True)
