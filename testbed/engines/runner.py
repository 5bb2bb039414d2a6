"""Run a plan in a world of its own, and follow its captures from the outside as they grow."""

import json
import os
import select
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

from pydantic import BaseModel

from capture import runs
from capture.errors import UserError
from testbed.engines.launch import launch
from testbed.engines.readiness import Choice
from testbed.planning.plan import Plan
from testbed.results.spool import Spool
from testbed.world import spool

# A guest that panics spins for ever, so silence for this long ends the run.
_START_UP_S, _SILENCE_S = 900, 120

Listener = Callable[[str, bytes], None]
"""Given a capture's file name and its next bytes. It reads at its own pace, and misses nothing."""


class Outcome(BaseModel):
    """What the emulation says when it is over."""

    start: int
    """When the scenario began, in epoch seconds on the capture's clock."""
    packets: dict[str, int]
    dropped: dict[str, int]
    impairments: list[str]
    isolation: dict[str, dict[str, list[str]]]
    kernel: str


@dataclass(frozen=True)
class Emulation:
    """A world that has been started, and writes into the spool `source` at its own pace."""

    plan: Plan
    choice: Choice
    source: Spool
    began: float
    _world: subprocess.Popen[bytes]

    def follow(self, listener: Listener, check: Callable[[], None], *, shell: bool) -> Outcome:
        """Wait for its end. `check` is called often, and can raise to stop it."""
        folder, world, prompt = self.source.folder, self._world, None
        deadline = time.monotonic() + _START_UP_S
        with ExitStack() as stack:
            gone = os.pidfd_open(world.pid)
            stack.callback(os.close, gone)
            waiting = select.poll()
            waiting.register(gone)
            while True:
                waiting.poll(1000 * self._pause_s())
                ended = world.poll() is not None
                check()
                if prompt:
                    prompt.look()
                elif shell and not ended and (folder / runs.CAPTURE).exists():
                    from testbed.engines.prompt import Prompt  # importable only on Unix

                    prompt = stack.enter_context(closing(Prompt(world)))
                while (folder / runs.CAPTURE).exists() and _pass_on(self.source, listener):
                    deadline = time.monotonic() + _SILENCE_S
                    if not ended:
                        break
                if ended or time.monotonic() > deadline:
                    break
        path = folder / spool.OUTCOME
        text = path.read_text() if path.exists() else ""
        result = json.loads(text) if text else {"error": "it ended early" if ended else "it hung"}
        if "error" in result:
            raise UserError(f"the emulation failed: {result['error']} (see {folder / spool.LOG})")
        return Outcome(**result)

    def _pause_s(self) -> float:
        """Each look has a cost, which slows the guest too where two cores share a processor."""
        if self.choice.engine == "host":
            return 0.02
        return min(max((time.monotonic() - self.began) / 20, 0.25), 2)


@contextmanager
def started(plan: Plan, choice: Choice, source: Spool) -> Iterator[Emulation]:
    """Start `plan`. Its world ends with the block at the latest."""
    began, folder = time.monotonic(), source.folder
    folder.mkdir()
    (folder / spool.PLAN).write_text(plan.model_dump_json())
    with launch(
        choice.engine, choice.network, folder, plan.clock_s, has_programs=bool(plan.programs)
    ) as world:
        yield Emulation(plan, choice, source, began, world)


def _pass_on(source: Spool, listener: Listener) -> bool:
    """A chunk of each capture, so that they advance together."""
    grew = False
    for name in (runs.CAPTURE, runs.AIR):
        if chunk := source.news(name):
            listener(name, chunk)
            grew = True
    return grew
