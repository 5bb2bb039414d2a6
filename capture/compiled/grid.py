"""The `grid` group: the headers of Modbus/TCP, MQTT, IEC 104, DNP3, C37.118 and HTTP messages.

Each reader gets the captured bytes from the start of a message, and returns the message's whole
length, `_INCOMPLETE` when the header is cut short, or `_FOREIGN` when it is not that protocol.
"""

from capture.compiled.jit import Bytes, be16, be32, compiled, fingerprint, le16, mix, u8
from capture.compiled.packet import TCP, Packet
from capture.compiled.readings import watch_registers, watch_text
from capture.compiled.records import MINUTE, SECOND
from capture.compiled.reports import keep_c37118, keep_dnp3, keep_iec104
from capture.compiled.state import Flow, State
from capture.compiled.tables import add_to_rate, recall
from capture.services import SERVICES

_MODBUS, _MQTT, _IEC104, _DNP3, _C37118, _HTTP = (
    SERVICES.index(name) for name in ("modbus", "mqtt", "iec104", "dnp3", "c37118", "http")
)
_INCOMPLETE, _FOREIGN = 0, -1
# Kinds of message, from the least telling to the most.
_REPORT, _REQUEST, _READ, _MANAGEMENT, _WRITE = range(1, 6)
_NAME_KEPT_FOR = 600 * SECOND
_HTTP_ANSWER = int.from_bytes(b"HTTP")
_HTTP_METHODS = tuple(
    int.from_bytes(start)
    for start in (b"GET ", b"POST", b"PUT ", b"HEAD", b"DELE", b"OPTI", b"PATC")
)


@compiled
def _note(flow: Flow, code: int, kind: int) -> None:
    signals = flow.signals
    signals.grid_reads += kind == _READ
    signals.grid_writes += kind == _WRITE
    signals.grid_management += kind == _MANAGEMENT
    if kind >= flow.tally.function_rank:
        signals.grid_function_code, flow.tally.function_rank = code, kind
    word, bit = code >> 6, 1 << (code & 63)
    signals.grid_distinct_functions += not flow.functions[word] & bit
    flow.functions[word] |= bit


@compiled
def _follow_counter(flow: Flow, packet: Packet, way: int, number: int, modulus: int) -> None:
    """Check a counter that should start at 0 or 1 and go up by 1. Some senders never move it."""
    side, signals = flow.connection.sides[way], flow.signals
    step = (number - side.message_counter) & modulus - 1
    if side.has_counter and step >= modulus // 2:
        signals.grid_sequence_regressions += 1
    elif side.has_counter or side.sent_syn:
        signals.grid_sequence_jumps += step > 1
    if not packet.stale:
        side.message_counter, side.has_counter = number, True


@compiled
def _modbus(state: State, flow: Flow, packet: Packet, message: Bytes, way: int) -> int:
    if len(message) < 8:
        return _INCOMPLETE
    length, code, signals = be16(message, 4), u8(message, 7), flow.signals
    if be16(message, 2) or not 2 <= length <= 254:
        return _FOREIGN
    if way == flow.connection.server:
        signals.grid_exceptions += code >> 7
        _note(flow, code & 0x7F, _REPORT)
        answers_last = be16(message, 0) == flow.connection.sides[1 - way].message_counter
        if code in (3, 4) and answers_last and flow.connection.request:
            registers = message[9 : 6 + length]
            watch_registers(state, signals, flow.connection.request, packet.now, registers)
        return 6 + length
    if code in (5, 6, 15, 16, 21, 22, 23):
        _note(flow, code, _WRITE)
    else:
        _note(flow, code, _READ if code in (1, 2, 3, 4, 20, 24) else _MANAGEMENT)
    _follow_counter(flow, packet, way, be16(message, 0), 1 << 16)
    target = be16(message, 6) << 16  # The unit and the function.
    if min(len(message), 6 + length) >= 12 and code in (1, 2, 3, 4, 5, 6, 15, 16, 22, 23):
        target |= be16(message, 8)
        signals.modbus_quantity += 1 if code in (5, 6, 22) else be16(message, 10)
    ends = packet.key.ends
    request = flow.connection.request = mix(ends[1].host, target)
    known = recall(state.pairs, mix(request, ends[0].host), packet.now)
    signals.modbus_new_targets += not known.seen
    known.seen = packet.now
    return 6 + length


@compiled
def _mqtt_integer(message: Bytes, at: int) -> tuple[int, int]:
    """A variable-length integer and where it ends, or -1 if it does not."""
    value = 0
    for index in range(min(4, len(message) - at)):
        byte = u8(message, at + index)
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, at + index + 1
    return -1, at


