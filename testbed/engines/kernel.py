"""Build and cache the User-Mode Linux kernel of the warp engine.

A kernel that has booted appears in the cache by one rename, and builders take turns under a lock,
so a failed, interrupted or concurrent build leaves nothing broken. An interrupted one resumes. A
source that fails is thrown away for the next one on offer.
"""

import filecmp
import hashlib
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock, Timeout

from capture.errors import UserError
from capture.output import whole_file
from testbed.engines.kernel_offers import Offer, offers
from testbed.engines.kernel_source import check_tree, scratch_beside, unpack

CONFIG = Path(__file__).with_name("uml.config")
_TOOLS = ("gcc", "make", "flex", "bison", "bc", "tar", "xz", "flock", "setpriv")
_PACKAGES = "gcc libc6-dev make flex bison bc xz-utils libelf-dev util-linux"
_NAME = f"linux-{hashlib.sha256(CONFIG.read_bytes()).hexdigest()[:12]}"
_PREFIX = Path(sys.prefix)
# Kconfig silently drops an option that a release has renamed or that it does not have yet.
_ESSENTIAL = (
    "UML_TIME_TRAVEL_SUPPORT", "SYSCTL", "MAC80211_HWSIM", "MAC80211_MESH", "NET_SCH_NETEM",
    "NFT_CT",
)  # fmt: skip
_USUAL_OBJECTS = 720

Progress = Callable[[str, float | None], None]
"""Told what is being done and, where it is known, the share that is finished."""
BootTest = Callable[[Path], str | None]
"""Says why a kernel does not boot, if it does not."""


def cache_folder() -> Path:
    """Where this user's kernel is kept."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "gridrange").absolute()


def cached_kernel() -> Path | None:
    """This user's kernel, or else the one installed beside the package."""
    kernels = (cache_folder() / _NAME, _shared())
    return next((kernel for kernel in kernels if os.access(kernel, os.R_OK)), None)


def series_of(kernel: Path) -> tuple[int, int] | None:
    """The first two numbers of a kernel's version."""
    found = re.search(rb"Linux version (\d+)\.(\d+)", kernel.read_bytes())
    return (int(found[1]), int(found[2])) if found else None


def share(kernel: Path) -> None:
    """Copy the kernel beside the package, if allowed, so that `sudo` and other users find it."""
    if os.access(_PREFIX, os.W_OK) and not (_shared().exists() and filecmp.cmp(kernel, _shared())):
        _publish(kernel, _shared())


def build_kernel(
    source: Path | None,
    boot_test: BootTest,
    progress: Progress,
    on_remark: Callable[[str], None],
    *,
    rebuild: bool = False,
) -> Path:
    """Return the cached kernel, building it if there is none or it came from another `source`."""
    cache, origin = cache_folder(), _origin(source)
    record = cache / f"{_NAME}.origin"

    def finished() -> Path | None:
        same = source is None or (record.exists() and record.read_text() == origin)
        return cached_kernel() if same and not rebuild else None

    if kernel := finished():
        return kernel
    _check_machine(cache)
    with _turn(cache, progress):
        if kernel := finished():
            return kernel
        if source is None:
            built = _first_that_works(cache, boot_test, progress, on_remark)
        else:
            work = _work_folder(cache, origin)
            built = _build(_tree(source, work, progress), work, boot_test, progress)
        record.unlink(missing_ok=True)
        _publish(built, cache / _NAME)
        record.write_text(origin)
        _clear_work(cache)
        for leftover in cache.glob(f".{_NAME}.*"):
            leftover.unlink()
        return cache / _NAME


def _shared() -> Path:
    return _PREFIX / "share" / "gridrange" / _NAME


def _origin(source: Path | None) -> str:
    """A name for this source, which changes if another is put in its place."""
    facts: list[object] = [_NAME]
    if source is not None:
        if not source.exists():
            raise UserError(f"{source} does not exist; name a Linux source tree or tarball")
        status = (check_tree(source) / "Makefile" if source.is_dir() else source).stat()
        facts += [source.resolve(), status.st_size, status.st_mtime_ns]
    return _digest(facts)


def _digest(facts: list[object]) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:12]


def _check_machine(cache: Path) -> None:
    if missing := [tool for tool in _TOOLS if not shutil.which(tool)]:
        raise UserError(
            f"building the warp kernel needs {', '.join(missing)}; "
            f"run `sudo apt-get install {_PACKAGES}`, or this system's equivalent"
        )
    cache.mkdir(parents=True, exist_ok=True)
    fix = "point XDG_CACHE_HOME at another folder"
    if os.statvfs(cache).f_flag & os.ST_NOEXEC:
        raise UserError(f"the kernel cannot be built in {cache}, which is mounted noexec; {fix}")
    _check_name(cache.resolve(), fix)


