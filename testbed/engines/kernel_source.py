"""Get Linux source from the machine's own apt mirror, leaving its apt set-up alone, and unpack it.

Each result appears by one rename from a scratch folder of its own, so a program that outlives an
interrupted attempt cannot disturb the next.
"""

import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from capture.errors import UserError

_OLDEST = (6, 12)
# Kernels from 6.16 have seccomp mode, which nearly doubles the speed of a run.
_BACKPORTS = "trixie-backports"
_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
_ADVICE = "get Linux 6.12 or newer from kernel.org and run: gridrange setup --source TARBALL"
_LANDMARK = "arch/um/Kconfig"


def check_tree(tree: Path) -> Path:
    """Return a folder if it is the top of Linux's source."""
    if not (tree / _LANDMARK).is_file():
        raise UserError(f"{tree} is not a Linux source tree: it has no {_LANDMARK}")
    return tree


def unpack(tarball: Path, tree: Path) -> None:
    """Make `tree` from a tarball, however deep the source lies in it."""
    with _scratch_beside(tree) as folder:
        tar = _run(folder, "tar", "--no-same-owner", "-xf", str(tarball.absolute()))
        if tar.returncode:
            cause = tar.stderr.strip().partition("\n")[0]
            raise UserError(f"cannot unpack {tarball}: {cause}")
        found = next(folder.glob(f"**/{_LANDMARK}"), None)
        if found is None:
            raise UserError(f"{tarball} is not Linux's source: it has no {_LANDMARK}")
        found.parents[2].rename(tree)


def download(tarball: Path) -> None:
    """Save the tarball of the newest `linux-source` package that can be had."""
    if not shutil.which("apt-get"):
        raise UserError(f"this system has no apt to get the kernel source from; {_ADVICE}")
    cause = "apt offers no recent linux-source package"
    with _scratch_beside(tarball) as folder:
        for _, package, options in sorted(_offers(folder), reverse=True):
            attempt = _run(folder, "apt-get", *options, "download", package)
            if not attempt.returncode:
                attempt = _run(folder, "dpkg-deb", "-x", str(*folder.glob(f"{package}_*.deb")), ".")
            if not attempt.returncode:
                next(folder.glob("usr/src/**/linux-source-*.tar.*")).resolve().rename(tarball)
                return
            cause = f"cannot download {package} ({attempt.stderr.strip()})"
    raise UserError(f"{cause}; try `sudo apt-get update`, or {_ADVICE}")


def _offers(folder: Path) -> Iterator[tuple[tuple[int, int], str, list[str]]]:
    for options in ([], _backports(folder)):
        names = _run(folder, "apt-cache", *options, "pkgnames", "linux-source-").stdout
        for found in re.finditer(r"linux-source-(\d+)\.(\d+)\S*", names):
            if (version := (int(found[1]), int(found[2]))) >= _OLDEST:
                yield version, found[0], options


def _backports(folder: Path) -> list[str]:
    """Options for a private apt that sees only backports. It is empty if they are out of reach."""
    mirrors = _run(folder, "apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian")
    sources = folder / "backports.list"
    sources.write_text(
        "".join(
            f"deb [signed-by={_KEYRING}] {mirror} {_BACKPORTS} main\n"
            for mirror in mirrors.stdout.split()[:1]
        )
    )
    (folder / "lists" / "partial").mkdir(parents=True)
    options = [
        f"-oDir::Etc::SourceList={sources}",
        "-oDir::Etc::SourceParts=/dev/null",
        f"-oDir::State::Lists={folder / 'lists'}",
        f"-oDir::Cache={folder}",
    ]
    _run(folder, "apt-get", *options, "update")
    return options


@contextmanager
def _scratch_beside(result: Path) -> Iterator[Path]:
    for abandoned in result.parent.glob("scratch-*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    with TemporaryDirectory("", "scratch-", result.parent, ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def _run(folder: Path, *command: str) -> subprocess.CompletedProcess[str]:
    dying_with_us = ["setpriv", "--pdeathsig", "TERM", *command]
    return subprocess.run(dying_with_us, cwd=folder, capture_output=True, text=True)
