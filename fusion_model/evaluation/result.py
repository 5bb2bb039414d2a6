"""What an evaluation found."""

from pydantic import BaseModel, Field

from fusion_model.evaluation.listings import detection_listings, row_listings
from fusion_model.evaluation.metrics import RowScores
from fusion_model.evaluation.page import Listing, percent, print_listings
from fusion_model.evaluation.scoring import Score
from fusion_model.models.card import Epoch


class Subset(BaseModel):
    """Some of the rows: the share that was flagged, and the share given the right label."""

    rows: int
    flagged: float
    right: float


class Evaluation(BaseModel):
    """`scores` is None for unlabelled data, and `detection` without a run's manifest."""

    format_version: int = 1
    arch: str
    tier: str
    data: list[str]
    rows: int
    predicted: dict[str, int]
    scores: RowScores | None
    subsets: dict[str, dict[str, Subset]]
    detection: Score | None
    history: list[Epoch] = Field(repr=False)
    notes: list[str]

    def listings(self) -> list[Listing]:
        """Every table that it has the figures for."""
        if self.scores is None:
            counts = [(label, f"{rows:,}") for label, rows in self.predicted.items()]
            return [Listing("Verdicts on unlabelled rows", ("Predicted", "Rows"), counts)]
        listings = row_listings(self.scores)
        for name, subsets in self.subsets.items():
            rows = [
                (value, f"{subset.rows:,}", percent(subset.flagged), percent(subset.right))
                for value, subset in subsets.items()
            ]
            listings.append(Listing(f"By {name}", (name.title(), "Rows", "Flagged", "Right"), rows))
        return listings + (detection_listings(self.detection) if self.detection else [])

    def _repr_pretty_(self, *_: object) -> None:
        """A notebook shows the command's tables."""
        print_listings(self.listings(), self.notes)
