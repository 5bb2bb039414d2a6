"""Merge the frames of several captures by time, the same way however they arrive."""

from collections import deque

import numpy as np

from capture.sources.container import Chunk

Place = tuple[int, int]
"""A frame's place in the merged order: the latest time so far in its source, then the source."""


class Merger:
    """Holds frames until no source can still produce an earlier one."""

    def __init__(self) -> None:
        self._waiting: dict[int, deque[Chunk]] = {}
        self.held_bytes = 0

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def hold(self, source: int, chunk: Chunk) -> None:
        """Keep a copy of a chunk, whose bytes may be about to be reused."""
        chunk = _join([chunk])
        self._waiting.setdefault(source, deque()).append(chunk)
        self.held_bytes += chunk.data.nbytes

    def release(self, horizon: Place | None) -> Chunk | None:
        """Every held frame up to `horizon`, or all of them, in order."""
        parts = []
        for source, queue in sorted(self._waiting.items()):
            while queue:
                data, frames = queue[0]
                count = len(frames)
                if horizon:
                    last = horizon[0] if source <= horizon[1] else horizon[0] - 1
                    count = int(frames["order"].searchsorted(last, "right"))
                if count:
                    parts.append(Chunk(data, frames[:count]))
                if count < len(frames):
                    queue[0] = Chunk(data, frames[count:])
                    break
                queue.popleft()
                self.held_bytes -= data.nbytes
            if not queue:
                del self._waiting[source]
        if len(parts) < 2:
            return parts[0] if parts else None
        data, frames = _join(parts)
        return Chunk(data, frames.take(frames["order"].argsort(kind="stable")))


def _join(chunks: list[Chunk]) -> Chunk:
    """Copy chunks into one, with only the bytes that their frames span."""
    joined = np.empty(sum(len(chunk.frames) for chunk in chunks), chunks[0].frames.dtype)
    pieces, count, size = [], 0, 0
    for data, frames in chunks:
        start, end = int(frames[0]["offset"]), int(frames[-1]["offset"] + frames[-1]["size"])
        part = joined[count : count + len(frames)]
        part[:] = frames
        part["offset"] += size - start
        pieces.append(data[start:end].data)
        count, size = count + len(frames), size + end - start
    return Chunk(np.frombuffer(b"".join(pieces), np.uint8), joined)
