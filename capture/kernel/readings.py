"""How far a device's readings jump, knowing nothing of what they mean.

A series is the first few numbers of each Modbus answer to one request, or of each MQTT message on
one topic. Each number's change is measured against its own usual change.
"""

from capture.kernel.jit import Bytes, be16, kernel, u8
from capture.kernel.state import READINGS, Series, Signals, State
from capture.kernel.tables import recall

_LEARNING_STEPS = 4
_MEMORY_STEPS = 16
_NOISE_FLOOR = 1e-3  # Of the reading itself, so that a constant one does not jump infinitely far.
_LONGEST_NUMBER = 24
_ZERO, _POINT, _MINUS, _COLON, _SPACE = b"0.-: "


@kernel
def _next_message(state: State, key: int, now: int) -> Series:
    series = recall(state.series, key, now)
    series.steps += series.seen != 0
    series.seen = now
    return series


@kernel
def _step(signals: Signals, series: Series, index: int, value: float, change: float) -> None:
    floor = _NOISE_FLOOR * max(abs(value), abs(series.last[index]), 1.0)
    if series.steps > _LEARNING_STEPS:
        signals.reading_jump = max(signals.reading_jump, change / (series.usual[index] + floor))
    if series.steps:
        series.usual[index] += (change - series.usual[index]) / min(series.steps, _MEMORY_STEPS)
    series.last[index] = value


@kernel
def watch_registers(state: State, signals: Signals, key: int, now: int, registers: Bytes) -> None:
    """Follow 16-bit registers. One may be half of a longer number, so changes wrap around."""
    series = _next_message(state, key, now)
    for index in range(min(len(registers) // 2, READINGS)):
        value = float((be16(registers, 2 * index) ^ 0x8000) - 0x8000)
        change = abs(value - series.last[index])
        _step(signals, series, index, value, min(change, 0x10000 - change))


@kernel
def watch_text(state: State, signals: Signals, key: int, now: int, text: Bytes) -> None:
    """Follow the decimal numbers that start a text or follow its colons, as JSON's values do."""
    series, index, at = _next_message(state, key, now), 0, 0
    while at < len(text) and index < READINGS:
        at += u8(text, at) == _SPACE
        sign = -1.0 if at < len(text) and u8(text, at) == _MINUS else 1.0
        at += sign < 0
        start, value, unit = at, 0.0, 0.0
        while at < min(len(text), start + _LONGEST_NUMBER):
            digit = u8(text, at) - _ZERO
            if 0 <= digit <= 9:
                value, unit = 10 * value + digit, 10 * unit
            elif u8(text, at) == _POINT and not unit:
                unit = 1.0
            else:
                break
            at += 1
        if at > start:
            value *= sign / max(unit, 1.0)
            _step(signals, series, index, value, abs(value - series.last[index]))
            index += 1
        while at < len(text) and u8(text, at) != _COLON:
            at += 1
        at += 1
