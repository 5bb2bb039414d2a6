"""The `report` group: the first numbers of a row's last report, as the device sent them."""

from typing import Any

import numpy as np

from capture.compiled.jit import Bytes, be32, compiled, le32, u8
from capture.compiled.state import Signals
from capture.features import REPORT_NUMBERS

_LARGEST = float(np.finfo(np.float32).max)
_FLOAT_TYPES = (13, 36)  # IEC 104's short floats, without and with a time tag.
_DNP3_INTEGERS = 30 << 16 | 1 << 8  # Group 30, variation 1, in a range of one-byte indices.


@compiled
def keep_number(signals: Signals, index: int, value: float) -> None:
    """Keep a report's next number. One that is not finite is kept as 0."""
    value = value if abs(value) <= _LARGEST else 0.0
    if index == 0:
        signals.report_1 = value
        signals.report_2 = signals.report_3 = signals.report_4 = 0.0
        signals.report_5 = signals.report_6 = 0.0
    elif index == 1:
        signals.report_2 = value
    elif index == 2:
        signals.report_3 = value
    elif index == 3:
        signals.report_4 = value
    elif index == 4:
        signals.report_5 = value
    elif index == 5:
        signals.report_6 = value
    signals.report_numbers = min(index + 1, REPORT_NUMBERS)


@compiled
def _as_float(bits: int) -> Any:
    return np.uint32(bits).view(np.float32)


@compiled
def keep_iec104(signals: Signals, message: Bytes) -> None:
    """Keep the floats of an information frame."""
    if len(message) < 12 or u8(message, 6) not in _FLOAT_TYPES:
        return
    has_addresses = not u8(message, 7) & 0x80
    size = (5 if u8(message, 6) == _FLOAT_TYPES[0] else 12) + 3 * has_addresses
    for index in range(min(u8(message, 7) & 0x7F, REPORT_NUMBERS)):
        at = 15 + size * index
        if at + 4 <= len(message):
            keep_number(signals, index, _as_float(le32(message, at)))


@compiled
def _dnp3_bytes(frame: Bytes, start: int, count: int) -> int:
    """Little-endian bytes of a frame's user data, which has a checksum after every sixteen."""
    value = 0
    for at in range(start, start + count):
        value |= u8(frame, 10 + at + 2 * (at // 16)) << 8 * (at - start)
    return value


@compiled
def keep_dnp3(signals: Signals, frame: Bytes, data_bytes: int) -> None:
    """Keep the 32-bit analogue inputs that start a whole response."""
    if data_bytes < 15 or be32(frame, 15) >> 8 != _DNP3_INTEGERS:
        return
    count = u8(frame, 19) - u8(frame, 18) + 1
    for index in range(min(count, (data_bytes - 10) // 5, REPORT_NUMBERS)):
        value = _dnp3_bytes(frame, 11 + 5 * index, 4)
        keep_number(signals, index, float((value ^ 1 << 31) - (1 << 31)))


@compiled
def keep_c37118(signals: Signals, values: Bytes) -> None:
    """Keep a data frame's values as floats. Only its configuration says which of them are."""
    for index in range(min(len(values) // 4, REPORT_NUMBERS)):
        keep_number(signals, index, _as_float(be32(values, 4 * index)))
