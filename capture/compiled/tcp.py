"""Follow a TCP connection: its sequence numbers, and its state as a KDD flag."""

from capture.compiled.jit import inlined
from capture.compiled.packet import ACK, FIN, RST, SYN, Packet
from capture.compiled.state import Connection
from capture.features import CATEGORIES

SF, S0, S1, S2, S3, SH, REJ, RSTO, RSTR, RSTOS0, OTH = (
    CATEGORIES["flag"].index(name)
    for name in ("SF", "S0", "S1", "S2", "S3", "SH", "REJ", "RSTO", "RSTR", "RSTOS0", "OTH")
)
NO_ERROR, SYN_ERROR, REJECTION = 0, 1, 2


@inlined
def ahead(number: int, other: int) -> int:
    """How far one 32-bit counter is ahead of another; negative when it is behind."""
    return (number - other + (1 << 31) & 0xFFFFFFFF) - (1 << 31)


@inlined
def _follow_sequence(connection: Connection, packet: Packet, way: int) -> None:
    side, peer, flags = connection.sides[way], connection.sides[1 - way], packet.flags
    if flags & ACK and (
        not side.has_acknowledged or ahead(packet.acknowledgement, side.acknowledged) > 0
    ):
        side.acknowledged, side.has_acknowledged = packet.acknowledgement, True
    length = packet.payload_bytes + (flags & FIN) + (flags & SYN != 0)
    if flags & RST or not length:
        return
    end = packet.sequence + length
    if not side.has_sequence or (flags & SYN and packet.sequence != side.first_sequence):
        side.first_sequence, side.next_sequence, side.has_sequence = packet.sequence, end, True
        return
    lead = ahead(packet.sequence, side.next_sequence)
    packet.keep_alive = lead == -1 and length == 1 and not flags & (SYN | FIN)
    packet.retransmitted = lead < 0 and not packet.keep_alive
    packet.stale = (
        packet.retransmitted and peer.has_acknowledged and ahead(end, peer.acknowledged) <= 0
    )
    packet.after_gap = lead > 0 and not packet.first_fragment
    packet.gap_bytes = max(lead, 0)
    if lead + length > 0:
        side.next_sequence = end


@inlined
def _flag(connection: Connection, reset: int, way: int) -> int:
    client, server = connection.sides[0], connection.sides[1]
    if not client.sent_syn and not server.sent_syn:
        return OTH
    if not connection.answered:
        if reset:
            return REJ if way else RSTOS0
        return SH if client.sent_fin else S0
    if reset:
        return RSTR if way else RSTO
    if client.sent_fin:
        return SF if server.sent_fin else S2
    return S3 if server.sent_fin else S1


@inlined
def follow_tcp(connection: Connection, packet: Packet, way: int) -> None:
    """Update the connection, and mark the packet as retransmitted, stale and so on."""
    _follow_sequence(connection, packet, way)
    if connection.closed:
        return
    side, flags = connection.sides[way], packet.flags
    side.sent_syn |= flags & SYN != 0
    side.sent_fin |= flags & FIN != 0
    if way:
        connection.answered |= not flags & RST
    else:
        connection.established |= connection.answered and flags & (SYN | RST | ACK) == ACK
    connection.closed = flags & RST != 0 or (side.sent_fin and connection.sides[1 - way].sent_fin)
    connection.flag = flag = _flag(connection, flags & RST, way)
    if flag in (REJ, RSTO, RSTR, RSTOS0):
        connection.error = REJECTION
    elif flag in (SF, OTH) or (flag == S1 and connection.established):
        connection.error = NO_ERROR  # A grid connection stays open for hours, and that is no fault.
    else:
        connection.error = SYN_ERROR
