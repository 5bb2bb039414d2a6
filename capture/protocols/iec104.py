"""IEC 60870-5-104. A message's type and cause say who sent it, whichever side dialled."""

import numpy as np

from capture.compiled.jit import NO_TEXT, Bytes, compiled, inlined, le16, le32, u8
from capture.protocols.counters import follow_counter
from capture.protocols.fields import layout, little_value, signed
from capture.protocols.message import (
    ANSWER,
    CLIENT,
    FOREIGN,
    MANAGEMENT,
    MORE,
    READ,
    REQUEST,
    SERVER,
    WRITE,
    Protocol,
    Reader,
    add_value,
    classify,
    set_target,
    set_unit,
    wants_values,
)

_START = 0x68
_STARTDT, _STOPDT = 0x07, 0x13
_CONTROLS = (_STARTDT, 0x0B, _STOPDT, 0x23, 0x43, 0x83)
_ASKED_FOR, _ACTIVATION, _DEACTIVATION, _NEGATIVE = 5, 6, 8, 0x40
_FIRST_COMMAND, _READ_COMMAND, _RESET, _OBJECTS_AT = 45, 102, 105, 12
_PLAIN, _SINGLE, _DOUBLE, _STEP, _NORMALISED = range(5)

# An element's name, fields and meaning, then its types with no time tag, a short and a long one.
_ELEMENTS = [
    ("single point", "B", _SINGLE, 1, 2, 30),
    ("double point", "B", _DOUBLE, 3, 4, 31),
    ("step position", "Bx", _STEP, 5, 6, 32),
    ("bit string", "Ix", _PLAIN, 7, 8, 33),
    ("normalised value", "hx", _NORMALISED, 9, 10, 34),
    ("scaled value", "hx", _PLAIN, 11, 12, 35),
    ("float value", "fx", _PLAIN, 13, 14, 36),
    ("counter", "ix", _PLAIN, 15, 16, 37),
    ("protection event", "B2x", _DOUBLE, 0, 17, 38),
    ("protection start events", "B3x", _PLAIN, 0, 18, 39),
    ("protection outputs", "B3x", _PLAIN, 0, 19, 40),
    ("packed single points", "H3x", _PLAIN, 20, 0, 0),
    ("normalised value without quality", "h", _NORMALISED, 21, 0, 0),
    ("single command", "B", _SINGLE, 45, 0, 58),
    ("double command", "B", _DOUBLE, 46, 0, 59),
    ("step command", "B", _DOUBLE, 47, 0, 60),
    ("normalised set-point", "hx", _NORMALISED, 48, 0, 61),
    ("scaled set-point", "hx", _PLAIN, 49, 0, 62),
    ("float set-point", "fx", _PLAIN, 50, 0, 63),
    ("bit string command", "I", _PLAIN, 51, 0, 64),
    ("end of initialisation", "x", _PLAIN, 70, 0, 0),
    ("interrogation", "x", _PLAIN, 100, 0, 0),
    ("counter interrogation", "x", _PLAIN, 101, 0, 0),
    ("read", "", _PLAIN, _READ_COMMAND, 0, 0),
    ("clock synchronisation", "7x", _PLAIN, 103, 0, 0),
    ("test", "2x", _PLAIN, 104, 0, 107),
    ("reset process", "x", _PLAIN, _RESET, 0, 0),
    ("normalised parameter", "hx", _NORMALISED, 110, 0, 0),
    ("scaled parameter", "hx", _PLAIN, 111, 0, 0),
    ("float parameter", "fx", _PLAIN, 112, 0, 0),
    ("parameter activation", "x", _PLAIN, 113, 0, 0),
]
_TYPES, _FUNCTIONS = np.zeros((256, 3), np.int64), {}
for _name, _fields, _meaning, *_types in _ELEMENTS:
    _size, _, _code = layout(_fields)
    for _type, _tag in zip(_types, (0, 3, 7), strict=True):
        if _type:
            _TYPES[_type] = _size + _tag, _code, _meaning
            _FUNCTIONS[_type] = f"{_name} with time" if _tag else _name