def _check_name(folder: Path, fix: str) -> None:
    if re.search(r"[\s:]", str(folder)):
        raise UserError(
            f"Linux's makefiles allow no space or colon in a path, as in {folder}; {fix}"
        )


def _turn(cache: Path, progress: Progress) -> FileLock:
    lock = FileLock(cache / "build.lock")
    try:
        lock.acquire(blocking=False)
        lock.release()
    except Timeout:
        progress("Waiting for another `gridrange setup`", None)
    return lock


def _work_folder(cache: Path, origin: str) -> Path:
    work = cache / f"build-{origin}"
    work.mkdir(exist_ok=True)
    return work


def _clear_work(cache: Path) -> None:
    for leftover in cache.glob("build-*"):
        shutil.rmtree(leftover, ignore_errors=True)


def _first_that_works(
    cache: Path, boot_test: BootTest, progress: Progress, on_remark: Callable[[str], None]
) -> Path:
    progress("Looking for the kernel source", None)
    with scratch_beside(cache / _NAME) as folder:
        for offer in offers(folder, on_remark):
            work = _work_folder(cache, _digest([_NAME, offer.name]))
            try:
                built = _build_offer(offer, work, boot_test, progress)
            except UserError as error:
                on_remark(f"Passing over {offer.name}: {error}")
            else:
                on_remark(f"Built the warp kernel from {offer.name}")
                return built
    _clear_work(cache)  # the cause may be the machine's, so the next setup tries each again
    raise UserError(
        "no kernel source could be had that builds and boots; put right the causes above and run "
        "`gridrange setup` again, or give it Linux 6.12 or newer with --source TARBALL"
    )


def _build_offer(offer: Offer, work: Path, boot_test: BootTest, progress: Progress) -> Path:
    verdict, tarball = work / "failed", work / "source.tar"
    if verdict.exists():  # so an interrupted setup resumes with the source that it had got to
        raise UserError(verdict.read_text())
    if not tarball.exists():
        step = f"Downloading {offer.name}"
        progress(step, None)
        offer.download(tarball, lambda share: progress(step, share))
    try:
        return _build(_tree(tarball, work, progress), work, boot_test, progress)
    except UserError as error:
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir(exist_ok=True)
        verdict.write_text(str(error))
        raise


def _tree(source: Path, work: Path, progress: Progress) -> Path:
    if source.is_dir():
        _check_name(source.resolve(), "move the source")
        return source.resolve()
    tree = work / "source"
    if not tree.exists():
        progress("Unpacking the kernel source", None)
        unpack(source, tree)
    return tree


def _build(tree: Path, work: Path, boot_test: BootTest, progress: Progress) -> Path:
    kernel = _compile(tree, work, progress)
    progress("Booting the warp kernel", None)
    if fault := boot_test(kernel):
        shutil.rmtree(kernel.parent)
        raise UserError(f"the kernel was built, but does not boot ({fault})")
    return kernel


def _compile(tree: Path, work: Path, progress: Progress) -> Path:
    objects, log = work / "objects", work / "build.log"
    objects.mkdir(exist_ok=True)
    done = sum(1 for _ in objects.rglob("*.o"))
    # make ends with this process. Its compilers may linger, and the next make waits for their lock.
    make = ["setpriv", "--pdeathsig", "TERM", "flock", "--no-fork", str(work / "make.lock"), "make"]
    make += ["-C", str(tree), f"O={objects}", "ARCH=um", "SUBARCH=x86_64"]
    make += [f"-j{len(os.sched_getaffinity(0))}"]
    shutil.copy(CONFIG, objects / "allno.config")
    for target in (["KCONFIG_ALLCONFIG=allno.config", "allnoconfig"], ["linux"]):
        with (
            log.open("w") as errors,
            subprocess.Popen(make + target, stdout=subprocess.PIPE, stderr=errors) as process,
        ):
            assert process.stdout
            try:
                for line in process.stdout:
                    done += bool(re.match(rb" +CC ", line))
                    progress("Compiling the warp kernel", min(done / _USUAL_OBJECTS, 0.99))
            except BaseException:
                process.terminate()
                raise
        if process.returncode:
            shutil.rmtree(objects)  # in case a file left by a crash is the cause
            cause = "\n".join(log.read_text(errors="replace").splitlines()[-8:])
            kept = log.replace(work.with_name(f"failed-{work.name}.log"))
            raise UserError(f"the kernel did not build; {kept} ends:\n{cause}")
        enabled = (objects / ".config").read_text().splitlines()
        if lacking := [name for name in _ESSENTIAL if f"CONFIG_{name}=y" not in enabled]:
            raise UserError(f"this kernel source cannot be built with {', '.join(lacking)}")
    return objects / "linux"


def _publish(kernel: Path, target: Path) -> None:
    with whole_file(target, overwrite=True) as scratch:
        shutil.copy(kernel, scratch)
        with scratch.open("rb") as file:
            os.fsync(file.fileno())
