"""Give later IP fragments the ports of their datagram, whichever fragment comes first."""

from capture.compiled.jit import compiled, copy, mix
from capture.compiled.packet import IPV4, Packet, Skip
from capture.compiled.records import SECOND
from capture.compiled.state import ORPHANS, Datagram, State
from capture.compiled.tables import recall

_REASSEMBLY_TIME = 60 * SECOND


@compiled
def _identity(packet: Packet) -> int:
    key = packet.key
    protocol = key.protocol if key.ether_type == IPV4 else 0
    return mix(mix(key.ends[0].host, key.ends[1].host), packet.ip_id << 8 | protocol)


@compiled
def _datagram(state: State, packet: Packet) -> Datagram:
    datagram = recall(state.datagrams, _identity(packet), packet.now)
    if packet.now - datagram.seen > _REASSEMBLY_TIME:
        datagram.key_of_first.ether_type = datagram.orphans = 0
    datagram.seen = packet.now
    return datagram


@compiled
def place_fragment(state: State, packet: Packet) -> int:
    """Note a first fragment or complete a later one's key. An orphan is kept, and skipped."""
    datagram = _datagram(state, packet)
    if packet.first_fragment:
        copy(datagram.key_of_first, packet.key)
    elif datagram.key_of_first.ether_type:
        copy(packet.key, datagram.key_of_first)
    else:
        copy(state.orphans[state.orphan_count % ORPHANS], packet)
        state.orphan_count += 1
        datagram.orphans += 1
        return Skip.ORPHAN_FRAGMENT.value
    return 0


@compiled
def adopt_orphan(state: State, packet: Packet) -> bool:
    """Replace a placed fragment with one that was waiting for its datagram, if there is one."""
    datagram, identity = _datagram(state, packet), _identity(packet)
    if not datagram.orphans:
        return False
    for number in range(max(state.orphan_count - ORPHANS, 0), state.orphan_count):
        orphan = state.orphans[number % ORPHANS]
        recent = packet.now - orphan.now <= _REASSEMBLY_TIME
        if orphan.later_fragment and recent and _identity(orphan) == identity:
            orphan.time, orphan.now = packet.time, packet.now
            orphan.payload_end = orphan.payload_at  # Its bytes are gone.
            orphan.next_subframe = 0
            copy(packet, orphan)
            copy(packet.key, datagram.key_of_first)
            orphan.later_fragment = False
            datagram.orphans -= 1
            state.skipped[Skip.ORPHAN_FRAGMENT.value] -= 1
            return True
    datagram.orphans = 0
    return False
