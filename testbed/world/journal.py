"""The scenario's clock, and the log of what devices and attacks did by it."""

import asyncio
import json
import time
from pathlib import Path
from typing import Any


def wake(waiter: asyncio.Future[None] | None) -> None:
    """Resume whoever awaits a future.

    The busiest paths wait on bare futures, because `asyncio.sleep` and `Event.wait` look the loop
    up each time, which in Python 3.11 is a system call and in warp a slow one.
    """
    if waiter and not waiter.done():
        waiter.set_result(None)


class Clock:
    """Seconds since the scenario began. It reads the loop's cached time, not the kernel's."""

    def __init__(self, start: int) -> None:
        self.start = start
        self._loop = asyncio.get_running_loop()
        self._zero = start - time.time() + time.monotonic()

    def now(self) -> float:
        """The scenario's time."""
        return self._loop.time() - self._zero

    def epoch(self) -> float:
        """The capture's time."""
        return self.start + self.now()

    async def until(self, moment: float) -> None:
        """Sleep until a time of the scenario."""
        alarm = self._loop.create_future()
        self._loop.call_at(self._zero + moment, wake, alarm)
        await alarm


class Journal:
    """One JSON object a line. Each process has a file of its own."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("w", buffering=1)

    def note(self, event: str, device: str, **details: Any) -> None:
        """Record that something happened, now."""
        entry = {"time": time.time(), "event": event, "device": device, **details}
        self._file.write(json.dumps(entry) + "\n")
