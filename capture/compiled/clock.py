"""Mend one capture's clock: tell stray stamps and late packets from a clock that was set back.

Only later frames can tell them apart. So a packet whose stamp leaps ahead waits for the next frame,
and one whose stamp falls back waits until the old time returns or the new one has run for a second.
"""

from capture.compiled.frames import BAD_TIME, HEARTBEAT, Cursor, Frame
from capture.compiled.jit import compiled, entry
from capture.compiled.records import SECOND

_DISORDER = 2 * SECOND  # Sensors with several queues or interfaces reorder by less.
_LATEST = 10 * SECOND  # A packet further behind than this is not late: its stamp is wrong.
_PROOF, _PROOF_FRAMES, _PROOF_BYTES = SECOND, 1024, 4 << 20
_UNDECIDED, _LASTS = -1, 0


@compiled
def _frames_behind(frames: list[Frame], first: int, clock: int, ended: bool) -> int:
    """How many frames in a row are behind `clock`, unless that `_LASTS` or is `_UNDECIDED`."""
    size = 0
    for index in range(first + 1, len(frames)):
        frame = frames[index]
        if frame.time >= clock:
            return index - first
        size += frame.size
        if frame.time - frames[first].time >= _PROOF:
            return _LASTS
        if index - first == _PROOF_FRAMES or size > _PROOF_BYTES:
            return _LASTS
    if not ended:
        return _UNDECIDED
    return _LASTS if first + 1 < len(frames) else 1


@entry
def mend_clock(cursors: list[Cursor], frames: list[Frame], ended: bool) -> int:
    """Settle the times of as many frames as can be settled, and return their number."""
    cursor = cursors[0]
    for index in range(len(frames)):
        frame, clock = frames[index], cursor.clock
        if frame.link_type in (HEARTBEAT, BAD_TIME):
            frame.time = max(frame.time, clock) if frame.link_type == HEARTBEAT else clock
        elif clock and frame.time - clock > _DISORDER:
            is_last = index + 1 == len(frames)
            if is_last and not ended:
                return index
            if not is_last and clock <= frames[index + 1].time + _DISORDER < frame.time:
                behind = _frames_behind(frames, index + 1, frame.time, ended)
                if behind == _UNDECIDED:
                    return index
                if behind == _LASTS:
                    frame.time = clock
                    cursor.strays += 1
        elif clock - frame.time > _DISORDER:
            behind = cursor.late if cursor.late else _frames_behind(frames, index, clock, ended)
            if behind == _UNDECIDED:
                return index
            if behind == _LASTS:
                frame.sets_back, clock = True, frame.time
            else:
                cursor.late = behind
                if clock - frame.time > _LATEST:
                    frame.time = clock
                    cursor.strays += 1
        cursor.late = max(cursor.late - 1, 0)
        cursor.clock = max(clock, frame.time)
        cursor.latest = frame.order = max(cursor.latest, frame.time)
    return len(frames)
