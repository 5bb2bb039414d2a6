"""Merge the frames of several captures by time, the same way however they arrive."""

from collections import deque

from capture.sources.container import Chunk, join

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
        chunk = join([chunk])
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
        data, frames = join(parts)
        return Chunk(data, frames.take(frames["order"].argsort(kind="stable")))