@compiled
def _mqtt_name(message: Bytes, at: int) -> int:
    """The hash of a topic or client id, or 0 if there is none."""
    if at + 2 > len(message) or not 0 < be16(message, at) <= len(message) - at - 2:
        return 0
    return mix(fingerprint(message, at + 2, at + 2 + be16(message, at)), u8(message, 0) >> 4)


@compiled
def _claim_name(state: State, flow: Flow, packet: Packet, digest: int) -> None:
    """A name belongs to the host that used it first, until that one falls silent."""
    if not digest:
        return
    name = recall(state.names, digest, packet.now)
    sender = packet.key.ends[0].host
    if name.sender == sender or packet.now - name.seen > _NAME_KEPT_FOR:
        name.sender, name.seen = sender, packet.now
    else:
        flow.signals.mqtt_borrowed_names += 1


@compiled
def _mqtt(state: State, flow: Flow, packet: Packet, message: Bytes, way: int) -> int:
    connect, connack, publish, subscribe, suback = 1, 2, 3, 8, 9
    code, flags, signals = u8(message, 0) >> 4, u8(message, 0) & 15, flow.signals
    if not code or (code != publish and flags != (2 if code in (6, 8, 10) else 0)):
        return _FOREIGN
    length, at = _mqtt_integer(message, 1)
    if length < 0:
        return _INCOMPLETE if len(message) < 5 else _FOREIGN
    from_client, end = way != flow.connection.server, at + length
    _note(flow, code, _REQUEST if from_client else _REPORT)
    signals.mqtt_connects += code == connect
    signals.mqtt_publishes += code == publish
    signals.mqtt_subscribes += code == subscribe
    if code == publish:
        topic = _mqtt_name(message, at)
        if from_client:
            _claim_name(state, flow, packet, topic)
        if topic and end <= len(message):
            body_at = at + 2 + be16(message, at) + (2 if flags & 6 else 0)  # After any packet id.
            series = mix(topic, packet.key.ends[1].host)  # The broker's copies are a series too.
            watch_text(state, flow, series, packet.now, message[body_at:end])
    elif code == connect and at + 2 <= len(message):
        level_at = at + 2 + be16(message, at)
        at = level_at + 4
        if at < len(message) and u8(message, level_at) == 5:
            properties, at = _mqtt_integer(message, at)
            at += max(properties, 0)
        _claim_name(state, flow, packet, _mqtt_name(message, at))
    elif length >= 2 and end <= len(message):
        signals.grid_exceptions += code == connack and u8(message, at + 1) != 0
        signals.grid_exceptions += code == suback and u8(message, end - 1) >= 0x80
    return end


@compiled
def _iec104(flow: Flow, packet: Packet, message: Bytes, way: int) -> int:
    if u8(message, 0) != 0x68:
        return _FOREIGN
    if len(message) < 6:
        return _INCOMPLETE
    length, control = u8(message, 1), u8(message, 2)
    if length < (4 if control & 1 else 7):
        return _FOREIGN
    if control & 1:  # Not an information frame: of these, only STARTDT and STOPDT ask anything.
        flow.signals.grid_management += control in (0x07, 0x13)
    elif len(message) >= 9:
        code, cause = u8(message, 6), u8(message, 8)
        if way == flow.connection.server:
            kind = _REPORT
            keep_iec104(flow.signals, message[: 2 + length])
        elif 45 <= code <= 64 or 110 <= code <= 113:
            kind = _WRITE
        else:
            kind = _READ if 100 <= code <= 102 else _MANAGEMENT if 103 <= code <= 107 else _REQUEST
        _note(flow, code, kind)
        flow.signals.grid_exceptions += cause & 0x40 != 0 or 44 <= cause & 0x3F <= 47
        _follow_counter(flow, packet, way, le16(message, 2) >> 1, 1 << 15)
    return 2 + length


