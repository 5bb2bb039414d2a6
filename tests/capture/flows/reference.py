"""The definitions of docs/flows.md, written the slow and plain way, with lists of packets."""

import statistics
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from tests.capture.flows.traffic import ACK, FIN, RST, SYN, URG, address

SECOND = 10**6
TIMEOUT = 120 * SECOND
FLAGS = ["fin", "syn", "rst", "psh", "ack", "urg", "ece", "cwr"]
SERVICES = {(6, 502): "modbus", (6, 80): "http", (17, 502): "modbus"}


@dataclass
class Packet:
    time: int
    version: int
    protocol: int
    src: tuple[int, int]
    dst: tuple[int, int]
    flags: int
    size: int
    window: int
    seq: int


@dataclass(eq=False)
class Connection:
    client: tuple[int, int]
    server: tuple[int, int]
    packets: list[Packet] = field(default_factory=list)
    error: str | None = None

    def state(self, count=None):
        """The KDD flag, the kind of error, and whether it is closed, after `count` packets."""
        if self.packets[0].protocol != 6:
            return "SF", None, False
        seen = []
        for packet in self.packets[:count]:
            seen.append((packet.src != self.client, packet.flags))
            fins = {from_server for from_server, flags in seen if flags & FIN}
            if closed := bool(packet.flags & RST) or len(fins) == 2:
                break
        answers = [at for at, (server, flags) in enumerate(seen) if server and not flags & RST]
        by_server, reset = seen[-1][0], seen[-1][1] & RST
        if not any(flags & SYN for _, flags in seen):
            return "OTH", None, closed
        if reset:
            names = ("RSTO", "RSTR") if answers else ("RSTOS0", "REJ")
            return names[by_server], "rerror", closed
        if not answers:
            return "SH" if fins else "S0", "serror", closed
        if fins:
            flag = "SF" if len(fins) == 2 else "S3" if True in fins else "S2"
            return flag, None if flag == "SF" else "serror", closed
        shaken = any(not server and f & (SYN | ACK) == ACK for server, f in seen[answers[0] :])
        return "S1", None if shaken else "serror", closed

    @cached_property
    def host(self):
        return self.packets[0].version, self.server[0]

    @cached_property
    def service(self):
        first = self.packets[0]
        ports = [self.server[1]] + ([] if first.flags & SYN else [self.client[1]])
        named = [SERVICES[key] for port in ports if (key := (first.protocol, port)) in SERVICES]
        return named[0] if named else "other" if 1024 <= self.server[1] < 49152 else "private"

    def resent(self):
        """For each packet, whether it is a retransmission."""
        first, highest, result = {}, {}, []
        for p in self.packets:
            length = p.size + bool(p.flags & SYN) + bool(p.flags & FIN)
            again = False
            if p.protocol == 6 and length and not p.flags & RST:
                if p.src not in first or (p.flags & SYN and p.seq != first[p.src]):
                    first[p.src] = highest[p.src] = p.seq
                keep_alive = p.seq == highest[p.src] - 1 and length == p.size == 1
                again = p.seq < highest[p.src] and not keep_alive
                highest[p.src] = max(highest[p.src], p.seq + length)
            result.append(again)
        return result


def spread(stem, unit, values):
    return {
        f"{stem}_min_{unit}": min(values, default=0),
        f"{stem}_max_{unit}": max(values, default=0),
        f"{stem}_mean_{unit}": statistics.fmean(values or [0]),
        f"{stem}_std_{unit}": statistics.stdev(values) if len(values) > 1 else 0,
    }


def ratio(amount, per):
    return amount / per if per else 0


def gaps_of(packets):
    return [b.time - a.time for a, b in pairwise(packets)]


def bulks_of(packets, sender):
    runs = []
    for packet in (p for p in packets if p.size):
        if runs and runs[-1][-1].src == packet.src and packet.time - runs[-1][-1].time <= SECOND:
            runs[-1].append(packet)
        else:
            runs.append([packet])
    return [run for run in runs if len(run) >= 4 and run[0].src == sender]


def one_way(packets, resent, sender):
    own = [p for p in packets if p.src == sender]
    sizes, bulks = [p.size for p in own], bulks_of(packets, sender)
    bulk_bytes = sum(p.size for run in bulks for p in run)
    subflows = 1 + sum(gap > SECOND for gap in gaps_of(packets))
    headers = [20 if p.protocol == 6 else 8 for p in own]
    return {
        "packets": len(own),
        "bytes": sum(sizes),
        "frame_bytes": sum(sizes + headers) + len(own) * (34 if packets[0].version == 4 else 54),
        "packets_per_s": ratio(len(own) * SECOND, sum(gaps_of(packets))),
        **spread("payload", "bytes", sizes),
        "gap_total_us": sum(gaps_of(own)),
        **spread("gap", "us", gaps_of(own)),
        **{
            f"{name}_packets": sum(p.flags >> FLAGS.index(name) & 1 for p in own)
            for name in ("psh", "urg", "rst")
        },
        "header_bytes": sum(headers),
        "header_min_bytes": min(headers, default=0),
        "data_packets": sum(size > 0 for size in sizes),
        "initial_window_bytes": own[0].window if own else 0,
        "retransmissions": sum(a for p, a in zip(packets, resent, strict=True) if p.src == sender),
        "bulk_mean_bytes": ratio(bulk_bytes, len(bulks)),
        "bulk_mean_packets": ratio(sum(map(len, bulks)), len(bulks)),
        "bulk_bytes_per_s": ratio(bulk_bytes * SECOND, sum(sum(gaps_of(run)) for run in bulks)),
        "subflow_packets": len(own) / subflows,
        "subflow_bytes": sum(sizes) / subflows,
    }


