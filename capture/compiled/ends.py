"""Who sent each frame to whom: what labelling by addresses needs, from the engine's own decoder."""

from typing import Annotated

import numpy as np

from capture.compiled.frames import Frame
from capture.compiled.jit import Bytes, entry, fill, fingerprint, mix, u8
from capture.compiled.link import decode
from capture.compiled.packet import IPV4, IPV6, IS_ARP, NO_MAC, TCP, Packet
from capture.compiled.records import Record

Byte = Annotated[int, np.uint8]


class Ends(Record):
    """A frame's addresses are as in its `Endpoint`s. The hashes are 0 if it cannot be read."""

    number: int  # From 0, among the packets of the captures that are labelled together.
    time_us: int
    src_mac: int
    dst_mac: int
    src_high: int
    src_low: int
    dst_high: int
    dst_low: int
    src: int  # A hash of the address.
    dst: int
    way: int  # A hash of the flow and the direction.
    way_back: int
    content: int  # A hash of what a relay leaves as it is.
    ip_id: Annotated[int, np.uint16]
    flags: Byte
    is_tcp: bool
    is_arp: bool
    is_first_hop: bool  # No router has passed it on.


@entry
def read_ends(packets: list[Packet], data: Bytes, frames: list[Frame], found: list[Ends]) -> None:
    """Fill `found`, which is cleared, for each frame. `packets` holds one to work in."""
    packet = packets[0]
    for place in range(len(frames)):
        frame, ends = frames[place], found[place]
        captured = data[frame.offset : frame.offset + frame.size]
        fill(packet, 0)
        packet.link_end = frame.wire_size
        ends.time_us, ends.src_mac, ends.dst_mac = frame.time // 1000, NO_MAC, NO_MAC
        if frame.link_type < 0 or decode(packet, captured, frame.link_type, 0):
            continue
        key = packet.key
        source, destination = key.ends[0], key.ends[1]
        ends.src_mac, ends.dst_mac = packet.src_mac, packet.dst_mac
        ends.src_high, ends.src_low, ends.src = source.high, source.low, source.host
        ends.dst_high, ends.dst_low, ends.dst = destination.high, destination.low, destination.host
        sender, receiver = mix(source.host, source.port), mix(destination.host, destination.port)
        ends.way = mix(mix(sender, key.protocol), receiver)
        ends.way_back = mix(mix(receiver, key.protocol), sender)
        start = min(packet.transport_at, packet.payload_end)
        ends.content = mix(ends.way, fingerprint(captured, start, packet.payload_end))
        ends.ip_id, ends.flags = packet.ip_id, packet.flags
        ends.is_tcp, ends.is_arp = key.protocol == TCP, key.protocol_type == IS_ARP
        if key.ether_type in (IPV4, IPV6):
            hops_left = u8(captured, packet.network_at + (8 if key.ether_type == IPV4 else 7))
            ends.is_first_hop = hops_left in (64, 128, 255)
