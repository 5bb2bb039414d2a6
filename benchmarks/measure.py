"""Time a `gridrange` command, and watch the memory of everything that it starts."""

import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

_EVERY_S = 0.5


@dataclass
class Usage:
    """What a command took."""

    wall_s: float
    memory_mb: list[float]
    """Of the whole process tree, twice a second."""

    @property
    def peak_mb(self) -> float:
        """The most memory at any one time."""
        return max(self.memory_mb)


def _memory_mb(root: psutil.Process) -> float:
    """A warp guest's memory is one file on a private tmpfs, which its many processes only map."""
    total = 0
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.Error, OSError):
            if process.name() == "linux":
                disk = psutil.disk_usage(f"/proc/{process.pid}/root/run")
                total += disk.used if process.parent().name() != "linux" else 0
            elif process.name() != "uml-userspace":
                total += process.memory_info().rss
    return total / 2**20


def measure(*arguments: str | Path, look: Callable[[float], None] = lambda _s: None) -> Usage:
    """Run the command to its end. `look` is called with the time so far."""
    began, memory_mb = time.monotonic(), []
    command = [sys.executable, "-m", "gridrange", *map(str, arguments)]
    with subprocess.Popen(command, stdout=sys.stderr) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                memory_mb.append(_memory_mb(psutil.Process(process.pid)))
            look(time.monotonic() - began)
            with suppress(subprocess.TimeoutExpired):
                process.wait(_EVERY_S)
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed")
    return Usage(time.monotonic() - began, memory_mb)