def cic(connection, start, end):
    packets, resent = connection.packets[start:end], connection.resent()[start:end]
    sizes, gaps = [p.size for p in packets], gaps_of(packets)
    active, since = [], packets[0].time
    for before, after in pairwise(packets):
        if after.time - before.time > 5 * SECOND:
            active.append(before.time - since)
            since = after.time
    row = {
        "duration_us": sum(gaps),
        "connection_age_us": packets[-1].time - connection.packets[0].time,
        "bytes_per_s": ratio(sum(sizes) * SECOND, sum(gaps)),
        "packets_per_s": ratio(len(packets) * SECOND, sum(gaps)),
        **spread("payload", "bytes", sizes),
        "payload_variance": statistics.variance(sizes) if gaps else 0,
        **spread("gap", "us", gaps),
        **spread("active", "us", active),
        **spread("idle", "us", [gap for gap in gaps if gap > 5 * SECOND]),
        **{f"{f}_packets": sum(p.flags >> bit & 1 for p in packets) for bit, f in enumerate(FLAGS)},
        "retransmissions": sum(resent),
        "icmp_type": -1,
        "icmp_code": -1,
    }
    for way, sender in (("fwd", connection.client), ("bwd", connection.server)):
        row |= {f"{way}_{name}": value for name, value in one_way(packets, resent, sender).items()}
    return row | {"down_up_ratio": ratio(row["bwd_packets"], row["fwd_packets"])}


def kdd(connection, end, recent, past):
    """`recent` and `past` are the other connections in the windows, each with its error."""
    packets, (flag, error, _) = connection.packets[:end], connection.state(end)
    row = {
        "duration": (packets[-1].time - packets[0].time) // SECOND,
        "protocol_type": "tcp" if packets[0].protocol == 6 else "udp",
        "service": connection.service,
        "flag": flag,
        "src_bytes": sum(p.size for p in packets if p.src == connection.client),
        "dst_bytes": sum(p.size for p in packets if p.src != connection.client),
        "land": 0,
        "wrong_fragment": 0,
        "urgent": sum(bool(p.flags & URG) for p in packets),
    }
    for prefix, others in (("", recent), ("dst_host_", past)):
        window = [*others, (connection, error)]
        host = [(c, e) for c, e in window if c.host == connection.host]
        service = [(c, e) for c, e in window if c.service == connection.service]
        services, hosts = len({c.service for c, _ in host}), len({c.host for c, _ in service})
        values = {
            "count": min(len(host), 511),
            "srv_count": min(len(service), 511),
            "same_srv_rate": sum(c.service == connection.service for c, _ in host) / len(host),
            "diff_srv_rate": services / len(host) if services > 1 else 0,
            "srv_diff_host_rate": hosts / len(service) if hosts > 1 else 0,
        }
        for kind in ("serror", "rerror"):
            values[f"{kind}_rate"] = sum(e == kind for _, e in host) / len(host)
            values[f"srv_{kind}_rate"] = sum(e == kind for _, e in service) / len(service)
        row |= {prefix + name: value for name, value in values.items()}
    same_port = sum(c.client[1] == connection.client[1] for c, _ in host)
    return row | {"dst_host_same_src_port_rate": same_port / len(host)}


def reference_rows(packets, slice_us=None):
    """The rows of packets that are in time order, sorted by connection and then by time."""
    connections, live, cuts = [], {}, {}
    for packet in packets:
        key = packet.version, packet.protocol, frozenset((packet.src, packet.dst))
        connection, handshake = live.get(key), packet.flags & (SYN | ACK)
        if (
            not connection
            or packet.time - connection.packets[-1].time > TIMEOUT
            or (connection.state()[2] and handshake == SYN)
        ):
            ends = (packet.src, packet.dst)[:: -1 if handshake == SYN | ACK else 1]
            live[key] = connection = Connection(*ends)
            connections.append(connection)
            cuts[connection], new_row = [], True
        else:
            began = connection.packets[cuts[connection][-1][0]].time
            new_row = packet.time - began > TIMEOUT
            if slice_us:
                new_row = packet.time // slice_us != began // slice_us
        if new_row:
            is_new = not connection.packets
            last = connections[-255:-1] if is_new else connections[-254:]
            windows = [
                [
                    (other, other.error)
                    for other in candidates
                    if other is not connection and packet.time - other.packets[0].time <= age
                ]
                for candidates, age in ((connections, 2 * SECOND), (last, 600 * SECOND))
            ]
            cuts[connection].append((len(connection.packets), windows))
        connection.packets.append(packet)
        connection.error = connection.state()[1]
    rows = []
    for serial, connection in enumerate(connections, 1):
        ends = [start for start, _ in cuts[connection][1:]] + [None]
        for (start, windows), end in zip(cuts[connection], ends, strict=True):
            identity = {"flow_id": serial}
            for side, (host, port) in (("src", connection.client), ("dst", connection.server)):
                version = connection.packets[0].version
                identity |= {f"{side}_ip": address(host, version), f"{side}_port": port}
            rows.append(identity | kdd(connection, end, *windows) | cic(connection, start, end))
    return rows
