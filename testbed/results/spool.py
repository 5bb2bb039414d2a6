"""The one reader of a run's spool, for a run that is still going and for one that has ended."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from testbed.planning.plan import Plan
from testbed.world import spool
from testbed.world.states import STATE

_NAME = ".spool"
_CHUNK_BYTES = 8 << 20


class Spool:
    """The hidden folder, inside a run's own, that the emulation writes to."""

    def __init__(self, run: Path) -> None:
        self.folder = run / _NAME
        self._offsets: dict[str, int] = {}

    def plan(self) -> Plan | None:
        """What is being run, if anything."""
        path = self.folder / spool.PLAN
        return Plan.model_validate_json(path.read_bytes()) if path.exists() else None

    def started_at(self) -> int | None:
        """When the scenario began. It is known before the wire's capture has a byte."""
        path = self.folder / spool.STARTED
        return int(path.read_text()) if path.exists() else None

    def news(self, capture: str) -> bytes:
        """The next chunk of a capture, or nothing if it has not grown."""
        with suppress(FileNotFoundError), (self.folder / capture).open("rb") as file:
            file.seek(self._offsets.get(capture, 0))
            chunk = file.read(_CHUNK_BYTES)
            self._offsets[capture] = file.tell()
            return chunk
        return b""

    def ledger(self) -> list[dict[str, Any]]:
        """What the attacks have done."""
        return self._entries(spool.LEDGER)

    def journal(self) -> list[dict[str, Any]]:
        """What the devices have done."""
        return self._entries(spool.JOURNAL)

    def states(self) -> np.ndarray:
        """The grid's states, mapped and not read."""
        path = self.folder / spool.STATES
        count = path.stat().st_size // STATE.itemsize if path.exists() else 0
        return np.memmap(path, STATE, "r", shape=count) if count else np.empty(0, STATE)

    def _entries(self, name: str) -> list[dict[str, Any]]:
        path = self.folder / name
        # What follows the last newline is still being written.
        return list(map(json.loads, path.read_text().split("\n")[:-1])) if path.exists() else []
