"""The ISO layers between TCP and MMS: TPKT, the transport, the session and the presentation."""

from capture.compiled.jit import NO_TEXT, Bytes, be16, be32, compiled, inlined, mix, u8, view
from capture.compiled.stash import append, contents
from capture.protocols.ber import find, split
from capture.protocols.message import FOREIGN, MORE, Reader, note_of

_VERSION, _DATA, _LAST_PIECE, _PAYLOAD_AT = 0x0300, 0xF0, 0x80, 7
_TRANSFER, _CONNECT, _ACCEPT = 0x01000100, 0x0D, 0x0E
_USER_DATA = (0xC1, 0xC2)
_ENCODED, _SEQUENCE, _SET, _SINGLE_TYPE, _NORMAL_MODE = 0x61, 0x30, 0x31, 0xA0, 0xA2
_USER_INFORMATION, _EXTERNAL = 0xBE, 0x28
_LONGEST = 1 << 18


@inlined
def measure_packet(data: Bytes, strict: bool) -> int:
    """The length of a TPKT packet. Strictly, it must carry a session, as others' do not."""
    if u8(data, 0) != _VERSION >> 8:
        return FOREIGN
    if len(data) < _PAYLOAD_AT:
        return MORE
    length = be16(data, 2)
    if be16(data, 0) != _VERSION or length < _PAYLOAD_AT:
        return FOREIGN
    if not strict:
        return length
    if length < 12 or be16(data, 4) != 2 << 8 | _DATA:
        return FOREIGN
    if len(data) < 12:
        return MORE
    transfers = be32(data, _PAYLOAD_AT) == _TRANSFER and u8(data, 11) == _ENCODED
    return length if transfers or u8(data, _PAYLOAD_AT) in (_CONNECT, _ACCEPT) else FOREIGN


@compiled
def _session_data(reader: Reader, packet: Bytes) -> Bytes:
    """What a packet completes of the session's data, or nothing."""
    if u8(packet, 5) != _DATA:
        return NO_TEXT
    piece = view(packet, 5 + u8(packet, 4), len(packet))
    is_last = u8(packet, 6) & _LAST_PIECE != 0
    stash = note_of(reader, mix(reader.envelope.direction, -1 - reader.envelope.origin)).stash
    if reader.envelope.after_gap:
        stash.size = 0
    if is_last and not stash.size:
        return piece
    if stash.size < _LONGEST and not append(reader.arena, stash, piece):
        return NO_TEXT
    if not is_last and reader.envelope.is_whole:
        return NO_TEXT
    whole = contents(reader.arena, stash)
    stash.size = 0
    return whole


@inlined
def _parameter(data: Bytes, at: int) -> tuple[int, int]:
    """Where the content of the session's unit or parameter at `at` starts and ends."""
    if u8(data, at + 1) == 0xFF and at + 4 <= len(data):
        return at + 4, at + 4 + be16(data, at + 2)
    return at + 2, at + 2 + u8(data, at + 1)


@compiled
def _presented(data: Bytes) -> Bytes:
    return find(find(find(data, _ENCODED), _SEQUENCE), _SINGLE_TYPE)


@compiled
def application_data(reader: Reader, packet: Bytes) -> Bytes:
    """The application's message that a packet completes, or nothing."""
    data = _session_data(reader, packet)
    if len(data) < 4:
        return NO_TEXT
    if be32(data, 0) == _TRANSFER:
        return _presented(view(data, 4, len(data)))
    at = _parameter(data, 0)[0] if u8(data, 0) in (_CONNECT, _ACCEPT) else len(data)
    while at + 2 <= len(data):
        start, end = _parameter(data, at)
        if u8(data, at) in _USER_DATA:
            association = _presented(find(find(view(data, start, end), _SET), _NORMAL_MODE))
            information = find(split(association)[1], _USER_INFORMATION)
            return find(find(information, _EXTERNAL), _SINGLE_TYPE)
        at = end
    return NO_TEXT
