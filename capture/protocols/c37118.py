"""IEEE C37.118.2 synchrophasors. Only a stream's configuration frame says what its data means.

A configuration is kept for its sender and stream id, so it may come on another connection.
"""

import math

from capture.compiled.jit import (
    NO_TEXT,
    Bytes,
    be16,
    be32,
    compiled,
    decimal,
    inlined,
    le16,
    mix,
    put,
    text,
    u8,
    view,
)
from capture.compiled.stash import contents, replace
from capture.protocols.counters import counter_of, judge
from capture.protocols.fields import big_float, big_short, crc, crc_tables
from capture.protocols.message import (
    ANSWER,
    CLIENT,
    FOREIGN,
    MANAGEMENT,
    MORE,
    READ,
    REPLAY,
    SERVER,
    WRITE,
    Protocol,
    Reader,
    add_value,
    classify,
    note_of,
    set_unit,
    wants_values,
)

_SYNC, _BODY_AT, _SPACE = 0xAA, 14, 0x20
_DATA, _CAPABILITIES, _CONFIGURATION, _COMMAND, _CONFIGURATION_3 = 0, 2, 3, 4, 5
_POLAR, _FLOAT_PHASORS, _FLOAT_ANALOGUES, _FLOAT_FREQUENCY = 1, 2, 4, 8
_CRC = crc_tables(0x1021, reflected=False)
_MAGNITUDE, _ANGLE, _FREQUENCY, _ROCOF = map(text, (".magnitude", ".angle", "frequency", "rocof"))
_PHASOR, _ANALOGUE, _DIGITAL = map(text, ("phasor:", "analogue:", "digital:"))
# fmt: off
_FUNCTIONS = {
    0: "data", 1: "header", 2: "capabilities", 3: "configuration", 4: "command",
    5: "configuration 3",
}
# fmt: on


@inlined
def _checks(frame: Bytes) -> bool:
    return crc(_CRC, frame, 0, len(frame) - 2, 0xFFFF) == le16(frame, len(frame) - 2)


@inlined
def _measure(data: Bytes, strict: bool) -> int:
    if u8(data, 0) != _SYNC:
        return FOREIGN
    if len(data) < 16:
        return MORE
    length = be16(data, 2)
    if u8(data, 1) >> 4 > _CONFIGURATION_3 or length < 16:
        return FOREIGN
    if not strict:
        return length
    if not 1 <= u8(data, 1) & 15 <= 3 or u8(data, 10) & 0x80:  # The version, and a reserved bit
        return FOREIGN
    return MORE if len(data) < length else length if _checks(view(data, 0, length)) else FOREIGN


@compiled
def _name_end(configuration: Bytes, at: int, count: int) -> int:
    """Where `count` names end, which may be past the data. Only version 3 gives their lengths."""
    if u8(configuration, 1) >> 4 != _CONFIGURATION_3:
        return at + 16 * count
    while count and at < len(configuration):
        at, count = at + 1 + u8(configuration, at), count - 1
    return at + count


@compiled
def _add_channel(
    reader: Reader,
    configuration: Bytes,
    at: int,
    kind: Bytes,
    index: int,
    part: Bytes,
    value: float,
) -> None:
    """Add a value under the name at `at`, trimmed. A channel without one goes by its number."""
    end = _name_end(configuration, at, 1)
    at += u8(configuration, 1) >> 4 == _CONFIGURATION_3
    while at < end and u8(configuration, end - 1) <= _SPACE:
        end -= 1
    while at < end and u8(configuration, at) <= _SPACE:
        at += 1
    size = put(reader.scratch, 0, view(configuration, at, end) if at < end else kind)
    if at == end:
        size = decimal(reader.scratch, size, index)
    add_value(reader, view(reader.scratch, 0, put(reader.scratch, size, part)), -1, value)


@compiled
def _phasor(data: Bytes, at: int, form: int, scale: float, turn: float) -> tuple[float, float]:
    """The magnitude and the angle. `scale` and `turn` correct integers only."""
    if form & _FLOAT_PHASORS:
        first, second, scale, turn = big_float(data, at, 4), big_float(data, at + 4, 4), 1.0, 0.0
    elif form & _POLAR:
        first, second = float(be16(data, at)), big_short(data, at + 2) / 1e4
    else:
        first, second = float(big_short(data, at)), float(big_short(data, at + 2))
    if form & _POLAR:
        return first * scale, second - turn
    return math.hypot(first, second) * scale, math.atan2(second, first) - turn


