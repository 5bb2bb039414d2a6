"""Where Linux's source can be had, best first: the machine's apt mirror, then kernel.org.

apt checks what it downloads against the archive's signature, and its own set-up is left alone.
kernel.org's releases are checked against the checksums below, so any mirror of it will do.
"""

import os
import re
import shutil
import urllib.request
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from http.client import HTTPException
from pathlib import Path

from capture.errors import UserError
from capture.stored import sha256
from testbed.engines.kernel_source import run_tool, scratch_beside

_OLDEST = (6, 12)
_BACKPORTS = "trixie-backports"
_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
_KERNEL_ORG = "https://cdn.kernel.org/pub/linux/kernel"
# Long-term releases, with the SHA-256 that sha256sums.asc in their folder gives.
_RELEASES = {
    "6.18.56": "4633bbda2ab95eaf2a7af4041236451d6759c72e6946265531af4b3aacefbf89",
    "6.12.104": "949d166a1263bd0cf0c5aab44eeb57869615099e7c48bf88d0e4adb77379b999",
}
_PATIENCE_S = 60


@dataclass(frozen=True)
class Offer:
    """One release of the source."""

    name: str
    download: Callable[[Path, Callable[[float], None]], None]
    """Saves the tarball at a path, and tells the share that has come, if it knows."""


def offers(folder: Path, on_remark: Callable[[str], None]) -> Iterator[Offer]:
    """Every source to try, in turn. The offers need `folder` for as long as they are used."""
    if shutil.which("apt-get"):
        # The lists of backports are fresher than the system's, which may offer the same.
        found = [*_packages(folder, _backports(folder, on_remark)), *_packages(folder, [])]
        seen = set()
        for _, offer in sorted(found, key=lambda pair: pair[0], reverse=True):
            if offer.name not in seen:
                seen.add(offer.name)
                yield offer
    mirror = os.environ.get("GRIDRANGE_KERNEL_MIRROR", _KERNEL_ORG).rstrip("/")
    if not mirror:
        return
    for release, checksum in _RELEASES.items():
        url = f"{mirror}/v{release.partition('.')[0]}.x/linux-{release}.tar.xz"
        yield Offer(f"kernel.org's Linux {release}", partial(_from_site, url, checksum))


def _packages(folder: Path, options: list[str]) -> Iterator[tuple[tuple[int, int], Offer]]:
    names = run_tool(folder, "apt-cache", *options, "pkgnames", "linux-source-").stdout
    for found in re.finditer(r"linux-source-(\d+)\.(\d+)\S*", names):
        package, series = found[0], (int(found[1]), int(found[2]))
        facts = run_tool(folder, "apt-cache", *options, "show", "--no-all-versions", package).stdout
        if series >= _OLDEST and (version := re.search(r"^Version: (.+)", facts, re.MULTILINE)):
            yield series, Offer(f"{package} {version[1]}", partial(_from_apt, package, options))


def _backports(folder: Path, on_remark: Callable[[str], None]) -> list[str]:
    """Options for a private apt that sees only Debian's backports, or nothing on another system."""
    asked = run_tool(folder, "apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian")
    mirrors = asked.stdout.split()[:1]
    sources = folder / "backports.list"
    sources.write_text(
        "".join(f"deb [signed-by={_KEYRING}] {mirror} {_BACKPORTS} main\n" for mirror in mirrors)
    )
    (folder / "lists" / "partial").mkdir(parents=True)
    options = [
        f"-oDir::Etc::SourceList={sources}",
        "-oDir::Etc::SourceParts=/dev/null",
        f"-oDir::State::Lists={folder / 'lists'}",
        f"-oDir::Cache={folder}",
    ]
    update = run_tool(folder, "apt-get", *options, "update", "--error-on=any")
    if mirrors and not any((folder / "lists").glob("*_Packages*")):
        cause = _apt_error(update.stderr)
        on_remark(f"Cannot reach {_BACKPORTS}, which has the newest kernel source: {cause}")
    return options


def _from_apt(package: str, options: list[str], tarball: Path, _: Callable[[float], None]) -> None:
    with scratch_beside(tarball) as folder:
        done = run_tool(folder, "apt-get", *options, "download", package)
        if not done.returncode:
            done = run_tool(folder, "dpkg-deb", "-x", str(*folder.glob(f"{package}_*.deb")), ".")
        if done.returncode:
            raise UserError(
                f"cannot download it ({_apt_error(done.stderr)}); try `sudo apt-get update`"
            )
        found = next(folder.glob("usr/src/**/linux-source-*.tar.*"), None)
        if found is None:
            raise UserError("its package holds no tarball")
        found.resolve().rename(tarball)


def _apt_error(said: str) -> str:
    return str(next(iter(re.findall(r"^E: (.+)", said, re.MULTILINE)), said.strip()))


def _from_site(url: str, checksum: str, tarball: Path, on_share: Callable[[float], None]) -> None:
    with scratch_beside(tarball) as folder:
        copy = folder / tarball.name
        try:
            with urllib.request.urlopen(url, timeout=_PATIENCE_S) as reply, copy.open("wb") as file:
                size = int(reply.headers.get("Content-Length", 0))
                while file.write(reply.read(2**20)):
                    on_share(file.tell() / size if size else 0)
        except (OSError, HTTPException, ValueError) as error:
            raise UserError(f"cannot download {url}: {error}") from None
        if (came := copy.stat().st_size) < size:
            raise UserError(f"the download of {url} was cut after {came} of {size} bytes")
        if sha256(copy) != checksum:
            raise UserError(f"{url} does not match the release's checksum")
        copy.rename(tarball)
