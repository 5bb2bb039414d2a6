"""Print for people and for pipes."""

import os
import signal
import sys
from threading import Event

from capture.errors import printable


def say(text: object) -> None:
    """Print a result. If nobody reads any more, as after `head`, the work goes on in silence."""
    _write(str(text), error=False)


def remark(text: object) -> None:
    """Print progress or a warning, in the same way."""
    _write(str(text), error=True)


def warn(warnings: list[str]) -> None:
    """Print each warning."""
    for warning in warnings:
        remark(f"warning: {warning}")


def stop_on_signals() -> Event:
    """For a command that listens: Ctrl-C and `kill` end its input, and it keeps what it has."""
    stop = Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    return stop


def _write(text: str, *, error: bool) -> None:
    stream = sys.stderr if error else sys.stdout
    try:
        print(printable(text), file=stream, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
