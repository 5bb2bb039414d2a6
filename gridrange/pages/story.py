"""What the page shows, gathered from a finished run or from one that is still going."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray
from pydantic import ValidationError

from capture import runs
from capture.dataset.tables import batches
from capture.errors import UserError
from capture.flows.engine import FlowEngine
from capture.runs import ALERTS, FLOWS, GRID, MANIFEST, Manifest
from fusion_model.alerts import Alert, read_eve
from gridrange.production import SLICE_S
from testbed.planning.plan import Plan
from testbed.results.spool import Spool

MOST_POINTS = 1200
_TRAFFIC_COLUMNS = ["slice_start", "protocol_type", "service", "fwd_packets", "bwd_packets"]


class Span(NamedTuple):
    """When an attack went on, in the scenario's seconds."""

    id: str
    label: str
    start_s: float
    end_s: float


@dataclass
class Story:
    """Series have a point every `step_s` seconds, so a long run makes no larger a page."""

    plan: Plan
    start: float
    manifest: Manifest | None = None
    elapsed_s: float = 0
    attacks: list[Span] = field(default_factory=list)
    alerts: Sequence[Alert] = ()
    frames: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    """Ethernet frames in each step, by service."""
    voltages: dict[str, NDArray[np.float32]] = field(default_factory=dict)
    """The `true` and `reported` voltage at the watched device."""

    @property
    def step_s(self) -> int:
        """The seconds between two points."""
        return math.ceil(self.plan.duration_s / MOST_POINTS)

    @property
    def watched(self) -> str:
        """The first victim, or else the last sensor."""
        if self.plan.attacks:
            return self.plan.attacks[0].victims[0]
        return max(reversed(self.plan.field_devices), key=lambda d: d.kind == "sensor").name

    def count(self, rows: pa.RecordBatch) -> None:
        """Add flow slices to `frames`."""
        steps = int(self.plan.duration_s // self.step_s)
        seconds = rows["slice_start"].cast("int64").to_numpy() / 1e9 - self.start + 0.5
        packets = rows["fwd_packets"].to_numpy() + rows["bwd_packets"].to_numpy()
        kinds, services = (rows[name].cast("string") for name in ("protocol_type", "service"))
        names = pc.if_else(pc.is_in(kinds, pa.array(["tcp", "udp"])), services, kinds)
        for name in set(pc.unique(names).to_pylist()) - {"wifi"}:
            own = pc.equal(names, name).to_numpy(zero_copy_only=False)
            found, _ = np.histogram(
                seconds[own], steps, (0, steps * self.step_s), weights=packets[own]
            )
            self.frames[name] = self.frames.get(name, 0) + found.astype(float)


def finished_story(folder: Path, manifest: Manifest, alerts: Sequence[Alert]) -> Story:
    """From a run's own files."""
    story = Story(Plan.model_validate(manifest.plan), manifest.start, manifest, manifest.duration_s)
    story.alerts = alerts
    story.attacks = [
        Span(attack.id, attack.label, attack.start - story.start, attack.end - story.start)
        for attack in manifest.attacks
        if attack.end > attack.start
    ]
    for rows in batches(folder / FLOWS, _TRAFFIC_COLUMNS):
        story.count(rows)
    columns = {"true": "voltage_pu", "reported": "reported_voltage_pu"}
    table = pq.read_table(
        folder / GRID, columns=[*columns.values()], filters=[("device", "=", story.watched)]
    )
    story.voltages = {
        word: table[name].to_numpy()[:: story.step_s] for word, name in columns.items()
    }
    return story


def stored_story(folder: Path) -> Story:
    """From a finished run, whose files must be as they were written."""
    manifest = Manifest.read(folder)
    for name in sorted({FLOWS, GRID} | {ALERTS} & set(manifest.files)):
        manifest.intact(folder, name)
    try:
        return finished_story(
            folder, manifest, alerts_in(folder) if ALERTS in manifest.files else []
        )
    except ValidationError:
        raise UserError(f"{folder / MANIFEST} is damaged: its plan cannot be read") from None


def alerts_in(folder: Path) -> list[Alert]:
    """A run's alerts. A dataset's runs have none."""
    return read_eve(folder / ALERTS) if (folder / ALERTS).exists() else []


class Follower:
    """Keeps a story up with a run's spool. It only reads, so the run never waits for it."""

    def __init__(self, folder: Path, plan: Plan) -> None:
        self._folder, self._spool = folder, Spool(folder)
        self.story = Story(plan, 0)
        self._engine = FlowEngine([runs.CAPTURE], slice_s=SLICE_S)

    def catch_up(self) -> None:
        """Read what is new, unless the grid is not up yet or is gone."""
        story = self.story
        if (start := self._spool.started_at()) is None:
            return
        story.start = start
        while chunk := self._spool.news(runs.CAPTURE):
            for rows in self._engine.feed(0, chunk):
                story.count(rows)
        story.elapsed_s = max(self._engine.complete_until_ns / 1e9 - story.start, 0)
        story.alerts = alerts_in(self._folder)
        names = [device.name for device in story.plan.field_devices]
        if len(states := self._spool.states()):
            own = states[names.index(story.watched) :: len(names) * story.step_s]
            story.voltages = {word: np.array(own[word][:, 0]) for word in ("true", "reported")}
        if story.plan.attacks:
            story.attacks = self._attacks()

    def _attacks(self) -> list[Span]:
        story = self.story
        marks: dict[tuple[int, str], dict[str, Any]] = {}
        for entry in self._spool.ledger():
            if entry["event"] in ("start", "end"):
                marks[entry["attack"], entry["event"]] = entry | {"at": entry["time"] - story.start}
        return [
            Span(
                attack.id,
                start["label"],
                start["at"],
                marks.get((number, "end"), {}).get("at", max(story.elapsed_s, start["at"])),
            )
            for number, attack in enumerate(story.plan.attacks)
            if (start := marks.get((number, "start")))
        ]
