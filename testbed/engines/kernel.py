"""Build and cache the User-Mode Linux kernel of the warp engine.

The finished kernel appears in the cache by one rename, and builders take turns under a lock, so
an interrupted or concurrent build leaves nothing broken. An interrupted one resumes.
"""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from capture.errors import UserError
from capture.output import whole_file
from testbed.engines.kernel_source import download_source

CONFIG = Path(__file__).with_name("uml.config")
BUILD_TOOLS = ("gcc", "make", "flex", "bison", "bc", "xz")
_NAME = f"linux-{hashlib.sha256(CONFIG.read_bytes()).hexdigest()[:12]}"
_SHARED = Path(sys.prefix, "share", "gridrange")
# Kconfig silently drops an option that a release has renamed or that it does not have yet.
_ESSENTIAL = ("UML_TIME_TRAVEL_SUPPORT", "SYSCTL", "MAC80211_HWSIM", "NET_SCH_NETEM", "NET_CLS_U32")
_USUAL_OBJECTS = 720

Progress = Callable[[str, float | None], None]
"""Told what is being done and, where it is known, the share that is finished."""


def cache_folder() -> Path:
    """Where this user's kernel is kept."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "gridrange").absolute()


def cached_kernel() -> Path | None:
    """This user's kernel, or else the one installed beside the package."""
    kernels = (folder / _NAME for folder in (cache_folder(), _SHARED))
    return next((kernel for kernel in kernels if os.access(kernel, os.R_OK)), None)


def share(kernel: Path) -> None:
    """Copy the kernel beside the package, if allowed, so that `sudo` and other users find it."""
    if os.access(sys.prefix, os.W_OK) and kernel.parent != _SHARED:
        with whole_file(_SHARED / _NAME, overwrite=True) as scratch:
            shutil.copy(kernel, scratch)


def build_kernel(source: Path | None, progress: Progress) -> Path:
    """Return the cached kernel, building it if there is none or if `source` is given."""
    if source is not None and not source.exists():
        raise UserError(f"{source} does not exist; name a Linux source tree or tarball")
    cache = cache_folder()
    cache.mkdir(parents=True, exist_ok=True)
    progress("Looking in the cache", None)
    with FileLock(cache / "build.lock"):
        if source is None and (kernel := cached_kernel()):
            return kernel
        if missing := [tool for tool in BUILD_TOOLS if not shutil.which(tool)]:
            raise UserError(
                f"building the warp kernel needs {', '.join(missing)}; "
                "run: sudo apt-get install gcc libc6-dev make flex bison bc xz-utils libelf-dev"
            )
        origin = hashlib.sha256(f"{_NAME} {source and source.resolve()}".encode()).hexdigest()
        work = cache / f"build-{origin[:12]}"
        work.mkdir(exist_ok=True)
        tree = source if source and source.is_dir() else _unpack(source, work, progress)
        built = _compile(tree.resolve(), work / "objects", progress)
        with whole_file(cache / _NAME, overwrite=True) as scratch:
            shutil.copy(built, scratch)
        for finished in cache.glob("build-*"):
            shutil.rmtree(finished)
        return cache / _NAME


def _unpack(tarball: Path | None, work: Path, progress: Progress) -> Path:
    tree, partial = work / "source", work / "unpacking"
    if not tree.exists():
        shutil.rmtree(partial, ignore_errors=True)
        (partial / "tree").mkdir(parents=True)
        if tarball is None:
            progress("Downloading the kernel source", None)
            tarball = download_source(partial)
        progress("Unpacking the kernel source", None)
        command = ["tar", "-xf", str(tarball.absolute()), "--strip-components=1", "--no-same-owner"]
        tar = subprocess.run(command, cwd=partial / "tree", capture_output=True, text=True)
        if tar.returncode:
            raise UserError(f"cannot unpack {tarball}: {tar.stderr.splitlines()[0]}")
        _check_tree(partial / "tree", shown_as=tarball)
        (partial / "tree").rename(tree)
        shutil.rmtree(partial)
    return tree


def _check_tree(tree: Path, shown_as: Path) -> None:
    if not (tree / "arch" / "um" / "Kconfig").is_file():
        raise UserError(f"{shown_as} is not a Linux source tree: it has no arch/um")


def _compile(tree: Path, objects: Path, progress: Progress) -> Path:
    _check_tree(tree, shown_as=tree)
    objects.mkdir(exist_ok=True)
    log = objects / "build.log"
    done = sum(1 for _ in objects.rglob("*.o"))
    # The compiler dies with this process, so it never outlives the lock.
    make = ["setpriv", "--pdeathsig", "TERM", "make", "-C", str(tree), f"O={objects}"]
    make += ["ARCH=um", "SUBARCH=x86_64", f"-j{len(os.sched_getaffinity(0))}"]
    shutil.copy(CONFIG, objects / "allno.config")
    for target in (["KCONFIG_ALLCONFIG=allno.config", "allnoconfig"], ["linux"]):
        with (
            log.open("w") as errors,
            subprocess.Popen(make + target, stdout=subprocess.PIPE, stderr=errors) as process,
        ):
            assert process.stdout
            for line in process.stdout:
                done += bool(re.match(rb" +CC ", line))
                progress("Compiling the warp kernel", min(done / _USUAL_OBJECTS, 0.99))
        if process.returncode:
            cause = "\n".join(log.read_text().splitlines()[-6:])
            raise UserError(f"the kernel did not build; {log} ends:\n{cause}")
        enabled = (objects / ".config").read_text().splitlines()
        if lacking := [name for name in _ESSENTIAL if f"CONFIG_{name}=y" not in enabled]:
            raise UserError(f"this kernel source cannot be built with {', '.join(lacking)}")
    return objects / "linux"
