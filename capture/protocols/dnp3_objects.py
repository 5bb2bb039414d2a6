"""The objects of a DNP3 response or command."""

import numpy as np

from capture.compiled.jit import Bytes, compiled, le16, le32, nth, text, texts, u8
from capture.protocols.fields import layout, little_value
from capture.protocols.message import Reader, add_value, set_target, wants_values

_POINTS = ("", "BI", "DBI", "BO", "counter", "frozen_counter", "AI", "frozen_AI", "AO")
_LABELS = texts(*(f"{point}:" for point in _POINTS))
_COUNTERS = ["xI", "xH", "xI", "xH"]
_COUNTER_EVENTS = [*_COUNTERS, "xI6x", "xH6x", "xI6x", "xH6x"]
_ANALOGUE_EVENTS = ["xi", "xh", "xi6x", "xh6x", "xf", "xd", "xf6x", "xd6x"]
_BINARY_EVENTS = ["B", "B6x", "B2x"]
_CONTROL_BLOCK, _ANALOGUE_COMMAND, _OCTET_STRINGS = 12, 41, (110, 111, 112, 113)

# Each group's kind of point, and its variations from 1 up. A number stands for packed bits.
_GROUPS: dict[int, tuple[str, list[str]]] = {
    1: ("BI", ["1", "B"]),
    2: ("BI", _BINARY_EVENTS),
    3: ("DBI", ["2", "B"]),
    4: ("DBI", _BINARY_EVENTS),
    10: ("BO", ["1", "B"]),
    11: ("BO", ["B", "B6x"]),
    _CONTROL_BLOCK: ("BO", ["B10x", "11x"]),
    13: ("", ["x", "7x"]),
    20: ("counter", [*_COUNTERS, "I", "H", "I", "H"]),
    21: ("frozen_counter", [*_COUNTER_EVENTS, "I", "H", "I", "H"]),
    22: ("counter", _COUNTER_EVENTS),
    23: ("frozen_counter", _COUNTER_EVENTS),
    30: ("AI", ["xi", "xh", "i", "h", "xf", "xd"]),
    31: ("frozen_AI", ["xi", "xh", "xi6x", "xh6x", "i", "h", "xf", "xd"]),
    32: ("AI", _ANALOGUE_EVENTS),
    33: ("frozen_AI", _ANALOGUE_EVENTS),
    34: ("", ["2x", "4x", "4x"]),
    40: ("AO", ["xi", "xh", "xf", "xd"]),
    _ANALOGUE_COMMAND: ("AO", ["ix", "hx", "fx", "dx"]),
    42: ("AO", _ANALOGUE_EVENTS),
    43: ("", _ANALOGUE_EVENTS),
    50: ("", ["6x", "10x", "6x", "11x"]),
    51: ("", ["6x", "6x"]),
    52: ("", ["2x", "2x"]),
    80: ("", ["1"]),
    102: ("", ["x"]),
    121: ("", ["7x"]),
    122: ("", ["7x", "13x"]),
}
_BITS, _OFFSET, _CODE, _POINT = range(4)
_VARIATIONS = np.zeros((max(_GROUPS) + 1, 13, 4), np.uint8)
for _group, (_point, _all) in _GROUPS.items():
    for _variation, _fields in enumerate(_all, 1):
        _size, _offset, _code = (0, 0, ord("B")) if _fields.isdigit() else layout(_fields)
        _place = _POINTS.index(_point) if _code else 0
        _VARIATIONS[_group, _variation] = 8 * _size or int(_fields), _offset, _code, _place
_BINARY, _DOUBLE_BIT = (1, 2, 10, 11), (3, 4)
_CLASSES, _CLASS, _GROUP = 60, text("class:"), text("group:")
_ALL_POINTS = 6
_RANGE_WIDTHS = (1, 2, 4, 1, 2, 4, 0, 1, 2, 4, 0, 1, 0, 0, 0, 0)


