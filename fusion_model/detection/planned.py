"""The list of planned work: who will be at which devices, and roughly when."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate
from typing import Final

import numpy as np
import pyarrow as pa

from fusion_model.inputs.slices import slice_seconds
from fusion_model.models.model import Verdicts
from powergrid.work import Work

SLACK_S: Final = 180
"""Work starts early and runs late, so its window counts for this much longer at each end."""


class Planned:
    """Work with its times in epoch seconds."""

    def __init__(self, work: Iterable[Work]) -> None:
        self._work = sorted(work, key=lambda each: each.start)
        self._starts = [each.start - SLACK_S for each in self._work]
        self._reach = list(accumulate((each.end + SLACK_S for each in self._work), max))

    def allows(self, time: float, client: str, device: str, *, commands: bool = False) -> bool:
        """Whether `client` may be at work on `device`, and if asked whether it may command it."""
        return any(
            client in work.who
            and (device in work.devices or not work.devices)
            and (work.commands or not commands)
            for work in self._at(time)
        )

    def excuse(self, rows: pa.Table, verdicts: Verdicts) -> Verdicts:
        """On the wire, an operator's command is like a forged one. The list tells them apart."""
        called = np.array(verdicts.classes)[verdicts.predicted]
        places, flagged = np.flatnonzero(called == "injection"), verdicts.flagged.copy()
        ends = (rows[end].take(places).to_pylist() for end in ("src_ip", "dst_ip"))
        for place, time, *pair in zip(
            places, slice_seconds(rows)[places].tolist(), *ends, strict=True
        ):
            flagged[place] = not self.allows(time, pair[0], pair[1], commands=True)
        return replace(verdicts, flagged=flagged)

    def may_stop(self, time: float, hosts: Iterable[str]) -> bool:
        """Whether someone may be at one of these devices itself, and have switched it off."""
        return any(
            not work.who and not set(work.devices).isdisjoint(hosts) for work in self._at(time)
        )

    def _at(self, time: float) -> Iterator[Work]:
        for place in reversed(range(bisect_right(self._starts, time))):
            if self._reach[place] < time:
                return
            if self._work[place].end + SLACK_S >= time:
                yield self._work[place]
