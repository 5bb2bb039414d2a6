"""CICFlowMeter's statistics: gathered packet by packet, and finished when a row ends."""

import math

from capture.compiled.jit import compiled, copy, inlined
from capture.compiled.packet import Packet
from capture.compiled.records import SECOND
from capture.compiled.state import Bulks, Cic, CicOneWay, Flow, Row, Spread, State, Way

_IDLE_GAP = 5 * SECOND
_SUBFLOW_GAP = _BULK_GAP = SECOND
_BULK_PACKETS = 4
_MICROSECOND = 1000.0
_FIN, _SYN, _RST, _PSH, _ACK, _URG, _ECE, _CWR = range(8)


@inlined
def _add(spread: Spread, value: float) -> None:
    count = spread.count
    if count:
        # Welford's update: unlike a sum of squares, it gives a steady poll a deviation of 0.
        excess = count * value - spread.total
        spread.squares += excess * excess / (count * (count + 1))
        spread.least = value if value < spread.least else spread.least
        spread.greatest = value if value > spread.greatest else spread.greatest
    else:
        spread.least = spread.greatest = value
    spread.count = count + 1
    spread.total += value


@compiled
def _join(spread: Spread, other: Spread) -> None:
    if not spread.count:
        copy(spread, other)
    elif other.count:
        difference = spread.total / spread.count - other.total / other.count
        weight = spread.count * other.count / (spread.count + other.count)
        spread.squares += other.squares + difference * difference * weight
        spread.least = min(spread.least, other.least)
        spread.greatest = max(spread.greatest, other.greatest)
        spread.count += other.count
        spread.total += other.total


@inlined
def _add_to_bulk(bulks: Bulks, time: int, size: int) -> None:
    if not bulks.run_packets or time - bulks.run_end > _BULK_GAP:
        bulks.run_start, bulks.run_packets, bulks.run_bytes = time, 0, 0
    bulks.run_packets += 1
    bulks.run_bytes += size
    if bulks.run_packets == _BULK_PACKETS:
        bulks.count += 1
        bulks.packets += _BULK_PACKETS
        bulks.bytes += bulks.run_bytes
        bulks.duration += time - bulks.run_start
    elif bulks.run_packets > _BULK_PACKETS:
        bulks.packets += 1
        bulks.bytes += size
        bulks.duration += time - bulks.run_end
    bulks.run_end = time


@inlined
def count_packet(state: State, flow: Flow, packet: Packet, direction: int) -> None:
    """Add a packet to the flow's row, before the connection's `last` moves on to it."""
    tally, time = flow.tally, packet.time
    way = tally.ways[direction]
    if not state.with_rows:
        tally.packets += 1
        return
    if tally.packets:
        gap = time - flow.connection.last
        _add(tally.gaps, float(gap))
        tally.subflow_gaps += gap > _SUBFLOW_GAP
        if gap > _IDLE_GAP:
            _add(tally.idle, float(gap))
            _add(tally.active, float(flow.connection.last - tally.active_since))
            tally.active_since = time
    size, header = packet.payload_bytes, packet.header_bytes
    if state.whole_frames:
        size, header = packet.frame_bytes, packet.transport_at - packet.network_at
    if not way.sizes.count:
        way.initial_window, way.header_min = packet.window, header
    else:
        _add(way.gaps, float(time - way.last))
        if header and header < way.header_min:  # A later fragment has none.
            way.header_min = header
    _add(way.sizes, float(size))
    way.last = time
    way.header_bytes += header
    way.frame_bytes += packet.frame_bytes
    way.retransmissions += packet.retransmitted
    flags = packet.flags
    for bit in range(8):
        way.flags[bit] += flags >> bit & 1
    if packet.payload_bytes:
        way.data_packets += 1
        tally.ways[1 - direction].bulks.run_packets = 0
        _add_to_bulk(way.bulks, time, packet.payload_bytes)
    tally.packets += 1


@inlined
def _ratio(amount: float, per: float) -> float:
    return amount / per if per else 0.0


@inlined
def _summary(state: State, spread: Spread, unit: float) -> tuple[float, float, float, float]:
    """The least, the greatest, the mean and the standard deviation."""
    if spread.count < 2:
        value = spread.total / unit
        return value, value, value, 0.0
    variance = spread.squares / (spread.count if state.whole_frames else spread.count - 1)
    mean = spread.total / spread.count
    return spread.least / unit, spread.greatest / unit, mean / unit, math.sqrt(variance) / unit


