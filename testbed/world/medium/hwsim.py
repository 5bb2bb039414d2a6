"""The messages between `mac80211_hwsim` and a medium, from the driver's own header.

They are packed by hand, because there are several for each frame.
"""

import struct
from functools import cache
from typing import Final

from testbed.world.medium.access import Frame

REGISTER, FRAME, _TX_INFO_FRAME, NEW_RADIO, ADD_MAC, DELETE_MAC = 1, 2, 3, 4, 7, 8
_RECEIVER, _TRANSMITTER, _DATA, _FLAGS, _RATE, _SIGNAL, _TX_INFO, _COOKIE = range(1, 9)
_FREQUENCY: Final = 19
_NO_ACK, _ACKNOWLEDGED, _REQUEST = 2, 4, 1
COMMAND_AT, HANDLE, ADDRESS = 16, slice(24, 30), slice(36, 42)
"""Where a message has its command and its radio, and one about an address has that."""
_AFTER_DATA: Final = struct.Struct("=4xI4xI4x8s")
_DELIVERY: Final = struct.Struct("=IHH8xBB2x HH6s2x HHI HHi HHI HH")
_REPORT: Final = struct.Struct("=IHH8xBB2x HH6s2x HHI HHi HH8s HH8s")
_UNUSED: Final = b"\xff\0"
_MOST_TRIES: Final = 7
"""802.11's default retry limit, for a frame that rate control has given only one rate."""


def frame_in(message: bytes, now_s: float) -> Frame:
    """The frame that a radio wants to send."""
    end = 32 + (message[32] | message[33] << 8)
    flags, frequency, chain = _AFTER_DATA.unpack_from(message, end + 3 & ~3)
    rates, receipt = _rates(chain), chain + message[-8:]
    return Frame(message[36:end], frequency, rates, not flags & _NO_ACK, now_s, receipt)


def delivery(family: int, handle: bytes, frame: Frame, rate: int, signal_dbm: float) -> bytes:
    """Tells a radio that it has received a frame."""
    data = frame.data
    padding = bytes(-len(data) % 4)
    head = _DELIVERY.pack(
        _DELIVERY.size + len(data) + len(padding), family, _REQUEST, FRAME, 1,
        10, _RECEIVER, handle, 8, _RATE, rate, 8, _SIGNAL, round(signal_dbm),
        8, _FREQUENCY, frame.frequency, 4 + len(data), _DATA,
    )  # fmt: skip
    return head + data + padding


def report(family: int, handle: bytes, frame: Frame, is_acknowledged: bool) -> bytes:
    """Tells a radio, and so its rate control, what became of its frame."""
    flags = _ACKNOWLEDGED * is_acknowledged if frame.wants_ack else _NO_ACK
    return _REPORT.pack(
        _REPORT.size, family, _REQUEST, _TX_INFO_FRAME, 1, 10, _TRANSMITTER, handle,
        8, _FLAGS, flags, 8, _SIGNAL, 0, 12, _TX_INFO, _tried(frame.receipt[:8], frame.tries),
        12, _COOKIE, frame.receipt[8:],
    )  # fmt: skip


def _steps(chain: bytes) -> list[tuple[int, int]]:
    """Rate control gives up to four rates, each with a number of tries."""
    steps = []
    for rate, tries in struct.iter_unpack("bB", chain):
        if rate < 0:
            break
        steps.append((rate, min(max(tries, 1), _MOST_TRIES)))
    return steps or [(0, _MOST_TRIES)]


@cache
def _rates(chain: bytes) -> tuple[int, ...]:
    return tuple(rate for rate, tries in _steps(chain) for _ in range(tries))


@cache
def _tried(chain: bytes, tries: int) -> bytes:
    used = b""
    for rate, allowed in _steps(chain):
        used += bytes([rate, min(allowed, tries)]) if tries > 0 else b""
        tries -= allowed
    return (used + 4 * _UNUSED)[:8]
