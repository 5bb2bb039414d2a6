"""What Python lacks of Linux's packet sockets, from linux/if_ether.h, if_packet.h and if_arp.h."""

import socket
import struct
from typing import Final

ETH_P_ALL: Final = 3
SOL_PACKET: Final = 263
PACKET_ADD_MEMBERSHIP, PACKET_RX_RING, PACKET_VERSION, PACKET_IGNORE_OUTGOING = 1, 5, 10, 23
PACKET_MR_PROMISC: Final = 1
ARPHRD_ETHER, ARPHRD_LOOPBACK, ARPHRD_RADIOTAP, ARPHRD_NONE = 1, 772, 803, 65534
_PACKET_STATISTICS: Final = 6


def newly_dropped(listener: socket.socket) -> int:
    """How many packets found the socket's queue or ring full since this was last asked."""
    return int(struct.unpack("2I", listener.getsockopt(SOL_PACKET, _PACKET_STATISTICS, 8))[1])
