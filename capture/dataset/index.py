"""The names of a dataset's files, and the index that marks it as finished."""

from pathlib import Path
from typing import Final, Literal, get_args

from pydantic import BaseModel

from capture.errors import UserError
from capture.output import inside
from capture.runs import Manifest
from capture.stored import Name, Stored

Split = Literal["train", "validation", "test"]
SPLITS: Final[tuple[Split, ...]] = get_args(Split)
RUNS, MERGED, CARD, CROISSANT = "runs", "merged.parquet", "card.html", "croissant.json"
INDEX = "dataset.json"
CSV_TABLES = tuple(f"{split}.csv" for split in SPLITS)


def split_file(folder: Path, split: Split) -> Path:
    """A split's table."""
    return folder / f"{split}.parquet"


class Member(BaseModel):
    """One run of a dataset."""

    id: Name
    split: Split
    scenario: str
    grid: str
    seed: int
    duration_s: float

    def folder(self, dataset: Path) -> Path:
        """Where its files are."""
        return inside(dataset, f"{RUNS}/{self.id}")

    def manifest(self, dataset: Path) -> Manifest:
        """Its manifest, which must be of this run and not of one that has taken its place."""
        manifest = Manifest.read(self.folder(dataset))
        if (manifest.scenario, manifest.seed) != (self.scenario, self.seed):
            raise UserError(
                f"{self.folder(dataset)} holds {manifest.scenario} with seed {manifest.seed}, "
                f"which is not the run that {INDEX} records"
            )
        return manifest


class Index(Stored):
    """Written last, so a folder without one is unfinished."""

    file_name = INDEX
    noun = "dataset"
    own_files = (*(f"{split}.parquet" for split in SPLITS), *CSV_TABLES, MERGED, CARD, CROISSANT)

    campaign: str
    description: str
    runs: list[Member]
    rows: dict[Split, dict[str, int]]
    """How many rows of each label each split has."""
    retries: dict[str, list[str]]
    """Why each run that needed another attempt had failed."""
