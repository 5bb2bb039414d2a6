"""Judge the numbers that messages carry: did one go back, or skip?"""

from capture.compiled.jit import compiled
from capture.compiled.tables import recall
from capture.protocols.message import COPY, LATE, REPLAY, Counter, Reader

_SMALL_STEP = 1024
_SHORTEST_CYCLE = 49
_MOST_DOUBTS = 10


@compiled
def counter_of(reader: Reader, key: int) -> Counter:
    """The counter under `key`, whose `seen` is 0 until it has a number."""
    return recall(reader.counters, key, reader.envelope.now)


@compiled
def judge(reader: Reader, counter: Counter, number: int, went_back: bool, skipped: bool) -> bool:
    """Note a verdict. True if the counter took the number: only one that came in order moves it."""
    origin = reader.envelope.origin
    if origin in (LATE, COPY):
        return False
    reader.message.regressions += went_back
    if origin == REPLAY:
        return False
    reader.message.jumps += skipped and not went_back
    counter.last, counter.seen = number, reader.envelope.now
    return True


@compiled
def follow_counter(reader: Reader, key: int, number: int, modulus: int, from_zero: bool) -> None:
    """Follow a number that the protocol has go up by one. Some senders never move it."""
    counter = counter_of(reader, key)
    step, known = (number - counter.last) & modulus - 1, counter.seen != 0
    went_back = known and step >= modulus // 2
    judge(reader, counter, number, went_back, (known or from_zero) and step > 1)


@compiled
def follow_numbering(reader: Reader, key: int, number: int, modulus: int) -> None:
    """Follow a number that the sender may choose freely. It is judged once it has been counting.

    Each time that it breaks its habit, it must keep it twice as long before it is judged again.
    """
    counter = counter_of(reader, key)
    last, known = counter.last, counter.seen != 0
    step, proof = (number - last) & modulus - 1, 2 << counter.doubts
    is_steady = counter.steady >= proof
    starts_over = last == counter.top or (number <= 1 and last >= _SHORTEST_CYCLE)
    # A counter sent low byte first goes up by 256, and by one more when that byte carries.
    in_step = step in (0, counter.stride) or (counter.stride, step) == (256, 257)
    is_back = step >= modulus // 2 and not in_step
    went_back = is_back and not starts_over and (is_steady or counter.rising >= 2 * proof)
    skipped = is_steady and not (in_step or is_back or starts_over)
    if not judge(reader, counter, number, went_back, skipped):
        return
    if not known:
        counter.top = -1
    elif in_step:
        counter.steady = min(counter.steady + (step != 0), 2 << _MOST_DOUBTS)
    elif not starts_over:
        counter.stride, counter.steady = step, 1
        counter.doubts = min(counter.doubts + (went_back or skipped), _MOST_DOUBTS)
        counter.top = last if is_back else counter.top
    if known and step:
        counter.rising = min(counter.rising + 1, 4 << _MOST_DOUBTS) if step <= _SMALL_STEP else 0
