"""What the page shows, gathered from a finished run or from one that is still going."""

import json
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

from capture import runs
from capture.dataset.tables import batches
from capture.flows.engine import FlowEngine
from capture.runs import ALERTS, FLOWS, GRID, Manifest
from fusion_model.alerts import Alert, read_eve
from gridrange.production import SLICE_S, SPOOL
from testbed import spool
from testbed.plan import Plan
from testbed.runner import started_at
from testbed.states import STATE

MOST_POINTS = 1200
_TRAFFIC_COLUMNS = ["slice_start", "protocol_type", "service", "fwd_packets", "bwd_packets"]
_CHUNK_BYTES = 8 << 20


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


def alerts_in(folder: Path) -> list[Alert]:
    """A run's alerts. A dataset's runs have none."""
    return read_eve(folder / ALERTS) if (folder / ALERTS).exists() else []


class Follower:
    """Keeps a story up with a run's spool. It only reads, so the run never waits for it."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._spool = folder, folder / SPOOL
        self.story = Story(Plan.model_validate_json((self._spool / spool.PLAN).read_bytes()), 0)
        self._engine = FlowEngine([runs.CAPTURE], slice_s=SLICE_S)
        self._offset = 0

    def catch_up(self) -> None:
        """Read what is new. Raises FileNotFoundError before the grid is up and after it is gone."""
        story = self.story
        with (self._spool / runs.CAPTURE).open("rb") as capture:
            story.start = started_at(self._spool) or 0
            capture.seek(self._offset)
            while chunk := capture.read(_CHUNK_BYTES):
                self._offset += len(chunk)
                for rows in self._engine.feed(0, chunk):
                    story.count(rows)
        story.elapsed_s = max(self._engine.complete_until_ns / 1e9 - story.start, 0)
        story.alerts = alerts_in(self._folder)
        names = [device.name for device in story.plan.field_devices]
        if count := (self._spool / spool.STATES).stat().st_size // STATE.itemsize:
            states = np.memmap(self._spool / spool.STATES, STATE, "r", shape=count)
            own = states[names.index(story.watched) :: len(names) * story.step_s]
            story.voltages = {word: np.array(own[word][:, 0]) for word in ("true", "reported")}
        if story.plan.attacks:
            story.attacks = self._attacks()

    def _attacks(self) -> list[Span]:
        story = self.story
        marks: dict[tuple[int, str], dict[str, Any]] = {}
        for line in (self._spool / spool.LEDGER).read_text().split("\n")[:-1]:
            if (entry := json.loads(line))["event"] in ("start", "end"):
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
