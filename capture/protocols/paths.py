"""Name a place in nested data: keys and indices, joined by dots."""

from capture.compiled.jit import Bytes, compiled, decimal, inlined, put, view
from capture.protocols.message import LONGEST_NAME, Path

_DOT = ord(".")


@inlined
def _add_dot(path: Path) -> None:
    if path.size:
        path.text[path.size] = _DOT
        path.size += 1


@compiled
def add_key(path: Path, key: Bytes) -> None:
    """Go into a member. A name that grows too long is cut."""
    _add_dot(path)
    path.size = min(put(path.text, path.size, view(key, 0, LONGEST_NAME - path.size)), LONGEST_NAME)


@compiled
def add_index(path: Path, index: int) -> None:
    """Go into an element."""
    _add_dot(path)
    path.size = min(decimal(path.text, path.size, index), LONGEST_NAME)


@inlined
def name_of(path: Path) -> Bytes:
    """The name so far."""
    return view(path.text, 0, path.size)
