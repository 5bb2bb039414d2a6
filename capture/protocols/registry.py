"""The list of protocols, and compiled functions that call the right one."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from capture.compiled.jit import Bytes, compiled, inlined
from capture.compiled.packet import TCP, UDP, Key
from capture.protocols import c37118, dnp3, goose, iec104, mms, modbus, mqtt, sampled_values
from capture.protocols.message import FOREIGN

PROTOCOLS = (
    modbus.PROTOCOL,
    dnp3.PROTOCOL,
    iec104.PROTOCOL,
    mqtt.PROTOCOL,
    c37118.PROTOCOL,
    mms.PROTOCOL,
    goose.PROTOCOL,
    sampled_values.PROTOCOL,
)
UNKNOWN = -1
"""A protocol is its place in the list, or this."""

HAS_MASTER = np.array([each.has_master for each in PROTOCOLS])
_ETHER_TYPES = np.array([each.ether_type or -1 for each in PROTOCOLS])
_BY_PORT = np.full((2, 1 << 16), UNKNOWN, np.int8)
for _number, _each in enumerate(PROTOCOLS):
    _BY_PORT[0, list(_each.tcp_ports)] = _BY_PORT[1, list(_each.udp_ports)] = _number


def _one_of(functions: Sequence[Callable[[Any, Any], Any]]) -> Callable[[int, Any, Any], Any]:
    first = functions[0]
    if len(functions) == 1:
        return inlined(lambda _number, a, b: first(a, b))
    rest = _one_of(functions[1:])
    return inlined(lambda number, a, b: rest(number - 1, a, b) if number else first(a, b))


def _recogniser(number: int) -> Callable[[Bytes, int], tuple[int, int]]:
    if number == len(PROTOCOLS):
        return inlined(lambda _data, _transport: (UNKNOWN, FOREIGN))
    own, rest = PROTOCOLS[number].measure, _recogniser(number + 1)
    over_tcp, over_udp = bool(PROTOCOLS[number].tcp_ports), bool(PROTOCOLS[number].udp_ports)

    @inlined
    def try_from_here(data: Bytes, transport: int) -> tuple[int, int]:
        length = own(data, True) if (over_tcp if transport == TCP else over_udp) else FOREIGN
        if length > 0:
            return number, length
        other, other_length = rest(data, transport)
        return other, max(other_length, length)

    return try_from_here


_measure = _one_of([each.measure for each in PROTOCOLS])
_recognise = _recogniser(0)
read = _one_of([each.read for each in PROTOCOLS])
"""`read(protocol, reader, data)`: see `Protocol`."""


@compiled
def measure(protocol: int, data: Bytes, strict: bool) -> int:
    """See `Protocol`. `data` is not empty."""
    length: int = _measure(protocol, data, strict)
    return length


@compiled
def recognise(data: Bytes, transport: int) -> tuple[int, int]:
    """The protocol and length of the message that starts `data`, or `UNKNOWN` and why not."""
    return _recognise(data, transport)


@compiled
def expected_protocol(key: Key, server: int) -> int:
    """The protocol that a flow's ports or EtherType stand for."""
    if key.protocol in (TCP, UDP):
        table = 0 if key.protocol == TCP else 1
        return int(_BY_PORT[table, key.ends[server].port])
    for number in range(len(_ETHER_TYPES)):
        if key.ether_type == _ETHER_TYPES[number]:
            return number
    return UNKNOWN
