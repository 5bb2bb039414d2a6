"""MQTT 3.1, 3.1.1 and 5. A publication reports the numbers of its payload, under its topic."""

from capture.compiled.jit import Bytes, be16, be32, compiled, fingerprint, inlined, mix, u8, view
from capture.compiled.stash import contents, replace
from capture.protocols.json_values import read_json
from capture.protocols.message import (
    ANSWER,
    CLIENT,
    FOREIGN,
    MORE,
    REPLAY,
    REQUEST,
    Protocol,
    Reader,
    classify,
    note_of,
    set_unit,
)

_CONNECT, _CONNACK, _PUBLISH, _PUBACK, _PUBREC, _SUBSCRIBE, _SUBACK = 1, 2, 3, 4, 5, 8, 9
_NAMES = (int.from_bytes(b"MQTT"), int.from_bytes(b"MQIs"))
_FAILURE = 0x80
_FORMAT, _EXPIRY, _SUBSCRIPTION_ID, _ALIAS, _USER_PROPERTY = 1, 2, 11, 35, 38
_STRINGS = (3, 8, 9, _USER_PROPERTY)
_WILDCARDS = tuple(b"#+")
# fmt: off
_FUNCTIONS = {
    1: "connect", 2: "connection answer", 3: "publish", 4: "publication acknowledged",
    5: "publication received", 6: "publication released", 7: "publication complete", 8: "subscribe",
    9: "subscription answer", 10: "unsubscribe", 11: "unsubscription answer", 12: "ping",
    13: "ping answer", 14: "disconnect", 15: "authenticate",
}
# fmt: on


@compiled
def _integer(data: Bytes, at: int) -> tuple[int, int]:
    """A variable-length integer and where it ends, or -1 if it does not."""
    value = 0
    for index in range(min(4, len(data) - at)):
        byte = u8(data, at + index)
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, at + index + 1
    return -1, at


@inlined
def _string_end(data: Bytes, at: int) -> int:
    """Where the string at `at` ends, which may be past the data."""
    return at + 2 + (be16(data, at) if at + 2 <= len(data) else 0)


@compiled
def _confirm(data: Bytes, at: int, end: int) -> int:
    """Only a login, or a publication with a readable topic, is surely MQTT."""
    code = u8(data, 0) >> 4
    if end - at < 4:
        return FOREIGN
    if len(data) < at + 2:
        return MORE
    size = be16(data, at)
    if not 0 < size < min(256, end - at - 1) or (code == _CONNECT and size not in (4, 6)):
        return FOREIGN
    for place in range(at + 2, min(at + 2 + size, len(data))):
        if not 0x20 <= u8(data, place) < 0x7F or u8(data, place) in _WILDCARDS:
            return FOREIGN
    if len(data) < at + 2 + size:
        return MORE
    return end if code == _PUBLISH or be32(data, at + 2) in _NAMES else FOREIGN


@inlined
def _measure(data: Bytes, strict: bool) -> int:
    code, flags = u8(data, 0) >> 4, u8(data, 0) & 15
    if not code or (strict and code not in (_CONNECT, _PUBLISH)):
        return FOREIGN
    if flags & 6 == 6 if code == _PUBLISH else flags != (2 if code in (6, 8, 10) else 0):
        return FOREIGN
    length, at = _integer(data, 1)
    if length < 0:
        return MORE if len(data) < 5 else FOREIGN
    return _confirm(data, at, at + length) if strict else at + length


@compiled
def _properties(data: Bytes, start: int) -> tuple[int, int]:
    """Where a publication's properties end, or -1 if these are none; and its topic alias."""
    length, at = _integer(data, start)
    end, alias = at + length, 0
    if length < 0 or end > len(data):
        return -1, 0
    while at < end:
        name, at = u8(data, at), at + 1
        if name == _ALIAS and at + 2 <= end:
            alias, at = be16(data, at), at + 2
        elif name in (_FORMAT, _EXPIRY):
            at += 1 if name == _FORMAT else 4
        elif name == _SUBSCRIPTION_ID:
            at = _integer(data, at)[1]
        elif name in _STRINGS:
            at = _string_end(data, _string_end(data, at) if name == _USER_PROPERTY else at)
        else:
            return -1, 0
    return (end, alias) if at == end else (-1, 0)


@compiled
def _read_publication(reader: Reader, data: Bytes, at: int) -> None:
    message, envelope, topic_end = reader.message, reader.envelope, _string_end(data, at)
    body_at = topic_end + (2 if u8(data, 0) & 6 else 0)  # After any packet id.
    if body_at > len(data):
        return
    topic, alias = view(data, at + 2, topic_end), 0
    if envelope.dialect in (0, 5):  # If the login was missed, what parses as properties is that.
        end, alias = _properties(data, body_at)
        body_at = end if end >= 0 else len(data) if envelope.dialect else body_at
    if alias:
        note = note_of(reader, mix(envelope.direction, alias))
        if len(topic) == 0:
            topic = contents(reader.arena, note.stash)
        elif envelope.origin != REPLAY:
            replace(reader.arena, note.stash, topic)
    if len(topic) == 0:
        return
    name = mix(fingerprint(topic, 0, len(topic)), _PUBLISH)
    message.identity = 0 if envelope.from_server else name
    message.series = mix(name, envelope.receiver)  # The broker's copies are a series too.
    set_unit(reader, topic, -1)
    read_json(reader, view(data, body_at, len(data)))


@compiled
def _read_login(reader: Reader, data: Bytes, at: int) -> None:
    level_at = _string_end(data, at)
    at = level_at + 4
    if at >= len(data):
        return
    reader.envelope.dialect = u8(data, level_at) & 0x7F  # A bridge sets the top bit.
    if reader.envelope.dialect == 5:
        properties, at = _integer(data, at)
        at += max(properties, 0)
    end = _string_end(data, at)
    if at + 2 < end <= len(data):
        reader.message.identity = mix(fingerprint(data, at + 2, end), _CONNECT)


@compiled
def _read(reader: Reader, data: Bytes) -> None:
    message, code, at = reader.message, u8(data, 0) >> 4, _integer(data, 1)[1]
    message.is_login, message.is_subscription = code == _CONNECT, code == _SUBSCRIBE
    message.is_publication = code == _PUBLISH
    if message.is_login or message.is_subscription:
        message.sent_by = CLIENT
    is_request = message.sent_by == CLIENT or not reader.envelope.from_server
    classify(message, code, REQUEST if is_request else ANSWER)
    if code == _PUBLISH:
        _read_publication(reader, data, at)
    elif code == _CONNECT:
        _read_login(reader, data, at)
    elif code == _CONNACK:
        message.refusal = len(data) >= at + 2 and u8(data, at + 1) != 0
    elif len(data) > at + 2 and reader.envelope.is_whole:
        reason = u8(data, len(data) - 1 if code == _SUBACK else at + 2)
        message.refusal = code in (_PUBACK, _PUBREC, _SUBACK) and reason >= _FAILURE


PROTOCOL = Protocol("mqtt", _measure, _read, _FUNCTIONS, tcp_ports=(1883,), has_master=False)
