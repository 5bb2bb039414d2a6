"""A run's folder: the names of its files, and its manifest."""

import hashlib
import json
from pathlib import Path
from typing import Any, Final

from pydantic import BaseModel

from capture.errors import UserError
from capture.output import whole_file

FORMAT_VERSION: Final = 1
CAPTURE, AIR = "capture.pcapng", "air.pcapng"
LABELS, AIR_LABELS = "labels.parquet", "air-labels.parquet"
FLOWS, GRID, ALERTS = "flows.parquet", "grid.parquet", "alerts.jsonl"
REPORT, MANIFEST = "report.html", "manifest.json"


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


class Manifest(BaseModel):
    """Everything about a run. It is written last, so a folder without one is unfinished."""

    format_version: int = FORMAT_VERSION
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
    dropped: int
    impairments: list[str]
    attacks: list[AttackRecord]
    detection: dict[str, Any] | None
    versions: dict[str, str]
    files: dict[str, str]
    """Each other file's SHA-256."""
    isolation: dict[str, dict[str, list[str]]]
    plan: dict[str, Any]

    def write(self, folder: Path, *, overwrite: bool = False) -> None:
        """Hash the folder's files, and finish the run."""
        files = (path for path in sorted(folder.iterdir()) if path.name != MANIFEST)
        self.files = {path.name: sha256(path) for path in files if path.is_file()}
        with whole_file(folder / MANIFEST, overwrite=overwrite) as scratch:
            scratch.write_text(self.model_dump_json(indent=1) + "\n")

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        """Load a finished run's manifest."""
        path = folder / MANIFEST
        if not path.is_file():
            raise UserError(f"{folder} is not a finished run: it has no {MANIFEST}")
        try:
            content = json.loads(path.read_bytes())
            if (version := content["format_version"]) != FORMAT_VERSION:
                raise UserError(
                    f"{path} has format version {version}, and this release reads {FORMAT_VERSION}"
                )
            return cls.model_validate(content)
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(f"{path} is damaged, or is not a run's manifest") from error


def sha256(path: Path) -> str:
    """A file's hash, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def labelled_captures(folder: Path) -> tuple[list[Path], list[Path]]:
    """A run's one or two captures, and the label table of each."""
    pairs = [(CAPTURE, LABELS), *([(AIR, AIR_LABELS)] if (folder / AIR).exists() else [])]
    return [folder / capture for capture, _ in pairs], [folder / labels for _, labels in pairs]
