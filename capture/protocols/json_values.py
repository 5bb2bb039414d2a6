"""The numbers of a JSON text, by key. It is read leniently, as small devices write it."""

import numpy as np

from capture.compiled.jit import Bytes, be32, compiled, fingerprint, inlined, mix, text, u8, view
from capture.protocols.message import DEEPEST, Reader, add_value
from capture.protocols.paths import add_index, add_key, name_of

_BARE = text("value")
_TRUE, _FALSE = int.from_bytes(b"true"), int.from_bytes(b"fals")
_LOWER_CASE = 0x20202020
_OBJECT, _ARRAY, _OBJECT_END, _ARRAY_END, _COMMA, _COLON, _SPACE = b"{[}],: "
_QUOTE, _APOSTROPHE, _ESCAPE, _PLUS, _MINUS, _POINT, _ZERO, _EXPONENT = b"\"'\\+-.0e"
_POWERS = np.array([float(f"1e{power}") for power in range(309)])
_MOST_DIGITS = 10**17
_IN_OBJECT = -1


@compiled
def _number(token: Bytes) -> float:
    """The value of a decimal number, `true` or `false`, or else NaN."""
    if len(token) in (4, 5) and be32(token, 0) | _LOWER_CASE == (_TRUE, _FALSE)[len(token) - 4]:
        return 1.0 if len(token) == 4 else 0.0
    digits, scale, exponent, sign, exponent_sign = 0, 0, 0, 1.0, 0
    has_point, has_digit, signed_at = False, False, 0
    for at in range(len(token)):
        byte = u8(token, at)
        if 0 <= byte - _ZERO <= 9:
            has_digit = True
            if exponent_sign:
                exponent = min(10 * exponent + byte - _ZERO, 9999)
            elif digits < _MOST_DIGITS:
                digits, scale = 10 * digits + byte - _ZERO, scale - has_point
            else:
                scale += not has_point
        elif byte in (_PLUS, _MINUS) and at == signed_at:
            sign = -sign if byte == _MINUS and not exponent_sign else sign
            exponent_sign = -exponent_sign if byte == _MINUS else exponent_sign
        elif byte == _POINT and not (has_point or exponent_sign):
            has_point = True
        elif byte | 0x20 == _EXPONENT and has_digit and not exponent_sign:
            exponent_sign, has_digit, signed_at = 1, False, at + 1
        else:
            return np.nan
    scale += exponent_sign * exponent
    if not has_digit or abs(scale) >= len(_POWERS):
        return np.nan
    return float(sign * (digits * _POWERS[scale] if scale >= 0 else digits / _POWERS[-scale]))


@compiled
def _add(reader: Reader, label: Bytes, token: Bytes) -> None:
    value = _number(token)
    if abs(value) < np.inf:
        add_value(reader, label, -1, value)


@inlined
def _token_end(data: Bytes, at: int) -> int:
    """Where the string or the bare word at `at` ends: its closing quote, or what follows it."""
    first = u8(data, at)
    at += 1
    while at < len(data):
        byte = u8(data, at)
        if first in (_QUOTE, _APOSTROPHE):
            if byte == first:
                break
            at += byte == _ESCAPE
        elif byte <= _SPACE or byte in (_COMMA, _COLON, _OBJECT_END, _ARRAY_END):
            break
        at += 1
    return at


@compiled
def _read_nested(reader: Reader, data: Bytes) -> None:
    path, at, depth, at_key = reader.path, 0, 0, False
    path.size = 0
    while at < len(data):
        byte, end = u8(data, at), at + 1
        if byte in (_OBJECT, _ARRAY, _COMMA):
            depth += byte != _COMMA
            if depth > DEEPEST:
                return
            level = path.levels[depth]
            if byte != _COMMA:
                level.name_size, level.index = path.size, 0 if byte == _ARRAY else _IN_OBJECT
            path.size, at_key = level.name_size, level.index == _IN_OBJECT
            if not at_key:
                add_index(path, level.index)
                level.index += 1
        elif byte in (_OBJECT_END, _ARRAY_END):
            depth, at_key = depth - 1, False
            if not depth:
                return
        elif byte > _SPACE and byte != _COLON:
            end, quoted = _token_end(data, at), byte in (_QUOTE, _APOSTROPHE)
            if end >= len(data):  # It may have been cut short.
                return
            token = view(data, at + quoted, end)
            if quoted:
                reader.message.words = mix(reader.message.words, fingerprint(token, 0, len(token)))
            if at_key:
                add_key(path, token)
            else:
                _add(reader, name_of(path), token)
            end, at_key = end + quoted, False
        at = end


@compiled
def read_json(reader: Reader, data: Bytes) -> None:
    """Add the numbers of an object or an array, or the one number that the text is."""
    start, end = 0, len(data)
    while start < end and u8(data, start) <= _SPACE:
        start += 1
    if start < end and u8(data, start) in (_OBJECT, _ARRAY):
        _read_nested(reader, view(data, start, end))
        return
    while start < end and u8(data, end - 1) <= _SPACE:
        end -= 1
    quoted = end - start > 2 and u8(data, start) == u8(data, end - 1) == _QUOTE
    if reader.envelope.is_whole:
        _add(reader, _BARE, view(data, start + quoted, end - quoted))
