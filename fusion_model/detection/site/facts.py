"""Read a site's facts off its slices. No protocol is known here: the flow engine names them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Final, NamedTuple, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from capture.flows.readings import LISTS, entries
from capture.services import TCP_SERVICES, UDP_SERVICES
from fusion_model.inputs.matrix import Matrix
from fusion_model.inputs.slices import ADDRESS_COLUMNS, slice_seconds
from fusion_model.inputs.table import Table
from fusion_model.models.profile import Fact, Kind

_BETWEEN: Final = "\x1f"
_ODD: Final = 0x1E3779B97F4A7C15
_NUMBERS: Final = ("fwd_packets", "bwd_packets", "grid_malformed")
MALFORMED: Final = "malformed"
_TCP, _UDP = 6, 17
_FIRST_PASSING_PORT: Final = 32768
"""Ports from here up are drawn anew for each connection."""
_SERVED: Final = np.zeros(1 << 16, bool)
_SERVED[[*range(1024), *TCP_SERVICES, *UDP_SERVICES]] = True
ICMP_ANSWERS: Final = ("ecr_i", "urp_i", "urh_i")
"""ICMP that a host sends because of another's packet."""
# The last is mostly IPv6 finding its neighbours.
_UNASKED: Final = pa.array([*ICMP_ANSWERS, "oth_i"])
_ASKING: Final = pa.array(["read", "write", "disrupt", "request"])
_REPORT: Final = pa.array(["report"])


def key_of(fact: Fact) -> str:
    """A fact as `Facts.keys` spells it."""
    return _BETWEEN.join(fact[1:]).rstrip(_BETWEEN)


class Summary(NamedTuple):
    """For each key: its seconds, as in a `Habit`, and the bounds of its amounts."""

    first: NDArray[np.int64]
    last: NDArray[np.int64]
    seconds: NDArray[np.int64]
    longest_gap_s: NDArray[np.int64]
    low: NDArray[np.float64]
    high: NDArray[np.float64]


@dataclass(frozen=True)
class Facts:
    """The facts of one kind in some slices. A sighting has a key, a row, a second and an amount."""

    kind: Kind
    keys: list[str]
    codes: NDArray[np.int64]
    rows: NDArray[np.int64]
    seconds: NDArray[np.int64]
    amounts: NDArray[np.float64]

    def fact(self, code: int) -> Fact:
        """The fact that has this place in `keys`."""
        return Fact(self.kind, *self.keys[code].split(_BETWEEN, 4))

    @cached_property
    def order(self) -> NDArray[np.intp]:
        """The sightings by key, and then by time."""
        return np.lexsort((self.seconds, self.codes))

    def summary(self) -> Summary:
        """All of each key's sightings together."""
        codes, seconds = self.codes[self.order], self.seconds[self.order]
        amounts = self.amounts[self.order]
        starts = np.flatnonzero(np.diff(codes, prepend=-1))
        gaps = np.diff(seconds, prepend=0)
        gaps[starts] = 0
        return Summary(
            seconds[starts],
            np.maximum.reduceat(seconds, starts),
            np.add.reduceat(gaps > 0, starts) + 1,
            np.maximum.reduceat(gaps, starts),
            np.minimum.reduceat(amounts, starts),
            np.maximum.reduceat(amounts, starts),
        )


def naming(slices: Table, addresses: Sequence[str]) -> NDArray[np.bool_]:
    """Which slices have one of these addresses."""
    wanted = pa.array(addresses, pa.string())
    named = [_flags(pc.is_in(slices.rows[name], wanted)) for name in ADDRESS_COLUMNS]
    return np.asarray(np.any(named, axis=0))


def essentials(slices: Table) -> Table:
    """Bare slices with only the numbers that facts are read from."""
    return Table(slices.rows, Matrix(_NUMBERS, slices.numbers.lines(_NUMBERS)))


def facts_in(
    table: Table, chosen: NDArray[np.bool_] | None = None, kinds: Collection[Kind] = get_args(Kind)
) -> list[Facts]:
    """The facts that bare slices, or the `chosen` ones, show."""
    if chosen is not None and not chosen.all():
        table = table.take(np.flatnonzero(chosen))
    seconds, found = slice_seconds(table.rows), []
    readers = [read for read, given in _READERS.items() if not set(given).isdisjoint(kinds)]
    for kind, rows, amounts, parts in (each for read in readers for each in read(table)):
        if not len(rows) or kind not in kinds:
            continue
        codes, keys = _distinct(parts)
        if kind in ("conversation", "messages"):  # Their amount is a rate, over all connections.
            _, cells = np.unique(codes << 34 | seconds[rows], return_inverse=True)
            amounts = np.bincount(cells, amounts)[cells]
        found.append(Facts(kind, keys, codes, rows, seconds[rows], np.asarray(amounts, float)))
    return found


def _distinct(parts: list[Any]) -> tuple[NDArray[np.int64], list[str]]:
    """Each sighting's place among the distinct keys. Only those are spelt out, as they are few."""
    mixed: Any = 0
    for part in (each for each in parts if not isinstance(each, str)):
        mixed = mixed * _ODD + np.asarray(part.dictionary_encode().indices.fill_null(-1), np.int64)
    codes = np.asarray(pa.array(mixed).dictionary_encode().indices, np.int64)
    firsts = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
    words = [p if isinstance(p, str) else p.take(firsts).cast(pa.string()) for p in parts]
    joined = pc.binary_join_element_wise(*words, _BETWEEN, null_handling="replace")
    return codes, pc.utf8_rtrim(joined, _BETWEEN).to_pylist()


