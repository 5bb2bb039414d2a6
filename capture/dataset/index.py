"""The names of a dataset's files, and the index that marks it as finished."""

from pathlib import Path
from typing import Final, Literal, get_args

from pydantic import BaseModel

from capture.stored import Stored

Split = Literal["train", "validation", "test"]
SPLITS: Final[tuple[Split, ...]] = get_args(Split)
RUNS, MERGED, CARD, CROISSANT = "runs", "merged.parquet", "card.html", "croissant.json"
INDEX = "dataset.json"


def split_file(folder: Path, split: Split) -> Path:
    """A split's table."""
    return folder / f"{split}.parquet"


class Member(BaseModel):
    """One run of a dataset."""

    id: str
    split: Split
    scenario: str
    grid: str
    seed: int
    duration_s: float


class Index(Stored):
    """Written last, so a folder without one is unfinished."""

    file_name = INDEX
    noun = "dataset"

    campaign: str
    description: str
    runs: list[Member]
    rows: dict[Split, dict[str, int]]
    """How many rows of each label each split has."""
    retries: dict[str, list[str]]
    """Why each run that needed another attempt had failed."""
