"""DNP3: link frames, joined by their transport headers into fragments of objects."""

from capture.compiled.jit import NO_TEXT, Bytes, be16, compiled, inlined, le16, mix, put, u8, view
from capture.compiled.stash import append, contents
from capture.protocols.counters import follow_counter
from capture.protocols.dnp3_objects import name_first_object, read_objects
from capture.protocols.fields import crc, crc_tables
from capture.protocols.message import (
    ANSWER,
    CLIENT,
    FOREIGN,
    MANAGEMENT,
    MORE,
    READ,
    SERVER,
    WRITE,
    Protocol,
    Reader,
    classify,
    note_of,
    set_unit,
)

_CRC = crc_tables(0xA6BC, reflected=True)
_HEADER, _BLOCK = 10, 16
_FINAL, _FIRST, _FROM_MASTER = 0x80, 0x40, 0x80
_CONFIRM, _READ, _WRITE, _LAST_WRITE, _RESPONSE, _UNSOLICITED = 0, 1, 2, 6, 129, 130
_DISRUPTIVE = (9, 10, 13, 14, 15, 16, 18, 27)
_UPKEEP = (50, 80)  # The groups of the time and of the restart bit.
_LONGEST_FRAGMENT = 1 << 16
# fmt: off
_FUNCTIONS = {
    0: "confirm", 1: "read", 2: "write", 3: "select", 4: "operate", 5: "direct operate",
    6: "direct operate unanswered", 7: "freeze", 8: "freeze unanswered", 9: "freeze and clear",
    10: "freeze and clear unanswered", 11: "freeze at time", 12: "freeze at time unanswered",
    13: "cold restart", 14: "warm restart", 15: "initialise data", 16: "initialise application",
    17: "start application", 18: "stop application", 19: "save configuration",
    20: "enable unsolicited", 21: "disable unsolicited", 22: "assign class",
    23: "delay measurement", 24: "record current time", 25: "open file", 26: "close file",
    27: "delete file", 28: "get file information", 29: "authenticate file", 30: "abort file",
    31: "activate configuration", 32: "authenticate", 33: "authenticate unanswered",
    129: "response", 130: "unsolicited response", 131: "authentication response",
}
# fmt: on


@inlined
def _checks(data: Bytes, start: int, end: int) -> bool:
    return crc(_CRC, data, start, end, 0) ^ 0xFFFF == le16(data, end)


@inlined
def _measure(data: Bytes, strict: bool) -> int:
    if u8(data, 0) != 0x05:
        return FOREIGN
    if len(data) < _HEADER:
        return MORE if len(data) < 2 or u8(data, 1) == 0x64 else FOREIGN
    size = u8(data, 2) - 5
    if be16(data, 0) != 0x0564 or size < 0 or (strict and not _checks(data, 0, 8)):
        return FOREIGN
    return _HEADER + size + 2 * ((size + _BLOCK - 1) // _BLOCK)


@compiled
def _user_data(reader: Reader, data: Bytes) -> Bytes:
    """A frame's data, without the checksum after each block. Simulators leave those at zero."""
    size, at, left = 0, _HEADER, u8(data, 2) - 5
    damaged = le16(data, 8) != 0 and not _checks(data, 0, 8)
    while left > 0 and at < len(data):
        end = at + min(left, _BLOCK)
        damaged |= end + 2 <= len(data) and le16(data, end) != 0 and not _checks(data, at, end)
        size = put(reader.scratch, size, view(data, at, end))
        at, left = end + 2, left - _BLOCK
    reader.message.malformed = damaged
    return view(reader.scratch, 0, size)


@compiled
def _read_header(reader: Reader, segment: Bytes, link: int) -> None:
    message, code = reader.message, u8(segment, 2)
    if code >= _RESPONSE:
        classify(message, code, ANSWER)
        message.refusal = len(segment) >= 5 and u8(segment, 4) & 7 != 0
    elif code == _CONFIRM:
        classify(message, code, ANSWER)
    else:
        classify(
            message, code, READ if code == _READ else WRITE if code <= _LAST_WRITE else MANAGEMENT
        )
        message.is_disruptive = code in _DISRUPTIVE
        message.is_housekeeping = code == _WRITE and len(segment) > 3 and u8(segment, 3) in _UPKEEP
        follow_counter(reader, link, u8(segment, 1) & 15, 16, False)
    message.sent_by = SERVER if code >= _RESPONSE else CLIENT


@compiled
def _fragment(reader: Reader, segment: Bytes, link: int) -> Bytes:
    """The fragment that a segment completes, or nothing."""
    header, body = u8(segment, 0), view(segment, 1, len(segment))
    if header & _FIRST and header & _FINAL:
        return body
    note = note_of(reader, mix(link, reader.envelope.origin))
    follows = (header - note.detail) & 0x3F == 1 and 0 < note.stash.size < _LONGEST_FRAGMENT
    if header & _FIRST or not follows:
        note.stash.size = 0
    if not (header & _FIRST or follows) or not append(reader.arena, note.stash, body):
        return NO_TEXT
    note.detail, whole = header, contents(reader.arena, note.stash)
    if not header & _FINAL and reader.envelope.is_whole:
        return NO_TEXT
    note.stash.size = 0
    return whole


@compiled
def _read(reader: Reader, data: Bytes) -> None:
    segment, destination, source = _user_data(reader, data), le16(data, 4), le16(data, 6)
    if len(segment) == 0:
        return
    set_unit(reader, NO_TEXT, destination if u8(data, 3) & _FROM_MASTER else source)
    link = mix(reader.envelope.direction, destination << 16 | source)
    if u8(segment, 0) & _FIRST and len(segment) >= 3:
        _read_header(reader, segment, link)
    if reader.message.malformed:
        return
    fragment = _fragment(reader, segment, link)
    code = u8(fragment, 1) if len(fragment) >= 2 else _CONFIRM
    is_command = reader.message.is_command = _READ < code <= _LAST_WRITE
    if is_command or code in (_RESPONSE, _UNSOLICITED):
        set_unit(reader, NO_TEXT, destination if is_command else source)
        read_objects(reader, view(fragment, 2 if is_command else 4, len(fragment)))
    elif code == _READ:
        name_first_object(reader, view(fragment, 2, len(fragment)))


PROTOCOL = Protocol("dnp3", _measure, _read, _FUNCTIONS, tcp_ports=(20000,), udp_ports=(20000,))
