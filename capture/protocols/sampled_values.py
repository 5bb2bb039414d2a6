"""IEC 61850-9-2 sampled values. Their counters are followed, and their samples are not read."""

from capture.compiled.jit import Bytes, compiled, fingerprint, inlined, mix, view
from capture.protocols.ber import NO_TAG, find, measure_frame, split, unsigned
from capture.protocols.counters import follow_numbering
from capture.protocols.message import Protocol, Reader, set_unit

_PDU, _UNITS, _STREAM, _COUNTER = 0x60, 0xA2, 0x80, 0x82


@inlined
def _measure(data: Bytes, strict: bool) -> int:
    return measure_frame(data, _PDU)


@compiled
def _read(reader: Reader, data: Bytes) -> None:
    units = find(split(view(data, 8, len(data)))[1], _UNITS)
    reader.message.malformed = len(units) == 0 and reader.envelope.is_whole
    while True:
        tag, unit, units = split(units)
        if tag == NO_TAG:
            return
        stream, count = find(unit, _STREAM), find(unit, _COUNTER)
        set_unit(reader, stream, -1)
        if len(count):  # It starts over each second, at a rate that the frame need not give.
            key = mix(fingerprint(stream, 0, len(stream)), _PDU)
            follow_numbering(reader, key, unsigned(count) & 0xFFFF, 1 << 16)


PROTOCOL = Protocol("sampled_values", _measure, _read, {}, ether_type=0x88BA, has_master=False)
