"""Modbus/TCP. An answer names no address, so its values take that of its request."""

from capture.compiled.jit import NO_TEXT, Bytes, be16, compiled, inlined, mix, nth, texts, u8
from capture.protocols.counters import follow_numbering
from capture.protocols.message import (
    ANSWER,
    CLIENT,
    FOREIGN,
    IN_ORDER,
    MANAGEMENT,
    MORE,
    READ,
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
from capture.protocols.requests import NO_REQUEST, answer, ask

_TABLES = texts("coil:", "discrete:", "holding:", "input:")  # As functions 1 to 4 read them.
_COILS, _HOLDING = 0, 2
_WRITE_COIL, _WRITE_REGISTER, _WRITE_COILS, _WRITE_REGISTERS = 5, 6, 15, 16
_MASK_WRITE, _READ_WRITE = 22, 23
_DIAGNOSTICS, _RESETS = 8, (1, 4, 10)  # Restart, listen only, and clear the counters.
_ON, _EXCEPTION = 0xFF00, 0x80
_HAS_ID, _REPEATS_IDS = 1 << 16, 1 << 17  # In a connection's dialect, above its last id.
# fmt: off
_FUNCTIONS = {
    1: "read coils", 2: "read discrete inputs", 3: "read holding registers",
    4: "read input registers", 5: "write coil", 6: "write register", 7: "read exception status",
    8: "diagnostics", 11: "get event counter", 12: "get event log", 15: "write coils",
    16: "write registers", 17: "report server id", 20: "read file record", 21: "write file record",
    22: "mask write register", 23: "read and write registers", 24: "read queue",
    43: "read device identification",
}
# fmt: on


@inlined
def _is_request(data: Bytes, length: int) -> bool:
    """Whether a message has the shape of a common request. It needs 13 bytes, or all."""
    code = u8(data, 7)
    if 1 <= code <= _WRITE_REGISTER:
        return length == 6
    if code in (_WRITE_COILS, _WRITE_REGISTERS):
        return length > 7 and length == 7 + u8(data, 12)
    return code == 43 and length == 5 and u8(data, 8) == 14  # Read the identification


@inlined
def _is_answer(data: Bytes, length: int) -> bool:
    code = u8(data, 7)
    if 1 <= code <= 4 or code == _READ_WRITE:
        return length > 3 and length == 3 + u8(data, 8) and (code <= 2 or length % 2 == 1)
    if code > _EXCEPTION:
        return length == 3 and code <= _EXCEPTION + 43 and 1 <= u8(data, 8) <= 11
    return length == 6 and code in (_WRITE_COIL, _WRITE_REGISTER, _WRITE_COILS, _WRITE_REGISTERS)


@inlined
def _measure(data: Bytes, strict: bool) -> int:
    if len(data) < 6:
        return MORE
    length = be16(data, 4)
    if be16(data, 2) or not 2 <= length <= 254:
        return FOREIGN
    if len(data) < (min(13, 6 + length) if strict else 8):
        return MORE
    if strict and not (_is_request(data, length) or _is_answer(data, length)):
        return FOREIGN
    return 6 + length


@compiled
def _add_values(reader: Reader, data: Bytes, at: int, table: int, first: int, count: int) -> None:
    label, are_bits = nth(_TABLES, table), table < _HOLDING
    for index in range(min(count, 8 * (len(data) - at) if are_bits else (len(data) - at) // 2)):
        if not wants_values(reader):
            return
        value = (
            u8(data, at + index // 8) >> index % 8 & 1 if are_bits else be16(data, at + 2 * index)
        )
        add_value(reader, label, first + index, float(value))


@compiled
def _read_request(reader: Reader, data: Bytes) -> None:
    message, envelope, code = reader.message, reader.envelope, u8(data, 7)
    if code in (5, 6, 15, 16, 21, 22, 23):
        classify(message, code, WRITE)
    else:
        classify(message, code, READ if code in (1, 2, 3, 4, 20, 24) else MANAGEMENT)
    message.is_disruptive = code == _DIAGNOSTICS and len(data) >= 10 and be16(data, 8) in _RESETS
    follow_numbering(reader, envelope.direction, be16(data, 0), 1 << 16)
    if envelope.origin == IN_ORDER:
        repeats = envelope.dialect & ~_REPEATS_IDS == _HAS_ID | be16(data, 0)
        envelope.dialect = _REPEATS_IDS * repeats | _HAS_ID | be16(data, 0)
    message.target = mix(envelope.receiver, be16(data, 6) << 16)
    if len(data) < 12 or code not in (1, 2, 3, 4, 5, 6, 15, 16, 22, 23):
        return
    first, count = be16(data, 8), be16(data, 10)
    message.target = mix(envelope.receiver, be16(data, 6) << 16 | first)
    message.quantity = 1 if code in (_WRITE_COIL, _WRITE_REGISTER, _MASK_WRITE) else count
    message.is_command = True
    if code <= 4 or code == _READ_WRITE:
        ask(reader, be16(data, 0) << 16 | be16(data, 6), first << 16 | count)
    if code <= 4 or code == _MASK_WRITE:
        set_target(
            reader, nth(_TABLES, code - 1 if code <= 4 else _HOLDING), first, message.quantity
        )
    elif code == _WRITE_COIL and count in (0, _ON):
        _add_values(reader, data, 10, _COILS, first, 1)
    elif code == _WRITE_REGISTER:
        _add_values(reader, data, 10, _HOLDING, first, 1)
    elif code in (_WRITE_COILS, _WRITE_REGISTERS):
        _add_values(reader, data, 13, _COILS if code == _WRITE_COILS else _HOLDING, first, count)
    elif code == _READ_WRITE and len(data) > 17:
        _add_values(reader, data, 17, _HOLDING, be16(data, 12), be16(data, 14))


@compiled
def _read_answer(reader: Reader, data: Bytes) -> None:
    message, code = reader.message, u8(data, 7) & ~_EXCEPTION
    classify(message, code, ANSWER)
    message.refusal = u8(data, 7) >= _EXCEPTION
    if not (1 <= code <= 4 or code == _READ_WRITE):
        return
    asked = answer(reader, be16(data, 0) << 16 | be16(data, 6) & ~_EXCEPTION)
    if asked == NO_REQUEST or message.refusal or len(data) < 9:
        return
    first, count = asked >> 16, asked & 0xFFFF
    if u8(data, 8) != ((count + 7) // 8 if code <= 2 else 2 * count):
        if reader.envelope.dialect & _REPEATS_IDS:
            return  # It answers some other request.
        count = count if code <= 2 else u8(data, 8) // 2
    _add_values(reader, data, 9, _HOLDING if code == _READ_WRITE else code - 1, first, count)
    if code > 2:
        message.series = mix(reader.envelope.sender, be16(data, 6) << 16 | first)


@compiled
def _read(reader: Reader, data: Bytes) -> None:
    from_server, length = reader.envelope.from_server, be16(data, 4)
    if reader.envelope.is_first and reader.envelope.is_whole:  # Either side may have dialled.
        asks, answers = _is_request(data, length), _is_answer(data, length)
        from_server = answers if asks != answers else from_server
    reader.message.sent_by = SERVER if from_server else CLIENT
    set_unit(reader, NO_TEXT, u8(data, 6))
    if from_server:
        _read_answer(reader, data)
    else:
        _read_request(reader, data)


PROTOCOL = Protocol("modbus", _measure, _read, _FUNCTIONS, tcp_ports=(502,), udp_ports=(502,))
