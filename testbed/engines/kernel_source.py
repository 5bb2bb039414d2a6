"""Get Linux source from the machine's own apt mirror, leaving its apt set-up alone."""

import re
import shutil
import subprocess
from pathlib import Path

from capture.errors import UserError

_OLDEST = (6, 12)
# Kernels from 6.16 have seccomp mode, which nearly doubles the speed of a run.
_BACKPORTS = "trixie-backports"
_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
_ADVICE = "get Linux 6.12 or newer from kernel.org and run: gridrange setup --source TARBALL"


def download_source(folder: Path) -> Path:
    """Download the newest `linux-source` package into `folder`, and return its tarball."""
    if not shutil.which("apt-get"):
        raise UserError(f"this system has no apt to get the kernel source from; {_ADVICE}")
    offers = [
        (tuple(map(int, found.groups())), found[0], options)
        for options in ([], _backports(folder))
        for found in re.finditer(
            r"linux-source-(\d+)\.(\d+)\S*", _apt(folder, "apt-cache", *options, "pkgnames").stdout
        )
    ]
    if not offers or max(offers)[0] < _OLDEST:
        raise UserError(
            f"apt offers no recent linux-source package; try `sudo apt-get update`, or {_ADVICE}"
        )
    _, package, options = max(offers)
    download = _apt(folder, "apt-get", *options, "download", package)
    if download.returncode:
        raise UserError(f"cannot download {package}: {download.stderr.strip()}")
    subprocess.run(["dpkg-deb", "-x", next(folder.glob("*.deb")), folder / "package"], check=True)
    return next((folder / "package").rglob("linux-source-*.tar.*"))


def _backports(folder: Path) -> list[str]:
    """Options for a private apt that sees only backports. It is empty if they are out of reach."""
    mirrors = _apt(folder, "apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian")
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
    _apt(folder, "apt-get", *options, "update")
    return options


def _apt(folder: Path, *command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)
