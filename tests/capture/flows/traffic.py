"""Build small captures byte by byte, and run the engine on them. Nothing here is ever sent."""

import io
import struct
from ipaddress import ip_address
from pathlib import Path

import pyarrow as pa

from capture.flows.stream import FlowStream

CASES = Path(__file__).with_name("cases")
EPOCH = 1_700_000_000
FIN, SYN, RST, PSH, ACK, URG = 1, 2, 4, 8, 16, 32
BROADCAST = 0xFF


def mac(number):
    return "ff:ff:ff:ff:ff:ff" if number == BROADCAST else f"02:00:00:00:00:{number:02x}"


def ethernet(src, dst, ether_type, body):
    return bytes.fromhex((mac(dst) + mac(src)).replace(":", "")) + ether_type.to_bytes(2) + body


def address(host, version=4):
    return f"10.0.0.{host}" if version == 4 else f"2001:db8::{host:x}"


def ip(src, dst, protocol, body, *, macs=None, ident=0, version=4):
    """A frame between two numbered hosts, from their own MACs unless `macs` names others."""
    ends = b"".join(ip_address(address(host, version)).packed for host in (src, dst))
    if version == 4:
        header = struct.pack("!BBHHHBBH", 0x45, 0, 20 + len(body), ident, 0, 64, protocol, 0)
    else:
        header = struct.pack("!IHBB", 6 << 28, len(body), protocol, 64)
    ether_type = 0x0800 if version == 4 else 0x86DD
    return ethernet(*(macs or (src, dst)), ether_type, header + ends + body)


def tcp(src, dst, ports, flags, seq=0, ack=0, data=b"", *, window=1000, stamp=None, **options):
    extra = b"" if stamp is None else struct.pack("!4BII", 1, 1, 8, 10, stamp, 0)
    offset = (20 + len(extra)) << 2
    header = struct.pack("!HHIIBBHI", *ports, seq % 2**32, ack % 2**32, offset, flags, window, 0)
    return ip(src, dst, 6, header + extra + data, **options)


def udp(src, dst, ports, data=b"", **options):
    return ip(src, dst, 17, struct.pack("!4H", *ports, 8 + len(data), 0) + data, **options)


def arp(operation, sender, target, *, by=None, to=None):
    by, to = by or sender, to or (BROADCAST if operation == 1 else target)
    body = struct.pack("!HHBBH", 1, 0x0800, 6, 4, operation)
    for station, host in ((by, sender), (to, target)):
        body += bytes.fromhex(mac(station).replace(":", "")) + ip_address(address(host)).packed
    return ethernet(by, to, 0x0806, body)


class Talk:
    """A TCP connection that keeps its own sequence numbers and timestamps."""

    def __init__(self, client=1, server=2, port=502, client_port=40000):
        self.hosts, self.ports = (client, server), (client_port, port)
        self.next = [2**32 - 20, 5000]  # The client's numbers soon wrap around.
        self.sent = 0

    def send(self, way, data=b"", flags=PSH | ACK, **options):
        step = -1 if way else 1
        self.sent += 1
        options = {"ident": self.sent, "stamp": 2000 * self.sent} | options
        numbers = self.next[::step]
        frame = tcp(*self.hosts[::step], self.ports[::step], flags, *numbers, data, **options)
        self.next[way] += len(data) + bool(flags & (SYN | FIN))
        return frame

    def open(self):
        return [self.send(0, flags=SYN), self.send(1, flags=SYN | ACK), self.send(0, flags=ACK)]


def spaced(frames, start=0.0, step=0.01):
    return [(start + step * index, frame) for index, frame in enumerate(frames)]


def pcap(packets, link_type=1, *, order="<", ticks=10**6, snap=None):
    """`packets` are (seconds after EPOCH, frame)."""
    magic = 0xA1B2C3D4 if ticks == 10**6 else 0xA1B23C4D
    parts = [struct.pack(f"{order}IHHiIII", magic, 2, 4, 0, 0, 65535, link_type)]
    for time, frame in packets:
        kept = bytes(frame)[:snap]
        stamp = divmod(EPOCH * ticks + round(time * ticks), ticks)
        parts += [struct.pack(f"{order}4I", *stamp, len(kept), len(frame)), kept]
    return b"".join(parts)


def block(kind, body, order="<"):
    body += bytes(-len(body) % 4)
    length = struct.pack(f"{order}I", len(body) + 12)
    return struct.pack(f"{order}I", kind) + length + body + length


def pcapng(packets, link_type=1, *, order="<", resolution=6, offset=0):
    """One section. A frame of None is a heartbeat."""
    ticks = (2 if resolution & 0x80 else 10) ** (resolution & 0x7F)
    interface = struct.pack(f"{order}HHIHHB3xHHq", link_type, 0, 0, 9, 1, resolution, 14, 8, offset)
    parts = [
        block(0x0A0D0D0A, struct.pack(f"{order}IHHq", 0x1A2B3C4D, 1, 0, -1), order),
        block(1, interface, order),
    ]
    for time, frame in packets:
        stamp = divmod((EPOCH - offset) * ticks + round(time * ticks), 2**32)
        head = struct.pack(f"{order}3I", 0, *stamp)
        if frame is None:
            parts.append(block(5, head, order))
        else:
            sizes = struct.pack(f"{order}II", len(frame), len(frame))
            parts.append(block(6, head + sizes + bytes(frame), order))
    return b"".join(parts)


def extract(*captures, **options):
    """The table and the summary of captures given as bytes or as paths."""
    inputs = [io.BytesIO(each) if isinstance(each, bytes) else each for each in captures]
    stream = FlowStream(inputs, **options)
    return pa.Table.from_batches(stream, stream.schema), stream.summary


def rows_of(packets, link_type=1, **options):
    return extract(pcap(packets, link_type), **options)[0].to_pylist()


def packets_in(table):
    return sum(table["fwd_packets"].to_pylist()) + sum(table["bwd_packets"].to_pylist())


def pick(row, expected):
    """The part of a row that `expected` speaks of."""
    return {name: row[name] for name in expected}
