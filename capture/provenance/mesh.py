"""The Ethernet frame inside a data frame of an open 802.11s mesh (IEEE 802.11, clause 9.2.4.7)."""

_QOS_DATA, _FOUR_ADDRESSES, _PROTECTED, _HAS_MESH_CONTROL = 0x88, 3, 0x40, 1
_SNAP_BYTES = 6


def _header_length(frame: bytes) -> int:
    return 32 if frame[1] & 3 == _FOUR_ADDRESSES else 26


def is_mesh_data(frame: bytes) -> bool:
    """Whether a frame is a mesh's data, in the clear."""
    at = _header_length(frame)
    is_clear = frame[0] == _QOS_DATA and not frame[1] & _PROTECTED
    return is_clear and len(frame) > at + 6 and bool(frame[at - 1] & _HAS_MESH_CONTROL)


def mesh_ends(frame: bytes) -> tuple[bytes, bytes]:
    """The mesh points at which a frame leaves the mesh, and at which it entered."""
    if frame[1] & 3 == _FOUR_ADDRESSES:
        return frame[16:22], frame[24:30]
    return frame[4:10], frame[16:22]


def ethernet_in(frame: bytes) -> bytes:
    """What a mesh's data frame carries. Addresses beyond a gateway follow its control field."""
    at = _header_length(frame)
    beyond = frame[at + 6 : at + 6 + 6 * (frame[at] & 3)]
    return (
        b"".join(mesh_ends(frame))[: 12 - len(beyond)]
        + beyond
        + frame[at + 6 + len(beyond) + _SNAP_BYTES :]
    )
