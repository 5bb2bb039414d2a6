"""Lend the terminal to a prompt inside a run on the host engine."""

import os
import signal
import subprocess
import sys
import termios
import threading
from contextlib import ExitStack
from pathlib import Path

from testbed.engines.launch import environment


class Prompt:
    """It ends when its user leaves it, or with the run's PID namespace."""

    def __init__(self, world: subprocess.Popen[bytes]) -> None:
        first = Path(f"/proc/{world.pid}/ns")
        # `unshare` is in all the new namespaces but that of processes, which its children get.
        user = [f"--user={first / 'user'}", "--preserve-credentials"] if os.geteuid() else []
        spaces = [f"--mount={first / 'mnt'}", f"--net={first / 'net'}"]
        spaces += [f"--pid={first / 'pid_for_children'}", f"--wd={Path.cwd()}"]
        self._restore = ExitStack()
        if sys.stdin.isatty():
            modes = termios.tcgetattr(sys.stdin)
            self._restore.callback(termios.tcsetattr, sys.stdin, termios.TCSADRAIN, modes)
        if threading.current_thread() is threading.main_thread():  # Ctrl-C is now the prompt's
            handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
            self._restore.callback(signal.signal, signal.SIGINT, handler)
        self._process = subprocess.Popen(
            ["nsenter", *user, *spaces, sys.executable, "-u", "-m", "testbed.world.shell"],
            env=os.environ | environment(),
        )

    def look(self) -> None:
        """Take the terminal back if the prompt has been left."""
        if self._process.poll() is not None:
            self._restore.close()

    def close(self) -> None:
        """Call once the world has ended."""
        self._process.kill()
        self._process.wait()
        self._restore.close()