@compiled
def _unsigned(data: Bytes, at: int, size: int) -> int:
    return u8(data, at) if size == 1 else le16(data, at) if size == 2 else le32(data, at)


@compiled
def _add_values(
    reader: Reader, items: Bytes, group: int, variation: int, prefix: int, first: int, count: int
) -> None:
    """Take in objects that are all there. Each has `prefix` bytes of index."""
    known, message = _VARIATIONS[group, variation], reader.message
    bits, label = int(known[_BITS]), nth(_LABELS, int(known[_POINT]))
    is_echo = group in (_CONTROL_BLOCK, _ANALOGUE_COMMAND) and not message.is_command
    for index in range(count):
        at = index * (8 * prefix + bits) // 8 + prefix
        if is_echo:
            message.refusal |= u8(items, at + bits // 8 - 1) & 0x7F != 0
            continue
        if not wants_values(reader):
            return
        if bits < 8:
            value = float(u8(items, at) >> index * bits % 8 & (1 << bits) - 1)
        elif group in _BINARY or group in _DOUBLE_BIT:
            value = float(u8(items, at) >> (7 if group in _BINARY else 6))
        else:
            value = little_value(items, at + int(known[_OFFSET]), int(known[_CODE]))
        number = _unsigned(items, at - prefix, prefix) if prefix else first + index
        add_value(reader, label, number, value)


@compiled
def _range(data: Bytes, at: int) -> tuple[int, int, int]:
    """Of the object header at `at`: the first index, the count or else -1, and where it ends."""
    code = u8(data, at + 2) & 15
    width, has_start, at = _RANGE_WIDTHS[code], code < _ALL_POINTS, at + 3
    end = at + width * (1 + has_start)
    if not width or end > len(data):
        return 0, 0 if code == _ALL_POINTS else -1, at
    first = _unsigned(data, at, width) if has_start else 0
    return first, _unsigned(data, end - width, width) + has_start - first, end


@compiled
def name_first_object(reader: Reader, data: Bytes) -> None:
    """Say what a read asks for first."""
    if len(data) < 3 or not reader.envelope.listing:
        return
    group, (first, count, at) = u8(data, 0), _range(data, 0)
    point = int(_VARIATIONS[group, 1, _POINT]) if group < len(_VARIATIONS) else 0
    prefix = u8(data, 2) >> 4 & 3
    if prefix and count > 0 and at + (1 << prefix - 1) <= len(data):
        first = _unsigned(data, at, 1 << prefix - 1)
    if point:
        set_target(reader, nth(_LABELS, point), first, min(max(count, 0), 1 << 16))
    elif group == _CLASSES:
        set_target(reader, _CLASS, max(u8(data, 1) - 1, 0), 0)
    else:
        set_target(reader, _GROUP, group, 0)


@compiled
def read_objects(reader: Reader, data: Bytes) -> None:
    """Read objects up to the first whose size is unknown."""
    at = 0
    while at + 3 <= len(data):
        group, variation = u8(data, at), u8(data, at + 1)
        prefix_code, (first, count, at) = u8(data, at + 2) >> 4 & 7, _range(data, at)
        if count < 0 or prefix_code == 7:
            return
        if not count:
            continue
        prefix = 1 << (prefix_code - 1) % 3 if prefix_code else 0
        if prefix_code > 3:  # Each object starts with its size.
            while count > 0 and at + prefix <= len(data):
                at, count = at + prefix + _unsigned(data, at, prefix), count - 1
            continue
        is_listed = group < _VARIATIONS.shape[0] and variation < _VARIATIONS.shape[1]
        bits = int(_VARIATIONS[group, variation, _BITS]) if is_listed else 0
        bits = 8 * variation if group in _OCTET_STRINGS else bits
        if not bits or (bits < 8 and prefix):
            return
        each = 8 * prefix + bits
        if is_listed and _VARIATIONS[group, variation, _POINT]:
            present = min(count, 8 * (len(data) - at) // each)
            _add_values(reader, data[at:], group, variation, prefix, first, present)
        at += (count * each + 7) // 8
