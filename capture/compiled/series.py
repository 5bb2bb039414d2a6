"""How a device's readings change, knowing nothing of what they mean.

A series is the first few numbers of each Modbus answer to one request, or of each MQTT message on
one topic to one host. Each number's change is measured against its own usual change.
"""

from capture.compiled.jit import compiled, inlined
from capture.compiled.records import SECOND
from capture.compiled.state import Flow, Number, Series, Signals, State
from capture.compiled.tables import recall

_LEARNING_STEPS = 4
_MEMORY_STEPS = 16
_NOISE_FLOOR = 1e-3  # Of the reading itself, so that a constant one does not jump infinitely far.
_ABRUPT = 4  # Usual changes.
_NEW_NORMAL_AFTER = 600 * SECOND
_LARGEST = 1e30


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
def _step(signals: Signals, number: Number, value: float, change: float) -> float:
    """Take in a number's next value, and return its change in usual changes."""
    usual = number.usual + _NOISE_FLOOR * max(abs(value), abs(number.last), 1.0)
    jump = 0.0
    if number.steps > _LEARNING_STEPS:
        jump = change / usual
        signals.reading_jump = max(signals.reading_jump, jump)
        change = min(change, _ABRUPT * usual)  # One step must not make the next look usual.
    if number.steps:
        number.usual += (change - number.usual) / min(number.steps, _MEMORY_STEPS)
    number.last = value
    number.steps += 1
    return jump


@compiled
def _shift(signals: Signals, series: Series, number: Number, value: float) -> float:
    """Like `_step`. Returns the share by which an abrupt step, not yet undone, moved the number."""
    change, level = value - number.last, max(abs(value), abs(number.last))
    outage = not value or not number.last
    abrupt = _step(signals, number, value, abs(change)) > _ABRUPT * max(series.periods, 1.0)
    undone = abs(change + number.shift) < abs(number.shift) * 2 / 3
    if undone or series.seen - number.shifted > _NEW_NORMAL_AFTER:
        number.shift = number.shift_share = 0.0
    if abrupt and not (undone or outage) and abs(change) > abs(number.shift):
        number.shift, number.shift_share, number.shifted = change, abs(change) / level, series.seen
    return number.shift_share


@compiled
def _has_other_words(series: Series, words: int) -> bool:
    """Whether what a message has in quotes is not what its series has long had there."""
    settled = series.same_words > _LEARNING_STEPS
    if words != series.words and settled and series.seen - series.words_seen <= _NEW_NORMAL_AFTER:
        return True
    series.same_words = series.same_words + 1 if words == series.words else 1
    series.words, series.words_seen = words, series.seen
    return False


@inlined
def _place_of(series: Series, name: int) -> int:
    """Where a series follows the number of this name, or -1 if it has no room for it."""
    for place in range(len(series.numbers)):
        number = series.numbers[place]
        if number.name == name or not number.steps:
            number.name = name
            return place
    return -1


@compiled
def watch_registers(state: State, signals: Signals) -> None:
    """Follow 16-bit registers. One may be half of a longer number, so changes wrap around."""
    reader = state.reader
    series = _next_message(state, reader.message.series, reader.envelope.now)
    for index in range(reader.message.count):
        value, number = float((int(reader.numbers[index]) ^ 0x8000) - 0x8000), series.numbers[index]
        change = abs(value - number.last)
        _step(signals, number, value, min(change, 0x10000 - change))


@compiled
def watch_publication(state: State, flow: Flow) -> None:
    """Follow a publication's numbers, each by its name."""
    reader, connection, signals, shift = state.reader, flow.connection, flow.signals, 0.0
    series = _next_message(state, reader.message.series, reader.envelope.now)
    for index in range(reader.message.count):
        place, value = _place_of(series, reader.names[index]), reader.numbers[index]
        if place >= 0 and abs(value) < _LARGEST:
            shift = max(shift, _shift(signals, series, series.numbers[place], value))
    connection.reading_shift = shift
    connection.other_words = _has_other_words(series, reader.message.words)
    if signals.mqtt_publishes == 1:  # Until now the row had what the last publication left.
        signals.mqtt_reading_shift, signals.mqtt_other_words = 0.0, 0
    signals.mqtt_reading_shift = max(signals.mqtt_reading_shift, shift)
    signals.mqtt_other_words |= connection.other_words
