"""Time a program, and watch the memory of everything that it starts."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event, Thread

import psutil

Command = Sequence[str | Path]
GRIDRANGE = (sys.executable, "-m", "gridrange")
_EVERY_S = 0.5


@dataclass
class Usage:
    """What a program took, and what it printed."""

    wall_s: float
    cpu_s: float
    peak_mb: float
    memory_mb: list[float]
    """Of the whole process tree, twice a second."""
    printed: str
    """The end of its standard error."""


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


def measure(
    command: Command, folder: Path | None = None, look: Callable[[float], None] = lambda _s: None
) -> Usage:
    """Run a program to its end, in `folder`. `look` is called with the time so far.

    Linux counts this process's own peak in its child's, so the caller must have stayed small.
    """
    memory_mb, ended = [], Event()

    def watch() -> None:
        while not ended.wait(_EVERY_S):
            with suppress(psutil.Error):
                memory_mb.append(_memory_mb(psutil.Process(process.pid)))
            look(time.monotonic() - began)

    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began = time.monotonic()
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=errors)
        Thread(target=watch, daemon=True).start()
        _, process.returncode, used = os.wait4(process.pid, 0)
        wall_s = time.monotonic() - began
        ended.set()
        errors.seek(0)
        printed = errors.read()[-2000:]
    if process.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{printed}")
    peak_mb = max([used.ru_maxrss / 1024, *memory_mb])
    return Usage(wall_s, used.ru_utime + used.ru_stime, peak_mb, memory_mb, printed)
