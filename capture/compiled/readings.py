"""How a device's readings change, knowing nothing of what they mean.

A series is the first few numbers of each Modbus answer to one request, or of each MQTT message on
one topic to one host. Each number's change is measured against its own usual change.
"""

from capture.compiled.jit import Bytes, be16, compiled, mix, u8
from capture.compiled.records import SECOND
from capture.compiled.reports import keep_number
from capture.compiled.state import READINGS, Flow, Number, Series, Signals, State
from capture.compiled.tables import recall

_LEARNING_STEPS = 4
_MEMORY_STEPS = 16
_NOISE_FLOOR = 1e-3  # Of the reading itself, so that a constant one does not jump infinitely far.
_ABRUPT = 4  # Usual changes.
_NEW_NORMAL_AFTER = 600 * SECOND
_LONGEST_NUMBER = 24
_ZERO, _POINT, _MINUS, _COLON, _SPACE, _QUOTE = b'0.-: "'


@compiled
def _next_message(state: State, key: int, now: int) -> Series:
    series = recall(state.series, key, now)
    if series.seen:
        series.steps += 1
        gap = now - series.seen
        series.periods = gap / series.period if series.period else 1.0
        series.period += (gap - series.period) / min(series.steps, _MEMORY_STEPS)
    series.seen = now
    return series


@compiled
def _step(signals: Signals, series: Series, number: Number, value: float, change: float) -> float:
    """Take in a number's next value, and return its change in usual changes."""
    usual = number.usual + _NOISE_FLOOR * max(abs(value), abs(number.last), 1.0)
    jump = 0.0
    if series.steps > _LEARNING_STEPS:
        jump = change / usual
        signals.reading_jump = max(signals.reading_jump, jump)
        change = min(change, _ABRUPT * usual)  # One step must not make the next look usual.
    if series.steps:
        number.usual += (change - number.usual) / min(series.steps, _MEMORY_STEPS)
    number.last = value
    return jump


@compiled
def _shift(signals: Signals, series: Series, number: Number, value: float) -> float:
    """Like `_step`. Returns the share by which an abrupt step, not yet undone, moved the number."""
    change, level = value - number.last, max(abs(value), abs(number.last))
    outage = not value or not number.last
    abrupt = _step(signals, series, number, value, abs(change)) > _ABRUPT * max(series.periods, 1.0)
    undone = abs(change + number.shift) < abs(number.shift) * 2 / 3
    if undone or series.seen - number.shifted > _NEW_NORMAL_AFTER:
        number.shift = number.shift_share = 0.0
    if abrupt and not (undone or outage) and abs(change) > abs(number.shift):
        number.shift, number.shift_share, number.shifted = change, abs(change) / level, series.seen
    return number.shift_share


@compiled
def _has_other_words(series: Series, text: Bytes) -> bool:
    """Whether what a text has in quotes is not what its series has long had there."""
    words, quoted = 0, False
    for at in range(len(text)):
        quoted ^= u8(text, at) == _QUOTE
        if quoted:
            words = mix(words, u8(text, at))
    settled = series.same_words > _LEARNING_STEPS
    if words != series.words and settled and series.seen - series.words_seen <= _NEW_NORMAL_AFTER:
        return True
    series.same_words = series.same_words + 1 if words == series.words else 1
    series.words, series.words_seen = words, series.seen
    return False


@compiled
def watch_registers(state: State, signals: Signals, key: int, now: int, registers: Bytes) -> None:
    """Follow 16-bit registers. One may be half of a longer number, so changes wrap around."""
    series = _next_message(state, key, now)
    for index in range(min(len(registers) // 2, READINGS)):
        keep_number(signals, index, float(be16(registers, 2 * index)))
        value, number = float((be16(registers, 2 * index) ^ 0x8000) - 0x8000), series.numbers[index]
        change = abs(value - number.last)
        _step(signals, series, number, value, min(change, 0x10000 - change))


@compiled
def watch_text(state: State, flow: Flow, key: int, now: int, text: Bytes) -> None:
    """Follow the decimal numbers that start a text or follow its colons, as JSON's values do."""
    series, signals, index, at, shift = _next_message(state, key, now), flow.signals, 0, 0, 0.0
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
            keep_number(signals, index, value)
            shift = max(shift, _shift(signals, series, series.numbers[index], value))
            index += 1
        while at < len(text) and u8(text, at) != _COLON:
            at += 1
        at += 1
    connection = flow.connection
    connection.reading_shift, connection.other_words = shift, _has_other_words(series, text)
    if signals.mqtt_publishes == 1:  # Until now the row had what the last publication left.
        signals.mqtt_reading_shift, signals.mqtt_other_words = 0.0, 0
    signals.mqtt_reading_shift = max(signals.mqtt_reading_shift, shift)
    signals.mqtt_other_words |= connection.other_words