@compiled
def _dnp3(flow: Flow, packet: Packet, message: Bytes, way: int) -> int:
    if len(message) < 3:
        return _INCOMPLETE
    data = u8(message, 2) - 5
    if be16(message, 0) != 0x0564 or data < 0:
        return _FOREIGN
    length = 10 + data + 2 * ((data + 15) // 16)
    if data >= 3 and len(message) >= 15 and u8(message, 10) & 0x40:  # A first transport segment
        code = u8(message, 12)
        if code == 0 or code >= 129:  # A confirmation or a response
            _note(flow, code, _REPORT)
            flow.signals.grid_exceptions += code != 0 and data >= 5 and u8(message, 14) & 7 != 0
            if code and length <= len(message):
                keep_dnp3(flow.signals, message, data)
        else:
            _note(flow, code, _READ if code == 1 else _WRITE if code <= 6 else _MANAGEMENT)
            _follow_counter(flow, packet, way, u8(message, 11) & 15, 16)
    return length


@compiled
def _c37118(flow: Flow, packet: Packet, message: Bytes, way: int) -> int:
    data_frame, command_frame = 0, 4
    if u8(message, 0) != 0xAA:
        return _FOREIGN
    if len(message) < 16:
        return _INCOMPLETE
    code, length, word = u8(message, 1) >> 4, be16(message, 2), be16(message, 14)
    if code > 5 or length < 16:
        return _FOREIGN
    if code == command_frame:
        _note(flow, code, _MANAGEMENT if word <= 2 else _READ if word <= 6 else _WRITE)
    else:
        _note(flow, code, _REPORT)
    if code == data_frame:
        side, time = (
            flow.connection.sides[way],
            be32(message, 6) << 24 | be32(message, 10) & 0xFFFFFF,
        )
        flow.signals.grid_exceptions += word >> 14 != 0
        flow.signals.grid_sequence_regressions += time < side.message_counter
        if not packet.stale:
            side.message_counter = time
        keep_c37118(flow.signals, message[16 : length - 2])
    return length


@compiled
def _http(flow: Flow, payload: Bytes) -> None:
    if len(payload) < 12:
        return
    start, signals = be32(payload, 0), flow.signals
    signals.http_requests += start in _HTTP_METHODS
    if start == _HTTP_ANSWER:
        status = 100 * (u8(payload, 9) & 15) + 10 * (u8(payload, 10) & 15) + (u8(payload, 11) & 15)
        signals.http_auth_failures += status in (401, 403)
        signals.http_errors += status >= 400 and status not in (401, 403)


@compiled
def _message(state: State, flow: Flow, packet: Packet, message: Bytes, way: int) -> int:
    service = flow.connection.service
    if service == _MODBUS:
        return _modbus(state, flow, packet, message, way)
    if service == _MQTT:
        return _mqtt(state, flow, packet, message, way)
    if service == _IEC104:
        return _iec104(flow, packet, message, way)
    if service == _DNP3:
        return _dnp3(flow, packet, message, way)
    return _c37118(flow, packet, message, way)


@compiled
def _watch_master(state: State, flow: Flow, now: int, writes: int) -> None:
    """A device's master is the client that came first, until that one falls silent."""
    connection, ends = flow.connection, flow.connection.key.ends
    client, server = ends[1 - connection.server].host, ends[connection.server].host
    device = recall(state.outstations, mix(server, connection.service), now)
    connection.second_master = device.master != client and now - device.seen <= MINUTE
    flow.signals.grid_second_master = connection.second_master
    if connection.second_master:
        rate = add_to_rate(device.other_writes, now / MINUTE, writes)
        flow.signals.second_master_writes_per_min = rate
    else:
        device.master, device.seen = client, now


@compiled
def watch_messages(state: State, flow: Flow, packet: Packet, frame: Bytes, way: int) -> None:
    """Count the messages that start in a packet. Relayed and resent copies count once."""
    if packet.relayed or packet.keep_alive or (packet.retransmitted and not packet.stale):
        return
    service, side = flow.connection.service, flow.connection.sides[way]
    payload = frame[packet.payload_at : packet.payload_end]
    if service == _HTTP:
        _http(flow, payload)
    if service not in (_MODBUS, _MQTT, _IEC104, _DNP3, _C37118):
        return
    is_stream = packet.key.protocol == TCP and not packet.stale
    rest = 0 if not is_stream else -1 if packet.after_gap else side.message_rest
    at, in_step, writes = max(rest, 0), rest >= 0, flow.signals.grid_writes
    while at < len(payload):
        length = _message(state, flow, packet, payload[at:], way)
        if length <= 0:
            flow.signals.grid_malformed += in_step and length == _FOREIGN
            in_step = length == _FOREIGN and in_step
            at = packet.payload_bytes
            break
        flow.signals.grid_messages += 1
        at, in_step = at + length, True
    if is_stream:
        side.message_rest = max(at - packet.payload_bytes, -1) if in_step else -1
    if service != _MQTT:
        _watch_master(state, flow, packet.now, flow.signals.grid_writes - writes)
