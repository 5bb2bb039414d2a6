"""A run's folder: the names of its files, and its manifest."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from capture.stored import Stored

CAPTURE, AIR = "capture.pcapng", "air.pcapng"
LABELS, AIR_LABELS = "labels.parquet", "air-labels.parquet"
FLOWS, GRID, ALERTS = "flows.parquet", "grid.parquet", "alerts.jsonl"
WIRING, REPORT, MANIFEST = "wiring.json", "report.html", "manifest.json"
JOURNAL, PLANNED, PROGRAMS = "journal.jsonl", "planned.csv", "programs.log"


class DeviceRecord(BaseModel):
    """A device, as a detector could name it."""

    name: str
    ip: str
    mac: str


class AttackRecord(BaseModel):
    """What one attack did. Times are epoch seconds on the capture's clock."""

    id: str
    kind: str
    label: str
    technique: str
    start: float
    end: float
    succeeded: bool
    evidence: dict[str, Any]
    attackers: list[str]
    victims: list[str]
    devices: list[DeviceRecord]
    frames: dict[str, int]
    """How many frames of both captures have each role."""


class Manifest(Stored):
    """Everything about a run. It is written last, so a folder without one is unfinished."""

    file_name = MANIFEST
    noun = "run"
    own_files = (
        CAPTURE,
        AIR,
        LABELS,
        AIR_LABELS,
        FLOWS,
        GRID,
        ALERTS,
        WIRING,
        REPORT,
        JOURNAL,
        PLANNED,
        PROGRAMS,
    )

    scenario: str
    grid: str
    seed: int
    engine: str
    network: str
    start: float
    duration_s: float
    wall_s: float
    packets: int
    air_packets: int
    copies: int = 0
    """Frames that are in no flow, because a router or a mesh only passed them on."""
    dropped: int
    impairments: list[str]
    attacks: list[AttackRecord]
    detection: dict[str, Any] | None
    versions: dict[str, str]
    isolation: dict[str, dict[str, list[str]]]
    plan: dict[str, Any]

    def altered_files(self, folder: Path) -> list[str]:
        """Also the captures, labels and flows that it does not record. Users may add alerts."""
        found = (
            name for name in (CAPTURE, AIR, LABELS, AIR_LABELS, FLOWS) if name not in self.files
        )
        return super().altered_files(folder) + [name for name in found if (folder / name).exists()]


def labelled_captures(folder: Path) -> tuple[list[Path], list[Path]]:
    """A run's one or two captures, and the label table of each."""
    pairs = [(CAPTURE, LABELS), *([(AIR, AIR_LABELS)] if (folder / AIR).exists() else [])]
    return [folder / capture for capture, _ in pairs], [folder / labels for _, labels in pairs]
