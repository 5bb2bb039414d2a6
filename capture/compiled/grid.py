"""The `grid` and `report` groups: what a row's messages say, whatever their protocol."""

import numpy as np

from capture.compiled.jit import Bytes, be32, compiled, inlined, mix, u8
from capture.compiled.records import MINUTE, SECOND
from capture.compiled.series import watch_publication, watch_registers
from capture.compiled.state import Flow, Signals, State
from capture.compiled.tables import add_to_rate, recall
from capture.features import REPORT_NUMBERS
from capture.protocols.message import COPY, MANAGEMENT, READ, REPLAY, WRITE, Message, Reader
from capture.protocols.registry import HAS_MASTER

_NAME_KEPT_FOR = 600 * SECOND
_LARGEST = float(np.finfo(np.float32).max)
_HTTP_ANSWER = int.from_bytes(b"HTTP")
_HTTP_METHODS = tuple(
    int.from_bytes(start)
    for start in (b"GET ", b"POST", b"PUT ", b"HEAD", b"DELE", b"OPTI", b"PATC")
)


@inlined
def _count_function(flow: Flow, message: Message) -> None:
    signals, code, kind = flow.signals, message.function, message.kind
    signals.grid_reads += kind == READ
    signals.grid_writes += kind == WRITE
    signals.grid_management += kind == MANAGEMENT
    if code < 0:
        return
    if kind >= flow.tally.function_rank:
        signals.grid_function_code, flow.tally.function_rank = code, kind
    word, bit = code >> 6, 1 << (code & 63)
    signals.grid_distinct_functions += not flow.functions[word] & bit
    flow.functions[word] |= bit


@inlined
def _claim_name(state: State, signals: Signals, digest: int) -> None:
    """A name belongs to the host that used it first, until that one falls silent."""
    sender, now = state.reader.envelope.sender, state.reader.envelope.now
    name = recall(state.names, digest, now)
    if name.sender == sender or now - name.seen > _NAME_KEPT_FOR:
        name.sender, name.seen = sender, now
    else:
        signals.mqtt_borrowed_names += 1


@inlined
def _watch_master(state: State, flow: Flow, now: int, writes: int) -> None:
    """A device's master is the client that came first, until that one falls silent."""
    connection, ends = flow.connection, flow.connection.key.ends
    client, server = ends[1 - connection.server].host, ends[connection.server].host
    device = recall(state.outstations, mix(server, connection.protocol), now)
    connection.second_master = device.master != client and now - device.seen <= MINUTE
    flow.signals.grid_second_master = connection.second_master
    if connection.second_master:
        rate = add_to_rate(device.other_writes, now / MINUTE, writes)
        flow.signals.second_master_writes_per_min = rate
    else:
        device.master, device.seen = client, now


@inlined
def _number(reader: Reader, index: int) -> float:
    """One that a column cannot hold is kept as 0."""
    value = reader.numbers[index]
    return value if index < reader.message.count and abs(value) <= _LARGEST else 0.0


@inlined
def _keep_report(reader: Reader, signals: Signals) -> None:
    signals.report_numbers = min(reader.message.count, REPORT_NUMBERS)
    signals.report_1, signals.report_2 = _number(reader, 0), _number(reader, 1)
    signals.report_3, signals.report_4 = _number(reader, 2), _number(reader, 3)
    signals.report_5, signals.report_6 = _number(reader, 4), _number(reader, 5)


@compiled
def count_message(state: State, flow: Flow) -> None:
    """Add the reader's message to the flow's row. However often it is seen, it counts once."""
    reader, signals = state.reader, flow.signals
    message, envelope = reader.message, reader.envelope
    is_copy = envelope.origin == COPY
    signals.grid_sequence_regressions += message.regressions
    if envelope.origin == REPLAY:
        return
    if message.count and not message.is_command and (envelope.is_altered or not is_copy):
        _keep_report(reader, signals)
    if is_copy or message.is_carrier:
        return
    signals.grid_messages += 1
    signals.grid_exceptions += message.refusal
    signals.grid_malformed += message.malformed
    signals.grid_sequence_jumps += message.jumps
    signals.modbus_quantity += message.quantity
    signals.mqtt_connects += message.is_login
    signals.mqtt_publishes += message.is_publication
    signals.mqtt_subscribes += message.is_subscription
    if message.kind:
        _count_function(flow, message)
    if message.target:
        known = recall(state.pairs, mix(message.target, envelope.sender), envelope.now)
        signals.modbus_new_targets += not known.seen
        known.seen = envelope.now
    if message.identity:
        _claim_name(state, signals, message.identity)
    if message.series and message.is_publication:
        watch_publication(state, flow)
    elif message.series:
        watch_registers(state, signals)
    if HAS_MASTER[flow.connection.protocol]:
        _watch_master(state, flow, envelope.now, int(message.kind == WRITE))


@compiled
def count_http(signals: Signals, payload: Bytes) -> None:
    """Count a request or an answer that starts a segment."""
    if len(payload) < 12:
        return
    start = be32(payload, 0)
    signals.http_requests += start in _HTTP_METHODS
    if start == _HTTP_ANSWER:
        status = 100 * (u8(payload, 9) & 15) + 10 * (u8(payload, 10) & 15) + (u8(payload, 11) & 15)
        signals.http_auth_failures += status in (401, 403)
        signals.http_errors += status >= 400 and status not in (401, 403)
