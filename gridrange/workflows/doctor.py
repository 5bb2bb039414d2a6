"""What works on this machine, what does not, and the fix."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from capture.errors import UserError
from capture.extras import LIBRARIES, has_extra, install_line
from testbed.engines import checks
from testbed.engines.readiness import ENGINES, NETWORKS, Readiness


@dataclass(frozen=True)
class Finding:
    """Whether one engine can run one network. If not, `cause` and `fix` say what to do."""

    engine: str
    network: str
    works: bool
    cause: str | None = None
    fix: str | None = None


@dataclass(frozen=True)
class Diagnosis:
    """Everything that `doctor` found."""

    findings: list[Finding]
    default: dict[str, str] | None
    """The `engine` and `network` that a run would choose, if any work."""
    notes: list[str]
    """Conditions that stop nothing, though people may expect them to."""
    missing_extras: dict[str, str]
    """The command that installs each."""


def doctor() -> Diagnosis:
    """Try every engine and network, in the way that `run` does."""
    readiness = Readiness()
    findings = [
        Finding(engine, network, False, obstacle.cause, obstacle.fix)
        if (obstacle := readiness.obstacle(engine, network))
        else Finding(engine, network, True)
        for engine in ENGINES
        for network in NETWORKS
    ]
    default: dict[str, str] | None = None
    notes = []
    with suppress(UserError):
        choice = readiness.choose("auto", "auto")
        default = {"engine": choice.engine, "network": choice.network}
        notes = [*_notes(readiness)]
    extras = {str(extra): install_line(extra) for extra in LIBRARIES if not has_extra(extra)}
    return Diagnosis(findings, default, notes, extras)


def _notes(readiness: Readiness) -> Iterator[str]:
    if not checks.no_mininet_wifi() and (doubt := checks.untested_mininet_wifi()):
        yield str(doubt)
    if not readiness.engine_obstacle("warp") and (slow := checks.slow_guest()):
        yield str(slow)
    if not readiness.engine_obstacle("host") and not checks.has_netem():
        yield (
            "this kernel has no netem, so links on the host engine have no delay or loss. "
            "Fix: sudo modprobe sch_netem, or use --engine warp"
        )
    if os.statvfs(folder := tempfile.gettempdir()).f_flag & os.ST_NOEXEC:
        yield f"{folder} is mounted noexec, which is harmless: a run executes from its own tmpfs"
    if not os.path.ismount("/sys/kernel/debug"):
        yield "debugfs is not mounted, which is harmless: Mininet-WiFi's radios are found in sysfs"
    if "NetworkManager" in _running_programs():
        yield (
            "NetworkManager is running, which is harmless: a run makes its radios in a network "
            "namespace that NetworkManager cannot see"
        )


def _running_programs() -> Iterator[str]:
    for name in Path("/proc").glob("[0-9]*/comm"):
        with suppress(OSError):
            yield name.read_text(errors="replace").strip()
