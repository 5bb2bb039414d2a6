"""Bytes that must outlive their packet, in a ring that overwrites the stalest.

Nothing is ever freed, so nothing can leak, and no traffic can take more memory than the ring.
"""

from typing import Annotated

from capture.compiled.jit import Bytes, compiled, inlined, put, view
from capture.compiled.records import Record

ARENA_BYTES = 32 << 20
_SMALLEST = 64


class Arena(Record):
    used: int  # All that was ever taken. A place is this modulo the size.
    bytes: Annotated[Bytes, ARENA_BYTES]


class Stash(Record):
    at: int
    size: int
    room: int


@inlined
def _bytes_of(arena: Arena, stash: Stash) -> Bytes:
    start = stash.at % ARENA_BYTES
    return view(arena.bytes, start, start + stash.size)


@compiled
def _make_room(arena: Arena, stash: Stash, size: int) -> bool:
    """Move a stash that is too small, or getting old. False if it had been overwritten."""
    age = arena.used - stash.at
    if size <= stash.room and age <= ARENA_BYTES // 2:
        return True
    is_kept = not stash.size or age <= ARENA_BYTES * 3 // 4
    if not is_kept:
        stash.size = 0
    room = stash.room if size <= stash.room else max(size, 2 * stash.size, _SMALLEST)
    if arena.used % ARENA_BYTES + room > ARENA_BYTES:
        arena.used += -arena.used % ARENA_BYTES
    put(arena.bytes, arena.used % ARENA_BYTES, _bytes_of(arena, stash))
    stash.at, stash.room = arena.used, room
    arena.used += room
    return is_kept


@compiled
def contents(arena: Arena, stash: Stash) -> Bytes:
    """A view of a stash, which is empty if it was overwritten. Looking keeps it fresh."""
    if stash.size:
        _make_room(arena, stash, stash.size)
    return _bytes_of(arena, stash)


@compiled
def append(arena: Arena, stash: Stash, data: Bytes) -> bool:
    """Add up to 2 MiB to a stash. False, with nothing added, if it had been overwritten."""
    if not _make_room(arena, stash, stash.size + len(data)):
        return False
    put(arena.bytes, stash.at % ARENA_BYTES + stash.size, data)
    stash.size += len(data)
    return True


@inlined
def replace(arena: Arena, stash: Stash, data: Bytes) -> None:
    """Keep only `data`, which may be a part of what the stash has."""
    stash.size = 0
    if len(data):
        append(arena, stash, data)