_Sightings = tuple[Kind, NDArray[np.int64], NDArray[Any], list[Any]]


def _of_flows(table: Table) -> Iterator[_Sightings]:
    rows, number = table.rows, table.numbers.line
    src, dst, src_mac, dst_mac, service = (
        _whole(rows[name]) for name in ("src_ip", "dst_ip", "src_mac", "dst_mac", "service")
    )
    has_ip, is_radio = _flags(src.is_valid()), _flags(pc.starts_with(service, "wifi"))
    for ip, mac, packets in ((src, src_mac, "fwd_packets"), (dst, dst_mac, "bwd_packets")):
        sent = np.flatnonzero(has_ip & _flags(mac.is_valid()) & (number(packets) > 0))
        yield "address", sent, np.zeros(len(sent)), [ip.take(sent), "", "", mac.take(sent)]

    protocol, src_port, dst_port = (
        np.asarray(rows[name]) for name in ("protocol", "src_port", "dst_port")
    )
    is_tcp, has_ports = protocol == _TCP, (protocol == _TCP) | (protocol == _UDP)
    # Without a handshake, the first sender may be the server: then the ports say which end it is.
    unsure = has_ports & ~(is_tcp & _flags(pc.not_equal(rows["flag"], "OTH")))
    src_serves, dst_serves = _SERVED[src_port], _SERVED[dst_port]
    turned = unsure & np.where(src_serves == dst_serves, src_port < dst_port, src_serves)
    port = np.where(turned, src_port, dst_port)
    ports = pc.if_else(port < _FIRST_PASSING_PORT, pa.array(port).cast(pa.string()), "high")
    transport = pc.if_else(is_tcp, "tcp", "udp")
    name = pc.if_else(has_ports, pc.binary_join_element_wise(transport, ports, "/"), service)
    opened = np.flatnonzero(has_ip & ~is_radio & ~_flags(pc.is_in(service, _UNASKED)))
    parts = [pc.if_else(turned, dst, src), pc.if_else(turned, src, dst), name]
    sent_packets = np.where(turned, number("bwd_packets"), number("fwd_packets"))
    yield "conversation", opened, sent_packets[opened], [each.take(opened) for each in parts]

    junk = opened[number("grid_malformed")[opened] > 0]
    yield "function", junk, junk * 0, [*(each.take(junk) for each in parts), MALFORMED, "request"]


def _of_messages(table: Table) -> Iterator[_Sightings]:
    slices = table.rows
    messages, rows = _entries(slices, "messages")
    ends = [
        _whole(pc.coalesce(slices[f"{end}_ip"], slices[f"{end}_mac"])) for end in ("src", "dst")
    ]
    hosts = pa.concat_arrays(ends).dictionary_encode()
    forward, protocol, function, action, unit, point = (
        _whole(messages[name])
        for name in ("forward", "protocol", "function", "action", "unit", "point")
    )
    is_forward = _flags(forward)
    pair = [*(hosts.take(rows + len(slices) * way) for way in (~is_forward, is_forward)), protocol]
    yield "messages", rows, np.asarray(messages["count"]), pair

    asks = np.flatnonzero(_is_one_of(action, _ASKING))
    yield "function", rows[asks], asks * 0, [each.take(asks) for each in (*pair, function, action)]

    # A report that nobody asked for addresses its unit: a topic, or a control block.
    is_report = _is_one_of(action, _REPORT)
    aims = np.flatnonzero(_flags(point.is_valid()) | is_report & _flags(unit.is_valid()))
    words = (each.take(aims).cast(pa.string()) for each in (action, point))
    detail = pc.binary_join_element_wise(*words, " ", null_handling="skip")
    parts = [*(each.take(aims) for each in (*pair, unit)), detail]
    yield "point", rows[aims], np.asarray(messages["points"])[aims], parts


def _of_readings(table: Table) -> Iterator[_Sightings]:
    readings, rows = _entries(table.rows, "readings")
    values, is_report = np.asarray(readings["value"]), _is_one_of(readings["kind"], _REPORT)
    kinds: tuple[tuple[Kind, str, Any], ...] = (
        ("report", "src_ip", is_report),
        ("command", "dst_ip", ~is_report),
    )
    for kind, device, own in kinds:
        places = np.flatnonzero(own & np.isfinite(values))
        names = (device, "protocol", "unit", "point")
        who, *rest = (_whole(readings[name]).take(places) for name in names)
        yield kind, rows[places], values[places], [who, "", *rest]


_READERS: Final = {
    _of_flows: ("address", "conversation", "function"),
    _of_messages: ("messages", "function", "point"),
    _of_readings: ("report", "command"),
}


def _entries(slices: pa.Table, name: str) -> tuple[pa.Table, NDArray[np.int64]]:
    """Stored flows have no lists, and show only hosts and conversations."""
    if name in slices.column_names:
        return entries(slices, name)
    return LISTS[name].empty_table(), np.empty(0, np.int64)


def _whole(column: Any) -> pa.Array:
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def _is_one_of(coded: Any, words: pa.Array) -> NDArray[np.bool_]:
    coded = _whole(coded)
    return np.asarray(_flags(pc.is_in(coded.dictionary, words))[np.asarray(coded.indices)])


def _flags(column: Any) -> NDArray[np.bool_]:
    return np.asarray(_whole(column).fill_null(False).to_numpy(zero_copy_only=False))