@compiled
def _read_unit(
    reader: Reader, configuration: Bytes, start: int, data: Bytes, at: int, adding: bool
) -> tuple[int, int]:
    """Where one unit ends in the configuration and in the data, or -1. With `adding`, read it."""
    is_third = u8(configuration, 1) >> 4 == _CONFIGURATION_3
    id_at = _name_end(configuration, start, 1)
    form_at = id_at + (18 if is_third else 2)
    if form_at + 8 > len(configuration):
        return -1, -1
    form, phasors = be16(configuration, form_at), be16(configuration, form_at + 2)
    analogues, digitals = be16(configuration, form_at + 4), be16(configuration, form_at + 6)
    name_at = form_at + 8
    scales_at = _name_end(configuration, name_at, phasors + analogues + 16 * digitals)
    end = scales_at + 4 * (phasors + analogues + digitals) + 4
    end += 8 * phasors + 4 * analogues + 21 if is_third else 0
    phasor_size = 8 if form & _FLOAT_PHASORS else 4
    frequency_size = 4 if form & _FLOAT_FREQUENCY else 2
    analogue_size = 4 if form & _FLOAT_ANALOGUES else 2
    frequency_at = at + 2 + phasors * phasor_size
    analogues_at = frequency_at + 2 * frequency_size
    digitals_at = analogues_at + analogues * analogue_size
    data_end = digitals_at + 2 * digitals
    if end > len(configuration) or data_end > len(data):
        return -1, -1
    if not adding:
        return end, data_end

    set_unit(reader, NO_TEXT, be16(configuration, id_at))
    for index in range(phasors):
        if not wants_values(reader):
            return end, data_end
        scale, turn = (be32(configuration, scales_at + 4 * index) & 0xFFFFFF) / 1e5, 0.0
        if is_third:
            scale = big_float(configuration, scales_at + 12 * index + 4, 4)
            turn = big_float(configuration, scales_at + 12 * index + 8, 4)
        magnitude, angle = _phasor(data, at + 2 + index * phasor_size, form, scale, turn)
        _add_channel(reader, configuration, name_at, _PHASOR, index, _MAGNITUDE, magnitude)
        _add_channel(reader, configuration, name_at, _PHASOR, index, _ANGLE, angle)
        name_at = _name_end(configuration, name_at, 1)
    if form & _FLOAT_FREQUENCY:
        frequency, rocof = big_float(data, frequency_at, 4), big_float(data, frequency_at + 4, 4)
    else:
        nominal_mhz = 50_000 if be16(configuration, end - 4) & 1 else 60_000
        frequency = (nominal_mhz + big_short(data, frequency_at)) / 1000
        rocof = big_short(data, frequency_at + 2) / 100
    add_value(reader, _FREQUENCY, -1, frequency)
    add_value(reader, _ROCOF, -1, rocof)
    for index in range(analogues):
        place = analogues_at + index * analogue_size
        value = big_float(data, place, 4) if analogue_size == 4 else float(big_short(data, place))
        _add_channel(reader, configuration, name_at, _ANALOGUE, index, NO_TEXT, value)
        name_at = _name_end(configuration, name_at, 1)
    for index in range(digitals):
        add_value(reader, _DIGITAL, index, float(be16(data, digitals_at + 2 * index)))
    return end, data_end


@compiled
def _read_data(reader: Reader, configuration: Bytes, data: Bytes) -> None:
    """Add the values, if the frame has the size that the configuration gives it."""
    count_at = 20 if u8(configuration, 1) >> 4 == _CONFIGURATION_3 else 18
    for adding in (False, True):
        start, at = count_at + 2, _BODY_AT
        for _ in range(be16(configuration, count_at)):
            start, at = _read_unit(reader, configuration, start, data, at, adding)
            if start < 0:
                return
        if at + 2 != len(data):
            return


@compiled
def _read(reader: Reader, data: Bytes) -> None:
    message, envelope = reader.message, reader.envelope
    code, word, stream = u8(data, 1) >> 4, be16(data, _BODY_AT), be16(data, 4)
    message.malformed = envelope.is_whole and le16(data, len(data) - 2) != 0 and not _checks(data)
    set_unit(reader, NO_TEXT, stream)
    if code == _COMMAND:
        classify(message, code, MANAGEMENT if word <= 2 else READ if word <= 6 else WRITE)
        message.sent_by = CLIENT
        return
    classify(message, code, ANSWER)
    message.sent_by = SERVER
    if code == _DATA:
        message.refusal = word >> 14 != 0
        clock = counter_of(reader, mix(envelope.direction, stream))
        time = be32(data, 6) << 24 | be32(data, 10) & 0xFFFFFF
        judge(reader, clock, time, time < clock.last, False)
    if message.malformed or not envelope.is_whole:
        return
    note = note_of(reader, mix(envelope.sender, stream << 8 | _SYNC))
    if code == _DATA:
        configuration = contents(reader.arena, note.stash)
        if len(configuration):
            _read_data(reader, configuration, data)
    elif code >= _CAPABILITIES and len(data) >= 24 and envelope.origin != REPLAY:
        is_piece = code == _CONFIGURATION_3 and word != 0
        # What a unit could send says what it does send only until it has said that itself.
        if not is_piece and (code != _CAPABILITIES or note.detail <= _CAPABILITIES):
            replace(reader.arena, note.stash, data)
            note.detail = code


PROTOCOL = Protocol(
    "c37118", _measure, _read, _FUNCTIONS, tcp_ports=(4712, 4713), udp_ports=(4712, 4713)
)
