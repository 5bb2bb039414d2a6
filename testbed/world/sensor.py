"""The sensor: a process of its own that empties the capture rings into the spool.

Every frame enters the bridged network by exactly one edge port, so listening to what arrives at
those ports, and not to the trunks between bridges, sees each frame once without comparing any.
"""

import socket
import time
from contextlib import ExitStack
from multiprocessing.connection import Connection

from capture import runs
from capture.provenance import pcapng
from capture.provenance.origins import Channel, mark_of
from capture.sources.packet_sockets import ARPHRD_ETHER, ARPHRD_RADIOTAP
from testbed.planning.plan import Plan
from testbed.world import spool
from testbed.world.linux import write_through
from testbed.world.networks.layout import Layout
from testbed.world.ring import HARDWARE_TYPE, INTERFACE_INDEX, MARK, PACKET_TYPE, Ring

_OUTGOING = (PACKET_TYPE, socket.PACKET_OUTGOING)
_SLOTS, _SLOT_BYTES, _ORIGIN_SLOT_BYTES = 16_384, 2048, 256
_DRAIN_NS = 500_000_000
_UNCACHE_NS = 20_000_000_000
_SETTLE_NS = 5_000_000  # for a packet stamped on another core to reach the ring


def _listen(hardware: int, but: list[str]) -> Ring:
    return Ring(
        slots=_SLOTS,
        slot_bytes=_SLOT_BYTES,
        require=[(HARDWARE_TYPE, hardware)],
        refuse=[_OUTGOING, *((INTERFACE_INDEX, socket.if_nametoindex(name)) for name in but)],
    )


class Sensor:
    """Holds the rings. The air is tapped first, so that it has the stations' first handshakes."""

    def __init__(self) -> None:
        self._taps: dict[str, tuple[Ring, int]] = {}
        self._origins: list[tuple[int, Ring]] = []

    def tap_air(self) -> None:
        """Listen to every monitor interface."""
        self._taps[runs.AIR] = (_listen(ARPHRD_RADIOTAP, but=[]), pcapng.RADIOTAP)

    def tap_network(self, plan: Plan, layout: Layout) -> None:
        """Listen to the bridges' edge ports, and to what leaves each attack's marked sockets."""
        inner = [*layout.trunks, *layout.bridges.values()]
        self._taps[runs.CAPTURE] = (_listen(ARPHRD_ETHER, but=inner), pcapng.ETHERNET)
        for number, attack in enumerate(plan.attacks):
            for attacker in attack.attackers:
                for mark in (mark_of(number, channel) for channel in Channel):
                    with layout.hosts[attacker].entered():
                        wanted = [(MARK, mark), _OUTGOING]
                        ring = Ring(
                            slots=_SLOTS // 2, slot_bytes=_ORIGIN_SLOT_BYTES, require=wanted
                        )
                    self._origins.append((mark, ring))

    def record(self, parent: Connection) -> None:
        """Write until the parent says to stop, then send it the packet and drop counts."""
        with ExitStack() as stack:
            files = []

            def create(name: str, link_types: list[int]) -> pcapng.Writer:
                files.append(stack.enter_context((spool.INSIDE / name).open("wb")))
                return pcapng.Writer(files[-1], link_types)

            writers = {name: create(name, [link]) for name, (_, link) in self._taps.items()}
            marks = max((mark for mark, _ in self._origins), default=0) + 1
            origins = create(spool.ORIGINS, [pcapng.ETHERNET] * marks)
            stopping = False
            while not stopping:
                now = time.time_ns()
                due = now - now % _DRAIN_NS + _DRAIN_NS
                stopping = parent.poll((due + _SETTLE_NS - now) / 1e9)
                for name, (ring, _) in self._taps.items():
                    for packet in ring.drain():
                        writers[name].packet(*packet)
                    if not stopping and due % 1_000_000_000 == 0:
                        writers[name].heartbeat(due)
                marked = [(*p, mark) for mark, ring in self._origins for p in ring.drain()]
                for time_ns, frame, length, mark in sorted(marked):
                    origins.packet(time_ns, frame, length, interface=mark, in_order=False)
                if due % _UNCACHE_NS == 0:
                    for file in files:
                        write_through(file)
        dropped = {name: ring.dropped() for name, (ring, _) in self._taps.items()}
        dropped[spool.ORIGINS] = sum(ring.dropped() for _, ring in self._origins)
        packets = {name: writer.packets for name, writer in writers.items()}
        parent.send({"packets": packets, "dropped": dropped})
