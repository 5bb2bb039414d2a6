"""IEC 61850 GOOSE: a control block's data set, repeated with a state and a sequence number."""

from capture.compiled.jit import Bytes, compiled, fingerprint, inlined, view
from capture.protocols.ber import NO_TAG, add_members, measure_frame, split, unsigned
from capture.protocols.counters import counter_of, judge
from capture.protocols.message import Protocol, Reader, set_unit

_PDU, _CONTROL_BLOCK, _STATE, _SEQUENCE, _DATA = 0x61, 0x80, 0x85, 0x86, 0xAB
_LAST = 0xFFFFFFFF


@inlined
def _measure(data: Bytes, strict: bool) -> int:
    return measure_frame(data, _PDU)


@compiled
def _follow(reader: Reader, block: Bytes, state: int, sequence: int) -> None:
    """The numbers belong to the control block, so a second publisher of it breaks them."""
    counter = counter_of(reader, fingerprint(block, 0, len(block)))
    last_state, last_sequence = counter.last >> 32 & _LAST, counter.last & _LAST
    if state == last_state:
        step = 1 if last_sequence == _LAST else sequence - last_sequence
    else:
        step = 1 if last_state == _LAST else state - last_state
    known = counter.seen != 0
    judge(reader, counter, state << 32 | sequence, known and step < 0, known and step > 1)


@compiled
def _read(reader: Reader, data: Bytes) -> None:
    fields = split(view(data, 8, len(data)))[1]
    block, state, sequence = view(data, 0, 0), -1, -1
    while True:
        tag, content, fields = split(fields)
        if tag in (_DATA, NO_TAG):
            break
        block = content if tag == _CONTROL_BLOCK else block
        state = unsigned(content) & _LAST if tag == _STATE else state
        sequence = unsigned(content) & _LAST if tag == _SEQUENCE else sequence
    if len(block) == 0 or min(state, sequence) < 0:
        reader.message.malformed = reader.envelope.is_whole
        return
    _follow(reader, block, state, sequence)
    set_unit(reader, block, -1)
    reader.path.size = 0
    add_members(reader, content)


PROTOCOL = Protocol("goose", _measure, _read, {}, ether_type=0x88B8, has_master=False)
