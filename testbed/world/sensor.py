"""The sensor: a process of its own that empties the capture rings into the spool.

Every frame enters the bridged network by exactly one edge port, so listening to what arrives at
those ports, and not to the trunks between bridges, sees each frame once without comparing any.
Labels come from that whole view, even where the run's own sensor has a narrower one.
"""

import socket
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from multiprocessing.connection import Connection
from random import Random

from capture import runs
from capture.provenance import pcapng
from capture.provenance.origins import Channel, mark_of
from capture.sources.packet_sockets import ARPHRD_ETHER
from testbed.planning.plan import BACKHAUL, EVERYWHERE, Plan
from testbed.world import spool
from testbed.world.linux import write_through
from testbed.world.networks.layout import Layout
from testbed.world.ring import HARDWARE_TYPE, INTERFACE_INDEX, MARK, PACKET_TYPE, Packet, Ring

_OUTGOING = (PACKET_TYPE, socket.PACKET_OUTGOING)
_SLOTS, _SLOT_BYTES, _ORIGIN_SLOT_BYTES = 16_384, 2048, 256
_DRAIN_NS = 500_000_000
_UNCACHE_NS = 20_000_000_000
_SETTLE_NS = 5_000_000  # for a packet stamped on another core to reach the ring


def _listen(but: Iterable[str], *, outgoing: bool = False) -> Ring:
    refused = [(INTERFACE_INDEX, socket.if_nametoindex(name)) for name in but]
    return Ring(
        slots=_SLOTS,
        slot_bytes=_SLOT_BYTES,
        require=[(HARDWARE_TYPE, ARPHRD_ETHER)],
        refuse=refused if outgoing else [_OUTGOING, *refused],
    )


class _Placed:
    """A sensor that does not see all: what passes its place, less its loss, with VLAN tags."""

    def __init__(self, plan: Plan, layout: Layout) -> None:
        place, self._loss = plan.sensor.place, plan.sensor.loss_percent / 100
        self._rng = Random(f"{plan.seed} sensor")
        names = {name for _, name in socket.if_nameindex()}
        if place == EVERYWHERE:
            own = names - {*layout.trunks, *layout.bridges.values()}
        elif place == BACKHAUL:
            own = set(layout.trunks)
        elif place in plan.access_points:
            own = {port for port, bridge in layout.ports.items() if bridge == place}
        else:
            own = {layout.cables[place]}
        self._ring = _listen(names - own, outgoing=place in plan.by_name)
        self.dropped = self._ring.dropped
        vlans = {bridge.name: plan.segments.get(bridge.zone) for bridge in plan.bridges}
        self._tags = {
            socket.if_nametoindex(port): b"\x81\0" + zone.vlan.to_bytes(2)
            for port, bridge in layout.ports.items()
            if (zone := vlans[bridge]) and zone.vlan
        }
        self._is_merged = place == BACKHAUL
        self._lately: dict[bytes, tuple[int, int]] = {}

    def drain(self) -> Iterator[Packet]:
        """The backhaul is several links, and a frame that crosses more than one is kept once."""
        lately, self._lately = self._lately, {}
        for time_ns, frame, length, interface in self._ring.drain():
            if self._is_merged:
                first = self._lately.get(frame) or lately.get(frame)
                if first and first[1] != interface and time_ns - first[0] < _SETTLE_NS:
                    continue
                self._lately[frame] = (time_ns, interface)
            if self._rng.random() >= self._loss:
                tag = self._tags.get(interface, b"")
                yield time_ns, frame[:12] + tag + frame[12:], length + len(tag), interface


class Sensor:
    """Listens to the bridges' ports, and to what leaves each attack's marked sockets."""

    def __init__(self, plan: Plan, layout: Layout) -> None:
        self._taps: dict[str, Ring | _Placed] = {}
        self._origins: list[tuple[int, Ring]] = []
        if plan.sensor_sees_all or plan.attacks:
            inner = [*layout.trunks, *layout.bridges.values()]
            self._taps[plan.whole(runs.CAPTURE)] = _listen(but=inner)
        if not plan.sensor_sees_all:
            self._taps[runs.CAPTURE] = _Placed(plan, layout)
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

            writers = {name: create(name, [pcapng.ETHERNET]) for name in self._taps}
            marks = max((mark for mark, _ in self._origins), default=0) + 1
            origins = create(spool.ORIGINS, [pcapng.ETHERNET] * marks)
            stopping = False
            while not stopping:
                now = time.time_ns()
                due = now - now % _DRAIN_NS + _DRAIN_NS
                stopping = parent.poll((due + _SETTLE_NS - now) / 1e9)
                for name, tap in self._taps.items():
                    for time_ns, frame, length, _ in tap.drain():
                        writers[name].packet(time_ns, frame, length)
                    if not stopping and due % 1_000_000_000 == 0:
                        writers[name].heartbeat(due)
                marked = [(*p[:3], mark) for mark, ring in self._origins for p in ring.drain()]
                for time_ns, frame, length, mark in sorted(marked):
                    origins.packet(time_ns, frame, length, interface=mark, in_order=False)
                if due % _UNCACHE_NS == 0:
                    for file in files:
                        write_through(file)
        dropped = {name: tap.dropped() for name, tap in self._taps.items()}
        dropped[spool.ORIGINS] = sum(ring.dropped() for _, ring in self._origins)
        packets = {name: writer.packets for name, writer in writers.items()}
        parent.send({"packets": packets, "dropped": dropped})
