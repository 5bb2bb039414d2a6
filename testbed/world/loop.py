"""An event loop that makes few system calls, which are most of what a run on warp costs."""

import asyncio
import math
import select
import selectors
import time
from collections.abc import Coroutine
from typing import Any

from testbed.world.linux import Epoll

_MOST_SKIPS = 16


class _Selector(selectors.EpollSelector):
    """Reads the clock once for each wait, and does not wait while the loop has work in hand."""

    def __init__(self) -> None:
        super().__init__()
        self.now, self._skips = time.monotonic(), 0
        self._epoll, self._keys = Epoll(self.fileno()), vars(self)["_fd_to_key"]

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if timeout == 0 and self._skips < _MOST_SKIPS:
            self._skips += 1
            return []
        self._skips, ready = 0, []
        for flags, descriptor in self._epoll.wait(
            -1 if timeout is None else math.ceil(timeout * 1e3)
        ):
            if key := self._keys.get(descriptor):
                events = selectors.EVENT_READ * bool(flags & ~select.EPOLLOUT)
                events |= selectors.EVENT_WRITE * bool(flags & ~select.EPOLLIN)
                ready.append((key, events & key.events))
        self.now = time.monotonic()
        return ready


class _Loop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        self._clock = _Selector()
        super().__init__(self._clock)

    def time(self) -> float:
        return self._clock.now


def run(work: Coroutine[Any, Any, None]) -> None:
    """As `asyncio.run`."""
    with asyncio.Runner(loop_factory=_Loop) as runner:
        runner.run(work)
