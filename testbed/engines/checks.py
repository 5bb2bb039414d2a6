"""Try out what a run needs of this machine. Each check returns its obstacle, or None."""

import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from capture.errors import UserError
from testbed.engines.kernel import cached_kernel, series_of
from testbed.engines.launch import EngineName, in_fresh_namespaces, launch, tool_path
from testbed.world import spool
from testbed.world.networks.upstream import TESTED_VERSION, find_mininet_wifi, version_of

_BOOT_S = 120
_FIRST_WITH_SECCOMP = (6, 16)
_PTRACE_REFUSED = re.compile(r"ptrace.*(: |failed)", re.IGNORECASE)
# Settings that forbid user namespaces, with the value that does and the one that lifts it.
_RESTRICTIONS = {
    "kernel.apparmor_restrict_unprivileged_userns": ("1", "0"),
    "kernel.unprivileged_userns_clone": ("0", "1"),
    "user.max_user_namespaces": ("0", "10000"),
}
_UBUNTU_FLAVOURS = ("generic", "lowlatency", "aws", "azure", "gcp", "oracle", "raspi")
_ROOT = Path("/")
_BROKER_SETTINGS = "/run/mosquitto.conf"


@dataclass(frozen=True)
class Obstacle:
    """Why something does not work, and what puts it right."""

    cause: str
    fix: str

    def __str__(self) -> str:
        return f"{self.cause}. Fix: {self.fix}"


def missing_programs(programs: dict[str, str]) -> Obstacle | None:
    """Look for programs, each given with the Debian package that holds it."""
    absent = [name for name in programs if not shutil.which(name, path=tool_path())]
    if not absent:
        return None
    packages = " ".join(sorted({programs[name] for name in absent}))
    fix = f"sudo apt-get install {packages}"
    if not shutil.which("apt-get"):
        fix = f"install this system's equivalents of Debian's {packages}"
    return Obstacle(f"cannot find {', '.join(absent)}", fix)


def not_linux() -> Obstacle | None:
    """Both engines start from Linux's namespaces."""
    if platform.system() == "Linux":
        return None
    cause = f"the emulation needs Linux, and this is {platform.system()}"
    return Obstacle(cause, "use the VM: cd vagrant && vagrant up")


def no_namespaces() -> Obstacle | None:
    """Start an empty world on the host engine."""
    environment = _hidden("the Python environment", Path(sys.prefix))
    if obstacle := environment or _hidden("gridrange", Path(__file__).parents[2]):
        return obstacle
    if (said := _boot("host")) is None:
        return None
    for setting, (forbidding, allowing) in _RESTRICTIONS.items():
        if os.geteuid() and _sysctl(setting) == forbidding:
            cause = f"user namespaces are restricted ({setting} is {forbidding})"
            return Obstacle(cause, f"sudo sysctl {setting}={allowing}, or run with sudo")
    if _sysctl("kernel.osrelease").endswith("-Microsoft"):
        return Obstacle("WSL 1 has no network namespaces", "wsl --set-version DISTRIBUTION 2")
    return Obstacle(
        f"namespaces are not allowed, as is usual in a container ({_last_words(said)})",
        "start the container with --privileged",
    )


def unsuitable_for_warp() -> Obstacle | None:
    """Whether the processor rules the warp engine out."""
    if platform.machine() == "x86_64":
        return None
    cause = f"User-Mode Linux needs an x86-64 processor, and this is {platform.machine()}"
    return Obstacle(cause, "use --engine host, which runs in real time")


def no_guest() -> Obstacle | None:
    """Boot an empty world on the warp engine."""
    if not (kernel := cached_kernel()):
        return Obstacle("the warp kernel is not built yet", "gridrange setup")
    if obstacle := _hidden("the warp kernel", kernel, "point XDG_CACHE_HOME elsewhere"):
        return obstacle
    if (said := _boot("warp")) is None:
        return None
    if not _PTRACE_REFUSED.search(said):
        cause = f"the warp kernel does not boot ({_last_words(said)})"
        return Obstacle(cause, "gridrange setup --rebuild")
    cause = "the warp kernel can use neither seccomp nor ptrace"
    if _sysctl("kernel.yama.ptrace_scope") in ("2", "3"):
        return Obstacle(cause, "set kernel.yama.ptrace_scope=1 in /etc/sysctl.d, and reboot")
    return Obstacle(
        f"{cause}, as is usual in a container",
        "start the container with --cap-add SYS_PTRACE --security-opt seccomp=unconfined",
    )


def boot_fault(kernel: Path) -> str | None:
    """Why a new warp kernel does not boot. It is not blamed on a machine that would boot none."""
    if _hidden("the warp kernel", kernel) or (said := _boot("warp", kernel)) is None:
        return None
    return None if _PTRACE_REFUSED.search(said) or no_namespaces() else _last_words(said)


def slow_guest() -> Obstacle | None:
    """Whether the warp kernel is too old to trap system calls with seccomp."""
    series = (kernel := cached_kernel()) and series_of(kernel)
    if not series or series >= _FIRST_WITH_SECCOMP:
        return None
    return Obstacle(
        "the warp kernel is Linux {}.{}, which is slower than {}.{} and later".format(
            *series, *_FIRST_WITH_SECCOMP
        ),
        "gridrange setup --rebuild, once a newer source can be had",
    )


