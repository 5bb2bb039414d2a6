"""The few system calls that Python 3.11 does not wrap, and a checked way to run a tool."""

import ctypes
import os
import struct
import subprocess
import time
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from typing import BinaryIO

MS_BIND = 0x1000
_CLONE_NEWNET = 0x40000000
_POLLIN, _MOST_EVENTS = 1, 256
_PPOLL, _RECKONINGS, _SET_TIMER_SLACK = 271, 16, 29
_POWER_OFF = 0x4321FEDC
_libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int, action: str) -> None:
    if result:
        code = ctypes.get_errno()
        raise OSError(code, f"cannot {action}: {os.strerror(code)}")


def mount(source: str, target: str | Path, kind: str, flags: int = 0, options: str = "") -> None:
    """Mount without the `mount` program, whose setuid bit gets in the way in a user namespace."""
    arguments = (os.fsencode(source), os.fsencode(target), kind.encode())
    _check(_libc.mount(*arguments, ctypes.c_ulong(flags), options.encode()), f"mount {target}")


def enter_network(namespace_fd: int) -> None:
    """Move this thread to a network namespace."""
    _check(_libc.setns(namespace_fd, _CLONE_NEWNET), "enter a network namespace")


def new_network() -> None:
    """Move this thread to a fresh network namespace."""
    _check(_libc.unshare(_CLONE_NEWNET), "make a network namespace")


def power_off() -> None:
    """Stop the guest kernel."""
    _check(_libc.reboot(_POWER_OFF), "power off")


class Epoll:
    """Waits on an epoll descriptor. Python's own call would read the clock as well."""

    _EVENT = struct.Struct("=Ii4x" if os.uname().machine == "x86_64" else "=I4xi4x")

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._events = ctypes.create_string_buffer(_MOST_EVENTS * self._EVENT.size)
        self._view = memoryview(self._events).cast("B")

    def wait(self, timeout_ms: int) -> Iterator[tuple[int, int]]:
        """The flags and number of each descriptor that is ready."""
        count = _libc.epoll_wait(self._descriptor, self._events, _MOST_EVENTS, timeout_ms)
        return self._EVENT.iter_unpack(self._view[: max(count, 0) * self._EVENT.size])


class Waiter:
    """Waits for either of two descriptors, and keeps the time, in seconds from `zero_ns`.

    Where computing takes no time, the kernel's word on how long it waited saves reading the clock.
    """

    def __init__(self, first: int, second: int, zero_ns: int) -> None:
        self._polled = (ctypes.c_int32 * 4)(first, _POLLIN, second, _POLLIN)
        self._timeout = (ctypes.c_long * 2)()
        self._zero_ns, self._now_ns = zero_ns, 0
        self._is_timeless = "time-travel=inf-cpu" in Path("/proc/cmdline").read_text()
        self._unread = cycle(range(_RECKONINGS))
        _libc.prctl(_SET_TIMER_SLACK, ctypes.c_ulong(1))

    def wait(self, until_s: float) -> tuple[int, float]:
        """A bit for each that can be read, and the time."""
        polled, timeout = self._polled, self._timeout
        until_ns = max(int(until_s * 1e9) + 1, self._now_ns)
        timeout[0], timeout[1] = divmod(until_ns - self._now_ns, 10**9)
        if self._is_timeless:
            _libc.syscall(_PPOLL, polled, 2, timeout, None, 0)  # libc's own hides the time left
            self._now_ns = until_ns - timeout[0] * 10**9 - timeout[1]
        else:
            _libc.ppoll(polled, 2, timeout, None)
        if not (self._is_timeless and next(self._unread)):
            self._now_ns = time.time_ns() - self._zero_ns
        return (polled[1] > _POLLIN) | (polled[3] > _POLLIN) << 1, self._now_ns / 1e9


def write_through(file: BinaryIO) -> None:
    """Flush, and keep no copy: a guest's cache of what it has written would fill its memory."""
    file.flush()
    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def run_tool(*command: str, script: str | None = None) -> str:
    """Run a program and return its output. A failure's message says what it printed."""
    done = subprocess.run(command, input=script, capture_output=True, text=True)
    if done.returncode:
        raise OSError(f"`{' '.join(command)}` failed: {(done.stderr or done.stdout).strip()}")
    return done.stdout
