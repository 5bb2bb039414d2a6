"""Count a packet once, though a mesh repeats it at each hop, and its gateway puts it on a wire."""

from capture.compiled.jit import Bytes, compiled, fingerprint, mix
from capture.compiled.packet import IS_WIFI, WIFI_RETRY, Packet
from capture.compiled.records import SECOND
from capture.compiled.state import State
from capture.compiled.tables import recall

_CROSSING_TIME = 3 * SECOND
_HEADER_BYTES = 28  # All of an ARP message, or an IPv4 header with ports and a sequence number.


@compiled
def is_mesh_copy(state: State, packet: Packet, frame: Bytes) -> bool:
    """A packet is new only if it comes from where it came first, so a replay still counts."""
    state.has_mesh = True
    if packet.key.protocol_type == IS_WIFI:
        return False
    header = fingerprint(
        frame, packet.network_at, min(packet.network_at + _HEADER_BYTES, len(frame))
    )
    first = recall(state.payloads, mix(mix(packet.src_mac, packet.dst_mac), header), packet.now)
    is_recent = first.seen != 0 and packet.now - first.seen <= _CROSSING_TIME
    if is_recent and (first.sender != packet.mesh_sender or packet.wifi_flags & WIFI_RETRY):
        return True
    first.seen, first.sender = packet.now, packet.mesh_sender
    return False
