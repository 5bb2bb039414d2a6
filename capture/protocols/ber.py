"""ASN.1's basic encoding, and the MMS data that GOOSE and MMS both carry in it."""

from capture.compiled.jit import Bytes, be16, compiled, inlined, u8, view
from capture.protocols.fields import big_float, signed
from capture.protocols.message import DEEPEST, FOREIGN, MORE, Reader, add_value, wants_values
from capture.protocols.paths import add_index, name_of

NO_TAG = -1
BOOLEAN, BIT_STRING, INTEGER, UNSIGNED, FLOAT, VISIBLE_STRING = 0x83, 0x84, 0x85, 0x86, 0x87, 0x8A
_ARRAY, _STRUCTURE = 0xA1, 0xA2
_CONSTRUCTED, _LONG_TAG = 0x20, 0x1F


@compiled
def split(data: Bytes) -> tuple[int, Bytes, Bytes]:
    """The first element's tag and content, and what follows it. A long tag has two bytes.

    Of a constructed element that is cut short, the content is what there is.
    """
    nothing = view(data, 0, 0)
    at = 2 if len(data) > 0 and u8(data, 0) & _LONG_TAG == _LONG_TAG else 1
    if at >= len(data):
        return NO_TAG, nothing, nothing
    tag, length = u8(data, 0) if at == 1 else be16(data, 0), u8(data, at)
    at += 1
    if length & 0x80:
        size = length & 0x7F
        if size > 4 or at + size > len(data):
            return NO_TAG, nothing, nothing
        length = unsigned(view(data, at, at + size)) if size else len(data)
        at += size
    if at + length > len(data) and not u8(data, 0) & _CONSTRUCTED:
        return NO_TAG, nothing, nothing
    return tag, view(data, at, at + length), view(data, at + length, len(data))


@compiled
def find(data: Bytes, wanted: int) -> Bytes:
    """The content of the first element with a tag, or nothing."""
    while True:
        tag, content, data = split(data)
        if tag in (wanted, NO_TAG):
            return content


@compiled
def unsigned(content: Bytes) -> int:
    """A number of up to 63 bits."""
    number = 0
    for at in range(len(content)):
        number = number << 8 | u8(content, at)
    return number & (1 << 63) - 1


@inlined
def has_bit(bit_string: Bytes, bit: int) -> bool:
    """Whether a bit is there and set."""
    return 1 + bit // 8 < len(bit_string) and u8(bit_string, 1 + bit // 8) & 0x80 >> bit % 8 != 0


@inlined
def measure_frame(data: Bytes, tag: int) -> int:
    """The length of a GOOSE or sampled-values frame, which differ only in their tag."""
    if len(data) < 10:
        return MORE
    return be16(data, 2) if be16(data, 2) >= 10 and u8(data, 8) == tag else FOREIGN


@compiled
def _add_number(reader: Reader, tag: int, content: Bytes) -> None:
    size = len(content)
    if tag == BOOLEAN and size == 1:
        value = 1.0 if u8(content, 0) else 0.0
    elif tag == FLOAT and size in (5, 9):
        value = big_float(content, 1, size - 1)
    elif tag == BIT_STRING and 2 <= size <= 5:
        value = float(unsigned(view(content, 1, size)) >> (u8(content, 0) & 7))
    elif tag in (INTEGER, UNSIGNED) and 1 <= size <= 9:
        number = signed(u8(content, 0), 8) if tag == INTEGER else u8(content, 0)
        for at in range(1, size):
            number = number << 8 | u8(content, at)
        value = float(number)
    else:
        return
    add_value(reader, name_of(reader.path), -1, value)


@compiled
def add_data(reader: Reader, tag: int, content: Bytes) -> None:
    """Add a value under the reader's path, or every member of a structure, numbered from 0."""
    path, depth, at = reader.path, 0, 0
    if tag not in (_ARRAY, _STRUCTURE):
        _add_number(reader, tag, content)
        return
    level = path.levels[0]
    level.name_size, level.index, level.end = path.size, 0, len(content)
    while depth >= 0 and wants_values(reader):
        level = path.levels[depth]
        tag, inner, rest = split(view(content, at, level.end))
        if tag == NO_TAG:
            at, depth = level.end, depth - 1
            continue
        path.size, at = level.name_size, level.end - len(rest)
        add_index(path, level.index)
        level.index += 1
        if tag not in (_ARRAY, _STRUCTURE):
            _add_number(reader, tag, inner)
        elif depth < DEEPEST:
            depth += 1
            level = path.levels[depth]
            level.name_size, level.index, level.end = path.size, 0, at
            at -= len(inner)


@inlined
def add_members(reader: Reader, content: Bytes) -> None:
    """Add the values of a data set."""
    add_data(reader, _STRUCTURE, content)
