"""How long jobs say where they are."""

import sys
from collections.abc import Callable

Say = Callable[[str], None]


def to_stderr(line: str) -> None:
    """The command line's way."""
    print(line, file=sys.stderr, flush=True)


def silently(line: str) -> None:
    """The library's way."""
