"""Numbers and checksums, as several protocols lay them out."""

import re
import struct
from typing import Any

import numpy as np

from capture.compiled.jit import Bytes, be16, be32, be64, compiled, inlined, le16, le32, le64, u8

_U8, _U16, _U32, _I16, _I32, _F32, _F64 = b"BHIhifd"


def layout(fields: str) -> tuple[int, int, int]:
    """The size, the value's offset and its type code, of a `struct` format with up to one value."""
    value = re.search("[BHIhifd]", fields)
    offset = struct.calcsize(f"<{fields[: value.start()]}") if value else 0
    return struct.calcsize(f"<{fields}"), offset, ord(value[0]) if value else 0


@inlined
def signed(number: int, bits: int) -> int:
    """The two's-complement meaning of a number of that many bits."""
    return (number ^ 1 << bits - 1) - (1 << bits - 1)


@inlined
def _single(bits: int) -> Any:
    return np.float64(np.uint32(bits).view(np.float32))


@inlined
def _double(bits: int) -> Any:
    return np.int64(bits).view(np.float64)


@inlined
def big_float(data: Bytes, at: int, size: int) -> float:
    """A big-endian float of 4 or 8 bytes."""
    return float(_single(be32(data, at)) if size == 4 else _double(be64(data, at)))


@inlined
def big_short(data: Bytes, at: int) -> int:
    """A big-endian signed 16-bit number."""
    return signed(be16(data, at), 16)


@compiled
def little_value(data: Bytes, at: int, code: int) -> float:
    """A little-endian number with a type code of `layout`."""
    if code == _U8:
        return float(u8(data, at))
    if code in (_U16, _I16):
        return float(le16(data, at) if code == _U16 else signed(le16(data, at), 16))
    if code in (_U32, _I32):
        return float(le32(data, at) if code == _U32 else signed(le32(data, at), 32))
    return float(_single(le32(data, at)) if code == _F32 else _double(le64(data, at)))


def crc_tables(polynomial: int, *, reflected: bool) -> Any:
    """Tables for `crc`. One that is not reflected then comes out with its bytes swapped."""
    table = np.arange(256, dtype=np.uint16) << (0 if reflected else 8)
    for _ in range(8):
        carry, shifted = (table & 1, table >> 1) if reflected else (table >> 15, table << 1)
        table = shifted ^ carry * polynomial
    tables = [table if reflected else table.byteswap()]
    for _ in range(7):
        tables.append(tables[-1] >> 8 ^ tables[0][tables[-1] & 0xFF])
    return np.array(tables, np.uint16)


@compiled
def crc(tables: Any, data: Bytes, start: int, end: int, remainder: int) -> int:
    """A 16-bit checksum of a range, eight bytes at a time."""
    while start + 8 <= end:
        word, remainder = le64(data, start) ^ remainder, 0
        for place in range(8):
            remainder ^= int(tables[7 - place, word >> 8 * place & 0xFF])
        start += 8
    for at in range(start, end):
        remainder = remainder >> 8 ^ int(tables[0, (remainder ^ u8(data, at)) & 0xFF])
    return remainder
