"""Two kinds of hash table over arrays of records: an exact one, and one that forgets."""

from typing import Any, TypeVar

from capture.compiled.jit import compiled, fill, inlined, prefetch
from capture.compiled.records import SECOND, Record


class Pool(Record):
    """The free slots of a chained hash table."""

    used: int
    free: int


class Memory(Record):
    """An entry of a table that forgets: see `recall`."""

    key: int
    first: int
    seen: int


class Rate(Record):
    period: int
    current: float
    previous: float


_Entry = TypeVar("_Entry", bound=Memory)
_WAYS = 4
_LONGEST_CREDIT = 600 * SECOND
_OLDEST = 3600 * SECOND


@compiled
def insert(pool: Pool, buckets: Any, slots: Any, hash_: int) -> int:
    """Take a free slot, of which there must be one, and chain it under `hash_`."""
    index = pool.free
    if index:
        pool.free = slots[index].chain
    else:
        pool.used += 1
        index = pool.used
    bucket = hash_ & len(buckets) - 1
    slots[index].hash, slots[index].chain = hash_, buckets[bucket]
    buckets[bucket] = index
    return index


@compiled
def remove(pool: Pool, buckets: Any, slots: Any, index: int) -> None:
    """Unchain a slot and free it."""
    slot = slots[index]
    bucket = slot.hash & len(buckets) - 1
    if buckets[bucket] == index:
        buckets[bucket] = slot.chain
    else:
        before = buckets[bucket]
        while slots[before].chain != index:
            before = slots[before].chain
        slots[before].chain = slot.chain
    slot.chain, pool.free = pool.free, index


@inlined
def _first_way(table: Any, key: int) -> int:
    return (key >> 8) * _WAYS & len(table) - 1


@inlined
def expect(table: Any, key: int) -> None:
    """Start fetching what `recall` will need. Waiting for memory is most of a lookup's cost."""
    prefetch(table, _first_way(table, key))
    prefetch(table, _first_way(table, key) + 1)


@compiled
def recall(table: list[_Entry], key: int, now: int) -> _Entry:
    """The entry for `key`, whose `seen` is 0 if it is new. The caller then sets `seen`.

    A new key displaces the stalest of four entries. Each gets credit for how long it has been
    known, so a flood of one-off keys does not push out the grid's own devices.
    """
    key |= 1  # Empty entries have key 0.
    start = _first_way(table, key)
    for index in range(start, start + _WAYS):
        if table[index].key == key:
            return table[index]
    stalest, lowest = start, 0
    for index in range(start, start + _WAYS):
        entry = table[index]
        worth = entry.seen + min(entry.seen - entry.first, _LONGEST_CREDIT)
        if index == start or worth < lowest:
            stalest, lowest = index, worth
    entry = table[stalest]
    fill(entry, 0)
    entry.key, entry.first = key, now
    return entry


@compiled
def age_s(now: int, then: int) -> float:
    """Seconds between two times, from 0 to an hour."""
    return min(max(now - then, 0), _OLDEST) / SECOND


@inlined
def add_to_rate(rate: Rate, periods: float, amount: int) -> float:
    """Add to a rate, and estimate the total over the last whole period."""
    period = int(periods)
    if period != rate.period:
        rate.previous = rate.current if period == rate.period + 1 else 0.0
        rate.period, rate.current = period, 0.0
    rate.current += amount
    return rate.current + rate.previous * (period + 1 - periods)
