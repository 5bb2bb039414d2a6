"""KDD-style features: the service, and counts over two windows of recently opened connections.

A row sees the other connections as they stood at its first packet, and its own as it stands at
its last. The counts are kept up to date as connections enter, change and leave, so a flood costs
the same for each connection as a quiet network does.
"""

import numpy as np

from capture.compiled.jit import compiled, copy, inlined, mix
from capture.compiled.packet import (
    EAPOL,
    ICMP,
    IS_ARP,
    IS_ICMP,
    IS_TCP,
    IS_UDP,
    IS_WIFI,
    NO_PROTOCOL,
    SYN,
    Packet,
)
from capture.compiled.records import SECOND
from capture.compiled.state import OPENINGS, Connection, Counts, Flow, Kdd, Opening, Windows
from capture.compiled.tables import insert, remove
from capture.compiled.tcp import REJECTION, SYN_ERROR
from capture.protocols.registry import PROTOCOLS
from capture.services import ICMP_SERVICES, ICMPV6_SERVICES, SERVICES, TCP_SERVICES, UDP_SERVICES

_RECENT, _PAST = 0, 1
_MOST_RECENT, _MOST_PAST = 511, 255
_WINDOW_AGES = (2 * SECOND, 600 * SECOND)
_WINDOW_LENGTHS = (OPENINGS - 1, _MOST_PAST - 1)  # The connection itself makes one more.
_HOST, _SERVICE, _HOST_AND_SERVICE, _HOST_AND_PORT = range(4)

_OTHER, _PRIVATE, _OTHER_ICMP, _HOST_UNREACHABLE, _ARP, _EAPOL, _WIFI = (
    SERVICES.index(name)
    for name in ("other", "private", "oth_i", "urh_i", "arp", "eapol", "wifi_management")
)
_SPOKEN = np.array(
    [SERVICES.index(each.name) if each.name in SERVICES else 0 for each in PROTOCOLS]
)
_LAST_NAMED = max(TCP_SERVICES | UDP_SERVICES)
_NAMED = np.zeros((4, _LAST_NAMED + 1), np.int8)
for _row, _services in enumerate((TCP_SERVICES, UDP_SERVICES, ICMP_SERVICES, ICMPV6_SERVICES)):
    _NAMED[_row, list(_services)] = [SERVICES.index(name) for name in _services.values()]


@compiled
def _named(table: int, number: int) -> int:
    return int(_NAMED[table, number]) if number <= _LAST_NAMED else _OTHER


@compiled
def name_service(connection: Connection, packet: Packet) -> None:
    """Set the service of a new connection, and which side offers it."""
    key, service = connection.key, _OTHER
    connection.server = 1
    if key.protocol_type in (IS_TCP, IS_UDP):
        table, port = 0 if key.protocol_type == IS_TCP else 1, key.ends[1].port
        service = _named(table, port)
        if not service and not packet.flags & SYN and _named(table, key.ends[0].port):
            service, connection.server = _named(table, key.ends[0].port), 0  # The server began.
        elif not service and not 1024 <= port < 49152:
            service = _PRIVATE
    elif key.protocol_type == IS_ICMP:
        service = _named(2 if key.protocol == ICMP else 3, packet.icmp_type)
        if key.protocol == ICMP and packet.icmp_type == 3 and packet.icmp_code == 1:
            service = _HOST_UNREACHABLE
        elif not service:
            service = _OTHER_ICMP
    elif key.protocol_type == IS_ARP:
        service = _ARP
    elif key.ether_type == EAPOL:
        service = _EAPOL
    elif key.protocol_type == IS_WIFI:
        service = _WIFI + key.wifi_type
    connection.service = service


@inlined
def _group_hash(connection: Connection, kind: int) -> int:
    key = connection.key
    detail = key.ends[0].port if kind == _HOST_AND_PORT else connection.service
    host = 0 if kind == _SERVICE else key.ends[1].host
    return mix(host, kind if kind == _HOST else detail << 2 | kind)


@inlined
def _find(windows: Windows, hash_: int) -> int:
    """The group with this hash, or the empty group 0."""
    index = windows.buckets[hash_ & OPENINGS - 1] + 0
    while index and windows.groups[index].hash != hash_:
        index = windows.groups[index].chain
    return index


@inlined
def _count(windows: Windows, opening: Opening, window: int, step: int) -> None:
    """Add a connection to a window's counts, or with a step of -1 take it out."""
    for kind in range(4):
        counts = windows.groups[opening.groups[kind]].windows[window]
        counts.connections += step
        counts.syn_errors += step * (opening.error == SYN_ERROR)
        counts.rejections += step * (opening.error == REJECTION)
    pair = windows.groups[opening.groups[_HOST_AND_SERVICE]].windows[window]
    if pair.connections == (step > 0):
        windows.groups[opening.groups[_HOST]].windows[window].distinct += step
        windows.groups[opening.groups[_SERVICE]].windows[window].distinct += step


