"""Which engines and networks work on this machine, and for those that do not, why."""

import os
import platform
import shutil
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import get_args

from capture.errors import UserError
from testbed import spool
from testbed.engines import boot
from testbed.engines.kernel import cached_kernel
from testbed.engines.world import EngineName, in_fresh_namespaces, launch, tool_path
from testbed.names import suggest
from testbed.networks import NetworkName
from testbed.networks.upstream import TESTED_VERSION, find_mininet_wifi, version_of

ENGINES: tuple[EngineName, ...] = get_args(EngineName)
NETWORKS: tuple[NetworkName, ...] = get_args(NetworkName)
_PROBE_S = 60

# Programs, and the Debian packages that hold them.
_ANY_NETWORK = {
    "unshare": "util-linux", "nsenter": "util-linux", "setpriv": "util-linux",
    "taskset": "util-linux", "bash": "bash", "ip": "iproute2", "tc": "iproute2",
    "mosquitto": "mosquitto", "dnsmasq": "dnsmasq-base",
}  # fmt: skip
_RADIOS = {"iw": "iw", "hostapd": "hostapd", "wpa_supplicant": "wpasupplicant"}
_PROGRAMS = {"wired": {}, "hwsim": _RADIOS, "mininet-wifi": _RADIOS | {"pgrep": "procps"}}
# Settings that forbid user namespaces, with the value that does and the one that lifts it.
_RESTRICTIONS = {
    "kernel.apparmor_restrict_unprivileged_userns": ("1", "0"),
    "kernel.unprivileged_userns_clone": ("0", "1"),
    "user.max_user_namespaces": ("0", "10000"),
}


@dataclass(frozen=True)
class Obstacle:
    """Why something does not work, and what puts it right."""

    cause: str
    fix: str

    def __str__(self) -> str:
        return f"{self.cause}. Fix: {self.fix}"


@dataclass(frozen=True)
class Choice:
    """The engine and network of a run, with the reason for passing over each better one."""

    engine: EngineName
    network: NetworkName
    remarks: tuple[str, ...] = ()


def _sysctl(name: str) -> str:
    path = Path("/proc/sys", *name.split("."))
    return path.read_text().strip() if path.exists() else ""


def _missing(programs: dict[str, str]) -> Obstacle | None:
    absent = [name for name in programs if not shutil.which(name, path=tool_path())]
    if not absent:
        return None
    packages = " ".join(sorted({programs[name] for name in absent}))
    return Obstacle(f"cannot find {', '.join(absent)}", f"sudo apt-get install {packages}")


