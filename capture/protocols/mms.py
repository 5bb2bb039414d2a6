"""MMS, as IEC 61850 uses it: services, and the values of reads, writes and reports by name."""

from capture.compiled.jit import Bytes, be32, compiled, fingerprint, u8, view
from capture.compiled.stash import contents, replace
from capture.protocols.ber import (
    BIT_STRING,
    NO_TAG,
    add_data,
    add_members,
    find,
    has_bit,
    split,
    unsigned,
)
from capture.protocols.counters import follow_numbering
from capture.protocols.iso import application_data, measure_packet
from capture.protocols.message import (
    ANSWER,
    CLIENT,
    MANAGEMENT,
    READ,
    SERVER,
    WRITE,
    Protocol,
    Reader,
    classify,
    note_of,
    set_target,
    set_unit,
)
from capture.protocols.paths import add_index, add_key, name_of
from capture.protocols.requests import NO_REQUEST, answer, ask

_REQUEST, _RESPONSE, _ERROR, _UNCONFIRMED, _REJECT = range(5)
_CANCEL, _INITIATE, _CONCLUDE = 5, 8, 11  # Each is followed by its response and its error.
_READ, _WRITE = 4, 5
_READS = (0, 1, 2, _READ, 6, 12, 37, 45, 65, 72, 73, 74, 77)  # Status, names, journals and files
_WRITES = (_WRITE, 26, 27, 28, 36, 46, 66, 75, 76)  # With downloads, and changes to files
_DISRUPTIVE = (26, 36, 41, 43, 44, 76)
_OTHER_FUNCTIONS = 128  # Added to the type of a message that names no service.
_VARIABLES, _LIST_NAME, _SPECIFICATION, _RESULTS, _FAILURE = 0xA0, 0xA1, 0xA1, 0xA1, 0x80
_IN_DOMAIN, _MODIFIERS = 0xA1, 0x30
_REPORT = int.from_bytes(b"\x03RPT")
_HAS_REFERENCES = 5
# fmt: off
_FUNCTIONS = {
    0: "status", 1: "get name list", 2: "identify", 3: "rename", 4: "read", 5: "write",
    6: "get variable attributes", 11: "define variable list", 12: "get variable list attributes",
    13: "delete variable list", 26: "start download", 27: "download segment", 28: "end download",
    29: "start upload", 30: "upload segment", 31: "end upload", 36: "delete domain",
    37: "get domain attributes", 40: "start", 41: "stop", 42: "resume", 43: "reset", 44: "kill",
    46: "obtain file", 65: "read journal", 66: "write journal", 72: "open file", 73: "read file",
    74: "close file", 75: "rename file", 76: "delete file", 77: "list files", 130: "error",
    131: "report", 132: "reject", 133: "cancel", 136: "initiate", 137: "initiation answer",
    138: "initiation error", 139: "conclude", 140: "conclusion answer",
}
# fmt: on


@compiled
def _go_to(reader: Reader, name: Bytes) -> bool:
    """Make an object's name the unit and the path. False if it is no name."""
    tag, item, _ = split(name)
    domain = view(name, 0, 0)
    if tag == _IN_DOMAIN:
        _, domain, item = split(item)
        item = split(item)[1]
    set_unit(reader, domain, -1)
    reader.path.size = 0
    add_key(reader.path, item)
    return len(item) > 0


@compiled
def _add_variables(reader: Reader, specification: Bytes, values: Bytes) -> None:
    """Add values to the variables that a specification lists, or to the list that it names."""
    tag, variables, _ = split(specification)
    if tag == _LIST_NAME and _go_to(reader, variables):
        add_members(reader, values)
    while tag == _VARIABLES and len(variables):
        _, variable, variables = split(variables)
        type_, value, values = split(values)
        kind, name, part = split(variable)
        if kind == _VARIABLES and len(part) == 0 and _go_to(reader, name):
            add_data(reader, type_, value)