@compiled
def _slide(windows: Windows, window: int, clock: int) -> None:
    while windows.tails[window] < windows.opened:
        tail = windows.tails[window]
        opening = windows.openings[tail & OPENINGS - 1]
        fits = windows.opened - tail <= _WINDOW_LENGTHS[window]
        if fits and 0 <= clock - opening.time <= _WINDOW_AGES[window]:
            return
        _count(windows, opening, window, -1)
        windows.tails[window] += 1
        for kind in range(4):
            index = opening.groups[kind] + 0
            both = windows.groups[index].windows
            if not both[_RECENT].connections and not both[_PAST].connections:
                remove(windows.pool, windows.buckets, windows.groups, index)


@compiled
def _recount(windows: Windows, connection: Connection, step: int) -> None:
    for window in range(2):
        if connection.opening >= windows.tails[window]:
            _count(windows, windows.openings[connection.opening & OPENINGS - 1], window, step)


@compiled
def note_error(windows: Windows, connection: Connection) -> None:
    """Bring the counts in line with a connection whose kind of error has changed."""
    if connection.opening >= min(windows.tails[_RECENT], windows.tails[_PAST]):
        _recount(windows, connection, -1)
        windows.openings[connection.opening & OPENINGS - 1].error = connection.error
        _recount(windows, connection, 1)


@compiled
def look_around(windows: Windows, flow: Flow, clock: int, is_new: bool) -> None:
    """Note the other connections in both windows as a row starts. A new one then joins them."""
    connection = flow.connection
    for window in range(2):
        _slide(windows, window, clock)
    if not is_new:
        _recount(windows, connection, -1)
    opening = windows.openings[windows.opened & OPENINGS - 1]  # Free until `opened` moves on.
    for kind in range(4):
        hash_ = _group_hash(connection, kind)
        index = _find(windows, hash_)
        if is_new and not index:
            index = insert(windows.pool, windows.buckets, windows.groups, hash_)
        opening.groups[kind] = index
    groups, found = windows.groups, opening.groups
    for window in range(2):
        others = flow.neighbours[window]
        copy(others.host, groups[found[_HOST]].windows[window])
        copy(others.service, groups[found[_SERVICE]].windows[window])
        others.host_and_service = groups[found[_HOST_AND_SERVICE]].windows[window].connections
        others.host_and_port = groups[found[_HOST_AND_PORT]].windows[window].connections
    if is_new:
        opening.time, opening.error = clock, connection.error
        connection.opening = windows.opened
        windows.opened += 1
    _recount(windows, connection, 1)


@inlined
def _rates(others: Counts, pairs: int, error: int) -> tuple[int, float, float, float]:
    """With the connection itself: the count, and the SYN-error, rejection and diversity rates."""
    count = others.connections + 1
    distinct = others.distinct + (pairs == 0)
    return (
        count,
        (others.syn_errors + (error == SYN_ERROR)) / count,
        (others.rejections + (error == REJECTION)) / count,
        distinct / count if distinct > 1 else 0.0,
    )


@compiled
def finish_kdd(flow: Flow, out: Kdd) -> None:
    """Write a row's `kdd` group, which must be clear."""
    connection, key = flow.connection, flow.connection.key
    source, destination = key.ends[0], key.ends[1]
    out.duration = (connection.last - connection.first) // SECOND
    out.protocol_type, out.service = key.protocol_type, connection.service
    if connection.has_spoken and _SPOKEN[connection.protocol]:
        out.service = _SPOKEN[connection.protocol]
    out.flag = connection.flag
    out.src_bytes, out.dst_bytes = connection.sides[0].bytes, connection.sides[1].bytes
    out.wrong_fragment, out.urgent = connection.wrong_fragments, connection.urgent
    if key.protocol == NO_PROTOCOL:
        return
    out.land = source.host == destination.host and source.port == destination.port
    recent, past, error = flow.neighbours[_RECENT], flow.neighbours[_PAST], connection.error

    pairs = recent.host_and_service
    count, out.serror_rate, out.rerror_rate, out.diff_srv_rate = _rates(recent.host, pairs, error)
    out.count, out.same_srv_rate = min(count, _MOST_RECENT), (pairs + 1) / count
    count, out.srv_serror_rate, out.srv_rerror_rate, out.srv_diff_host_rate = _rates(
        recent.service, pairs, error
    )
    out.srv_count = min(count, _MOST_RECENT)

    pairs = past.host_and_service
    count, out.dst_host_serror_rate, out.dst_host_rerror_rate, out.dst_host_diff_srv_rate = _rates(
        past.host, pairs, error
    )
    out.dst_host_count, out.dst_host_same_srv_rate = count, (pairs + 1) / count
    out.dst_host_same_src_port_rate = (past.host_and_port + 1) / count
    (
        out.dst_host_srv_count,
        out.dst_host_srv_serror_rate,
        out.dst_host_srv_rerror_rate,
        out.dst_host_srv_diff_host_rate,
    ) = _rates(past.service, pairs, error)