class Readiness:
    """Tries each thing for real, once."""

    def obstacle(self, engine: EngineName, network: NetworkName) -> Obstacle | None:
        """What stops this engine from running this network, if anything."""
        return self.engine_obstacle(engine) or self.network_obstacle(engine, network)

    def engine_obstacle(self, engine: EngineName) -> Obstacle | None:
        """What stops an engine altogether."""
        return self._namespaces or (self._warp if engine == "warp" else None)

    def network_obstacle(self, engine: EngineName, network: NetworkName) -> Obstacle | None:
        """What stops a network on an engine that works."""
        if network == "mininet-wifi":
            try:
                find_mininet_wifi()
            except UserError as error:
                return Obstacle(str(error), "export MININET_WIFI=/path/to/its/checkout")
        radios = self._radios if engine == "host" and network != "wired" else None
        return radios or _missing(_PROGRAMS[network])

    def choose(self, engine: str, network: str, *, needs_radio: bool = False) -> Choice:
        """Resolve `auto` to the first that works. An explicit choice must work as it is."""
        for name, value, known in (("engine", engine, ENGINES), ("network", network, NETWORKS)):
            if value not in ("auto", *known):
                raise UserError(f"no {name} is named {value!r}; {suggest(value, ('auto', *known))}")
        if needs_radio and network == "wired":
            raise UserError("this scenario attacks the radio link, which `wired` does not have")
        passed_over: dict[str, Obstacle] = {}
        for one_engine in (e for e in ENGINES if engine in ("auto", e)):
            if obstacle := self.engine_obstacle(one_engine):
                passed_over[f"the {one_engine} engine"] = obstacle
                continue
            for one in (n for n in NETWORKS if network in ("auto", n)):
                obstacle = self.network_obstacle(one_engine, one)
                untested = None if obstacle or one != "mininet-wifi" else untested_mininet_wifi()
                if obstacle := obstacle or (untested if network == "auto" else None):
                    passed_over[f"{one} on the {one_engine} engine"] = obstacle
                elif not (needs_radio and one == "wired"):
                    remarks = [f"Not using {what}: {why}" for what, why in passed_over.items()]
                    return Choice(
                        one_engine, one, (*remarks, *([str(untested)] if untested else []))
                    )
        reasons = {obstacle: what for what, obstacle in passed_over.items()}
        raise UserError("\n".join(f"cannot use {what}: {why}" for why, what in reasons.items()))

    @cached_property
    def _namespaces(self) -> Obstacle | None:
        if platform.system() != "Linux":
            return Obstacle("the emulation needs Linux", "cd vagrant && vagrant up")
        if obstacle := _missing(_ANY_NETWORK):
            return obstacle
        attempt = subprocess.run(
            in_fresh_namespaces("true"), env={"PATH": tool_path()}, capture_output=True, text=True
        )
        if not attempt.returncode:
            return None
        for setting, (forbidding, allowing) in _RESTRICTIONS.items():
            if os.geteuid() and _sysctl(setting) == forbidding:
                cause = f"user namespaces are restricted ({setting} is {forbidding})"
                return Obstacle(cause, f"sudo sysctl {setting}={allowing}, or run with sudo")
        return Obstacle(
            f"namespaces are not allowed, as is usual in a container ({attempt.stderr.strip()})",
            "start the container with --privileged",
        )

    @cached_property
    def _warp(self) -> Obstacle | None:
        if platform.machine() != "x86_64":
            cause = f"User-Mode Linux needs an x86-64 processor, and this is {platform.machine()}"
            return Obstacle(cause, "use --engine host, which runs in real time")
        if not cached_kernel():
            return Obstacle("its kernel is not built yet", "gridrange setup")
        with tempfile.TemporaryDirectory() as folder:
            with (
                launch("warp", "none", Path(folder), 0) as world,
                suppress(subprocess.TimeoutExpired),
            ):
                world.wait(_PROBE_S)
            said = Path(folder, spool.LOG).read_text(errors="replace")
        if boot.READY in said:
            return None
        if "ptrace" in said:
            return Obstacle(
                "its kernel may use neither seccomp nor ptrace, as is usual in a container",
                "start the container with --cap-add SYS_PTRACE --security-opt seccomp=unconfined",
            )
        last_words = said.strip().rpartition("\n")[2]
        return Obstacle(
            f"its kernel does not boot ({last_words})", f"rm {cached_kernel()} && gridrange setup"
        )

    @cached_property
    def _radios(self) -> Obstacle | None:
        if Path("/sys/module/mac80211_hwsim").exists():
            return None
        release, load = _sysctl("kernel.osrelease"), "sudo modprobe mac80211_hwsim radios=0"
        if any(Path("/lib/modules", release).rglob("mac80211_hwsim.ko*")):
            return Obstacle("the virtual radio module is not loaded", load)
        cause = f"kernel {release} has no mac80211_hwsim"
        if "microsoft" in release.lower():
            return Obstacle(f"WSL2's {cause}", "gridrange setup, since the warp engine has its own")
        if "cloud" in release:
            package = f"linux-image-{release.rpartition('-')[2]}"
            return Obstacle(
                f"the cloud {cause}",
                f"sudo apt-get install {package}, remove the cloud kernel, reboot, then {load}",
            )
        if release.rpartition("-")[2] in ("generic", "aws", "azure", "gcp", "oracle"):
            return Obstacle(cause, f"sudo apt-get install linux-modules-extra-{release} && {load}")
        return Obstacle(cause, "use the warp engine, or boot a kernel with CONFIG_MAC80211_HWSIM")


def untested_mininet_wifi() -> Obstacle | None:
    """Whether the Mininet-WiFi that would be used is another version than the tested one."""
    version = version_of(find_mininet_wifi())
    if version == TESTED_VERSION:
        return None
    return Obstacle(
        f"Mininet-WiFi {version} is untested",
        f"point MININET_WIFI at a checkout of {TESTED_VERSION}, or give --network mininet-wifi",
    )
