"""How long jobs say where they are."""

from collections.abc import Callable

Say = Callable[[str], None]


def silently(line: str) -> None:
    """Say nothing."""
