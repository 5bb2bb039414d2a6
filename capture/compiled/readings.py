"""The list of readings, as columns. Names are written once, and then stand as numbers."""

from enum import IntEnum
from typing import Annotated

import numpy as np

from capture.compiled.jit import Bytes, compiled, decimal, fingerprint, inlined, mix, put, view
from capture.compiled.records import Int32, Record

# Columns that are a power of two apart would push each other out of the processor's cache.
BATCH_READINGS, MOST_READINGS = 1 << 18, 1_050_000
BATCH_WORDS, MOST_WORDS = 1 << 15, 1 << 17
BATCH_MENTIONS, MOST_MENTIONS = 1 << 15, 1 << 17
BATCH_TEXT, MOST_TEXT = 2 << 20, 8 << 20
"""A batch is due at the first of each pair. The rest is room for the packet in hand."""
LONGEST_WORD = 1024
NO_WORD = -1


class Words(Record):
    """An Arrow dictionary of strings, with a hash table over it."""

    count: int
    slots: Annotated[list[Int32], 2 * MOST_WORDS]  # A word's number plus 1.
    keys: Annotated[list[int], MOST_WORDS]
    ends: Annotated[list[Int32], MOST_WORDS + 2]
    text: Annotated[Bytes, MOST_TEXT]


class Heading(Record):
    """What the next readings have in common."""

    time: int
    row: int
    src_ip: int
    dst_ip: int
    protocol: int
    unit: int
    names: int  # A hash of the unit and of the point, which outlasts their numbers.
    point: int  # The first that a request addresses.
    points: int


class Action(IntEnum):
    """What a message does, in words that need no protocol."""

    READ = 0
    WRITE = 1
    REPORT = 2
    DISRUPT = 3
    REQUEST = 4
    OTHER = 5


class Mention(Record):
    """A message, without its values."""

    row: int
    key: int  # A hash of the rest.
    protocol: Int32
    function: Int32
    action: Int32
    unit: Int32
    point: Int32
    points: Int32
    forward: bool
    refused: bool


_Int8 = Annotated[int, np.int8]


class Readings(Record):
    is_wanted: bool
    wants_mentions: bool
    is_due: bool
    count: int
    dropped: int
    heading: Heading
    time: Annotated[list[int], MOST_READINGS]
    row: Annotated[list[int], MOST_READINGS]
    value: Annotated[list[float], MOST_READINGS]
    src_ip: Annotated[list[Int32], MOST_READINGS]
    dst_ip: Annotated[list[Int32], MOST_READINGS]
    unit: Annotated[list[Int32], MOST_READINGS]
    point: Annotated[list[Int32], MOST_READINGS]
    protocol: Annotated[list[_Int8], MOST_READINGS]
    kind: Annotated[list[_Int8], MOST_READINGS]
    mention_count: int
    mentions: Annotated[list[Mention], MOST_MENTIONS]
    addresses: Words
    units: Words
    points: Words


@inlined
def _slot(words: Words, key: int) -> int:
    slot = key & 2 * MOST_WORDS - 1
    while words.slots[slot] and words.keys[words.slots[slot] - 1] != key:
        slot = slot + 1 & 2 * MOST_WORDS - 1
    return slot


@inlined
def known_word(words: Words, key: int) -> int:
    """The number of the word with this hash, or `NO_WORD`."""
    return words.slots[_slot(words, key)] - 1


@compiled
def new_word(readings: Readings, words: Words, key: int, label: Bytes, number: int) -> int:
    """Add `label`, then `number` unless it is negative. `NO_WORD` if there is no room."""
    word = words.count
    end = words.ends[word] + 0
    if word == MOST_WORDS or end + 2 * LONGEST_WORD > MOST_TEXT:
        return NO_WORD
    end = put(words.text, end, view(label, 0, LONGEST_WORD))
    words.ends[word + 1] = decimal(words.text, end, number) if number >= 0 else end
    words.slots[_slot(words, key)], words.keys[word] = word + 1, key
    words.count += 1
    readings.is_due |= word >= BATCH_WORDS or end >= BATCH_TEXT
    return word


@compiled
def name_unit(readings: Readings, label: Bytes, number: int) -> None:
    """Set the heading's unit."""
    key = mix(fingerprint(label, 0, len(label)), number)
    unit, readings.heading.names = known_word(readings.units, key), key
    readings.heading.unit = (
        unit if unit >= 0 else new_word(readings, readings.units, key, label, number)
    )


@compiled
def name_target(readings: Readings, label: Bytes, number: int, count: int) -> None:
    """Set the points that the heading's request addresses."""
    key, heading = mix(fingerprint(label, 0, len(label)), number), readings.heading
    point = known_word(readings.points, key)
    heading.point = point if point >= 0 else new_word(readings, readings.points, key, label, number)
    heading.points, heading.names = count, mix(heading.names, key)


@inlined
def list_reading(
    readings: Readings, key: int, label: Bytes, number: int, value: float, is_command: bool
) -> None:
    """Add a reading under the heading. `key` is a hash of its point's name."""
    heading, at, point = readings.heading, readings.count, known_word(readings.points, key)
    if point == NO_WORD:
        point = new_word(readings, readings.points, key, label, number)
    if at == MOST_READINGS or NO_WORD in (point, heading.unit):
        readings.dropped += 1
        return
    readings.time[at], readings.row[at] = heading.time, heading.row
    readings.src_ip[at], readings.dst_ip[at] = heading.src_ip, heading.dst_ip
    readings.protocol[at], readings.unit[at] = heading.protocol, heading.unit
    readings.point[at], readings.value[at], readings.kind[at] = point, value, is_command
    readings.count = at + 1
    if is_command and heading.point == NO_WORD:
        heading.point, heading.names = point, mix(heading.names, key)
    heading.points += is_command
    readings.is_due |= readings.count >= BATCH_READINGS