def no_links() -> Obstacle | None:
    """Make each kind of link that the host engine needs of this machine's kernel."""
    for kind in ("veth", "bridge"):
        if _attempt("ip", "link", "add", "type", kind).returncode:
            return Obstacle(
                f"this kernel cannot make a {kind} link",
                f"sudo modprobe {kind}; if the kernel has just been upgraded, reboot",
            )
    return None


def has_netem() -> bool:
    """Whether this machine's kernel can delay and lose packets."""
    return not _attempt("tc", "qdisc", "add", "dev", "lo", "root", "netem").returncode


def confined_broker() -> Obstacle | None:
    """Show mosquitto a bad setting. If it cannot even open the file, a profile confines it."""
    script = 'mount -t tmpfs none /run && echo no_such_setting >"$0" && exec mosquitto -c "$0"'
    if "Unable to open config file" not in _attempt("bash", "-c", script, _BROKER_SETTINGS).stdout:
        return None
    return Obstacle(
        f"mosquitto may not read {_BROKER_SETTINGS}, as happens under an AppArmor profile",
        f"echo '{_BROKER_SETTINGS} r,' | sudo tee -a /etc/apparmor.d/local/mosquitto "
        "&& sudo systemctl reload apparmor",
    )


def no_radios(root: Path = _ROOT) -> Obstacle | None:
    """Whether the kernel of the system under `root` has virtual radios."""
    if (root / "sys/module/mac80211_hwsim").exists():
        return None
    release, load = _sysctl("kernel.osrelease", root), "sudo modprobe mac80211_hwsim radios=0"
    flavour, cause = release.rpartition("-")[2], f"kernel {release} has no mac80211_hwsim"
    unloaded = "the virtual radio module, mac80211_hwsim, is not loaded"
    if any((root / "lib/modules" / release).rglob("mac80211_hwsim.ko*")):
        return Obstacle(unloaded, load)
    if "microsoft" in release.lower():
        return Obstacle(f"WSL2's {cause}", "use --engine warp, which has radios of its own")
    in_container = (root / ".dockerenv").exists() or (root / "run/.containerenv").exists()
    if in_container and (root / "proc/modules").exists():
        return Obstacle(f"{unloaded}, and a container cannot load it", f"on its host, {load}")
    if "-cloud-" in release:
        return Obstacle(
            f"the cloud {cause}",
            f"sudo apt-get install linux-image-{flavour} linux-image-{release}- && sudo reboot, "
            f"then {load}",
        )
    if flavour in _UBUNTU_FLAVOURS:
        return Obstacle(cause, f"sudo apt-get install linux-modules-extra-{release} && {load}")
    return Obstacle(cause, "use --engine warp, or boot a kernel with CONFIG_MAC80211_HWSIM")


def no_mininet_wifi() -> Obstacle | None:
    """Look for the user's Mininet-WiFi."""
    try:
        return _hidden("Mininet-WiFi", find_mininet_wifi())
    except UserError as error:
        return Obstacle(str(error), "export MININET_WIFI=/path/to/its/checkout")


def untested_mininet_wifi() -> Obstacle | None:
    """Whether the Mininet-WiFi that would be used is another version than the tested one."""
    folder = find_mininet_wifi()
    if (version := version_of(folder)) == TESTED_VERSION:
        return None
    return Obstacle(
        f"Mininet-WiFi {version} in {folder} is untested, so only --network mininet-wifi uses it",
        f"point MININET_WIFI at a checkout of {TESTED_VERSION}",
    )


def _hidden(what: str, path: Path, fix: str = "move it out of /run") -> Obstacle | None:
    if not any(one.is_relative_to("/run") for one in (path, path.resolve())):
        return None
    return Obstacle(f"{what} is in {path}, and a run has an empty /run of its own", fix)


def _sysctl(name: str, root: Path = _ROOT) -> str:
    with suppress(OSError):
        return root.joinpath("proc/sys", *name.split(".")).read_text().strip()
    return ""


def _attempt(*command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        in_fresh_namespaces(*command),
        env={"PATH": tool_path()},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def _boot(engine: EngineName, kernel: Path | None = None) -> str | None:
    """What an empty world said if it failed to start."""
    from testbed.engines.boot import READY  # importable only on Linux

    with tempfile.TemporaryDirectory() as folder:
        starting = launch(engine, "none", Path(folder), 0, kernel=kernel)
        with starting as world, suppress(subprocess.TimeoutExpired):
            world.wait(_BOOT_S)
        said = Path(folder, spool.LOG).read_text(errors="replace")
    return None if READY in said else said


def _last_words(said: str) -> str:
    """The last line of a log, preferring a program's to the guest kernel's timestamped ones."""
    lines = [line for line in map(str.strip, said.splitlines()) if line] or ["it said nothing"]
    return ([line for line in lines if not line.startswith("[")] or lines)[-1]