@compiled
def _finish_way(state: State, out: CicOneWay, way: Way, seconds: float, subflows: float) -> None:
    packets, bulks = float(way.sizes.count), way.bulks
    out.packets, out.bytes, out.frame_bytes = way.sizes.count, way.sizes.total, way.frame_bytes
    out.packets_per_s = _ratio(packets, seconds)
    out.payload_min_bytes, out.payload_max_bytes, out.payload_mean_bytes, out.payload_std_bytes = (
        _summary(state, way.sizes, 1.0)
    )
    out.gap_total_us = way.gaps.total / _MICROSECOND
    out.gap_min_us, out.gap_max_us, out.gap_mean_us, out.gap_std_us = _summary(
        state, way.gaps, _MICROSECOND
    )
    out.psh_packets, out.urg_packets = way.flags[_PSH], way.flags[_URG]
    out.rst_packets = way.flags[_RST]
    out.header_bytes, out.header_min_bytes = way.header_bytes, way.header_min
    out.data_packets, out.retransmissions = way.data_packets, way.retransmissions
    out.initial_window_bytes = way.initial_window
    out.bulk_mean_bytes = _ratio(float(bulks.bytes), float(bulks.count))
    out.bulk_mean_packets = _ratio(float(bulks.packets), float(bulks.count))
    out.bulk_bytes_per_s = _ratio(float(bulks.bytes), bulks.duration / SECOND)
    out.subflow_packets, out.subflow_bytes = packets / subflows, way.sizes.total / subflows


@compiled
def _finish_flags(out: Cic, fwd: Way, bwd: Way) -> None:
    out.fin_packets = fwd.flags[_FIN] + bwd.flags[_FIN]
    out.syn_packets = fwd.flags[_SYN] + bwd.flags[_SYN]
    out.rst_packets = fwd.flags[_RST] + bwd.flags[_RST]
    out.psh_packets = fwd.flags[_PSH] + bwd.flags[_PSH]
    out.ack_packets = fwd.flags[_ACK] + bwd.flags[_ACK]
    out.urg_packets = fwd.flags[_URG] + bwd.flags[_URG]
    out.ece_packets = fwd.flags[_ECE] + bwd.flags[_ECE]
    out.cwr_packets = fwd.flags[_CWR] + bwd.flags[_CWR]


@compiled
def finish_cic(state: State, flow: Flow, row: Row) -> None:
    """Write the row's `cic` group."""
    tally, connection, out, sizes = flow.tally, flow.connection, row.cic, state.sizes
    fwd, bwd = tally.ways[0], tally.ways[1]
    duration = connection.last - tally.first
    seconds, subflows = duration / SECOND, tally.subflow_gaps + 1.0
    _finish_way(state, row.fwd, fwd, seconds, subflows)
    _finish_way(state, row.bwd, bwd, seconds, subflows)
    _finish_flags(out, fwd, bwd)
    copy(sizes, fwd.sizes)
    _join(sizes, bwd.sizes)
    out.duration_us = duration / _MICROSECOND
    out.connection_age_us = (connection.last - connection.first) / _MICROSECOND
    out.bytes_per_s = _ratio(sizes.total, seconds)
    out.packets_per_s = _ratio(float(tally.packets), seconds)
    out.down_up_ratio = _ratio(float(bwd.sizes.count), float(fwd.sizes.count))
    out.payload_min_bytes, out.payload_max_bytes, out.payload_mean_bytes, out.payload_std_bytes = (
        _summary(state, sizes, 1.0)
    )
    out.payload_variance = _ratio(sizes.squares, sizes.count - (0.0 if state.whole_frames else 1.0))
    out.gap_min_us, out.gap_max_us, out.gap_mean_us, out.gap_std_us = _summary(
        state, tally.gaps, _MICROSECOND
    )
    out.active_min_us, out.active_max_us, out.active_mean_us, out.active_std_us = _summary(
        state, tally.active, _MICROSECOND
    )
    out.idle_min_us, out.idle_max_us, out.idle_mean_us, out.idle_std_us = _summary(
        state, tally.idle, _MICROSECOND
    )
    out.retransmissions = fwd.retransmissions + bwd.retransmissions
    out.icmp_type, out.icmp_code = tally.icmp_type, tally.icmp_code