@compiled
def _add_report(reader: Reader, values: Bytes) -> None:
    """An IEC 61850 report: its id, options and header, which members it has, and their values."""
    _, identity, values = split(values)
    _, options, values = split(values)
    tag, included, values = split(values)
    while tag not in (BIT_STRING, NO_TAG):
        tag, included, values = split(values)
    members, references = 8 * len(included) - 8, values
    if has_bit(options, _HAS_REFERENCES):
        for member in range(members):
            values = split(values)[2] if has_bit(included, member) else values
    set_unit(reader, identity, -1)
    for member in range(members):
        if has_bit(included, member):
            reader.path.size = 0
            if has_bit(options, _HAS_REFERENCES):
                _, reference, references = split(references)
                add_key(reader.path, reference)
            else:
                add_index(reader.path, member)
            tag, value, values = split(values)
            add_data(reader, tag, value)


@compiled
def _name_first(reader: Reader, specification: Bytes) -> None:
    """Say what a read asks for."""
    tag, variables, _ = split(specification)
    name = split(split(variables)[1])[1] if tag == _VARIABLES else variables
    count = 0
    while tag == _VARIABLES and len(variables):
        variables, count = split(variables)[2], count + 1
    if _go_to(reader, name):
        set_target(reader, name_of(reader.path), -1, count)


@compiled
def _has_failure(results: Bytes) -> bool:
    return len(find(results, _FAILURE)) > 0


@compiled
def _read_request(reader: Reader, number: int, service: int, body: Bytes) -> None:
    kind = READ if service in _READS else WRITE if service in _WRITES else MANAGEMENT
    classify(reader.message, service, kind)
    reader.message.is_disruptive = service in _DISRUPTIVE
    follow_numbering(reader, reader.envelope.direction, number & 0xFFFFFFFF, 1 << 32)
    if service == _READ:
        specification = find(body, _SPECIFICATION)
        key = fingerprint(specification, 0, len(specification)) & (1 << 62) - 1
        replace(reader.arena, note_of(reader, key).stash, specification)
        ask(reader, number, key)
        _name_first(reader, specification)
    elif service == _WRITE:
        reader.message.is_command = True
        _add_variables(reader, body, split(split(body)[2])[1])


@compiled
def _read_response(reader: Reader, number: int, service: int, body: Bytes) -> None:
    classify(reader.message, service, ANSWER)
    if service == _WRITE:
        reader.message.refusal = _has_failure(body)
    elif service == _READ:
        results, key = find(body, _RESULTS), answer(reader, number)
        reader.message.refusal = _has_failure(results)
        specification = find(body, _VARIABLES)  # The server repeats it only if it was asked to.
        if len(specification) == 0 and key != NO_REQUEST:
            specification = contents(reader.arena, note_of(reader, key).stash)
        _add_variables(reader, specification, results)


@compiled
def _read(reader: Reader, packet: Bytes) -> None:
    message = reader.message
    tag, content, _ = split(application_data(reader, packet))
    type_ = tag & 0x1F
    if tag >> 6 != 2 or type_ > _CONCLUDE + 2:
        message.is_carrier = True
    elif type_ in (_REQUEST, _RESPONSE):
        _, number, rest = split(content)
        tag, body, rest = split(rest)
        if tag == _MODIFIERS:
            tag, body, rest = split(rest)
        service = tag & (0x7F if tag > 0xFF else 0x1F)
        if tag == NO_TAG:
            message.malformed = reader.envelope.is_whole
        elif type_ == _REQUEST:
            _read_request(reader, unsigned(number), service, body)
        else:
            _read_response(reader, unsigned(number), service, body)
        message.sent_by = CLIENT if type_ == _REQUEST else SERVER
    else:
        asks = type_ in (_CANCEL, _INITIATE, _CONCLUDE)
        classify(message, _OTHER_FUNCTIONS + type_, MANAGEMENT if asks else ANSWER)
        message.sent_by = CLIENT if asks else SERVER
        message.refusal = type_ in (_ERROR, _REJECT, _CANCEL + 2, _INITIATE + 2, _CONCLUDE + 2)
        if type_ == _UNCONFIRMED:
            report = find(content, _VARIABLES)
            values = split(split(report)[2])[1]
            if len(report) >= 7 and u8(report, 0) == _LIST_NAME and be32(report, 3) == _REPORT:
                _add_report(reader, values)
            else:
                _add_variables(reader, report, values)


PROTOCOL = Protocol("mms", measure_packet, _read, _FUNCTIONS, tcp_ports=(102,))