@inlined
def _objects_fit(data: Bytes) -> bool:
    size, count = int(_TYPES[u8(data, 6), 0]), u8(data, 7) & 0x7F
    addresses = 1 if u8(data, 7) & 0x80 else count
    return size > 0 and 2 + u8(data, 1) == _OBJECTS_AT + 3 * addresses + size * count


@inlined
def _measure(data: Bytes, strict: bool) -> int:
    if u8(data, 0) != _START:
        return FOREIGN
    if len(data) < 6:
        return MORE
    length, control = u8(data, 1), u8(data, 2)
    if length < (4 if control & 1 else 7):
        return FOREIGN
    if not strict:
        return 2 + length
    if control & 1:
        is_known = control == 1 or (control in _CONTROLS and not le16(data, 4))
        return 6 if length == 4 and is_known and not u8(data, 3) else FOREIGN
    if len(data) < 9:
        return MORE
    return 2 + length if _objects_fit(data) and 1 <= u8(data, 8) & 0x3F <= 47 else FOREIGN


@compiled
def _add_values(reader: Reader, data: Bytes) -> None:
    size, code, meaning = _TYPES[u8(data, 6), 0], _TYPES[u8(data, 6), 1], _TYPES[u8(data, 6), 2]
    at, address, in_sequence = _OBJECTS_AT, 0, u8(data, 7) & 0x80
    for index in range(u8(data, 7) & 0x7F):
        has_address = not (index and in_sequence)
        at += 3 * has_address
        if at + size > len(data) or not wants_values(reader):
            return
        address = le32(data, at - 3) & 0xFFFFFF if has_address else address + 1
        value = little_value(data, at, code)
        if meaning in (_SINGLE, _DOUBLE):
            value = float(u8(data, at) & (1 if meaning == _SINGLE else 3))
        elif meaning == _STEP:
            value = float(signed(u8(data, at) & 0x7F, 7))
        elif meaning == _NORMALISED:
            value /= 1 << 15
        add_value(reader, NO_TEXT, address, value)
        at += size


@compiled
def _read(reader: Reader, data: Bytes) -> None:
    message, envelope, control = reader.message, reader.envelope, u8(data, 2)
    if control in (
        _STARTDT,
        _STOPDT,
    ):  # Of the frames without information, only these ask anything.
        classify(message, -1, MANAGEMENT)
        message.sent_by = CLIENT
    if control & 1 or len(data) < 9:
        return
    type_, cause, negative = u8(data, 6), u8(data, 8) & 0x3F, u8(data, 8) & _NEGATIVE != 0
    asks = cause in (_ACTIVATION, _DEACTIVATION) or (type_, cause) == (_READ_COMMAND, _ASKED_FOR)
    if type_ < _FIRST_COMMAND or negative or not asks:
        kind = ANSWER
    elif type_ <= 64 or 110 <= type_ <= 113:
        kind = WRITE
    else:
        kind = READ if 100 <= type_ <= 102 else MANAGEMENT if 103 <= type_ <= 107 else REQUEST
    classify(message, type_, kind)
    message.is_disruptive = kind != ANSWER and type_ == _RESET
    message.sent_by = SERVER if kind == ANSWER else CLIENT
    message.refusal = negative or 44 <= cause <= 47
    follow_counter(reader, envelope.direction, le16(data, 2) >> 1, 1 << 15, envelope.saw_opening)
    message.is_command = kind == WRITE and cause == _ACTIVATION
    if len(data) < _OBJECTS_AT + 3:
        return
    set_unit(reader, NO_TEXT, le16(data, 10))
    if type_ == _READ_COMMAND:
        set_target(reader, NO_TEXT, le32(data, _OBJECTS_AT - 1) >> 8, 1)
    has_values = message.is_command or (type_ < _FIRST_COMMAND and not message.refusal)
    if has_values and _TYPES[type_, 1] and _objects_fit(data):
        _add_values(reader, data)


PROTOCOL = Protocol("iec104", _measure, _read, _FUNCTIONS, tcp_ports=(2404,))
