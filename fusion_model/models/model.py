"""A trained model of any architecture, behind one interface."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Final, Literal, get_args
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from capture.errors import UserError
from capture.extras import require_extra
from capture.features import SCHEMA_VERSION
from capture.output import inside
from capture.paths import File
from fusion_model.inputs.series import Summaries
from fusion_model.inputs.table import Table
from fusion_model.inputs.windows import Inputs
from fusion_model.models.card import CARD_FILE, Card
from fusion_model.models.normal import Floats, Normal
from fusion_model.models.profile import Profile
from fusion_model.models.runtime import Batch, LiteNetwork
from fusion_model.models.settings import BASELINES

BUNDLED: Final = Path(__file__).parents[1] / "bundled"
EDGE_FOLDER: Final = "edge"
Tier = Literal["both", "edge", "full"]
_STILL_OPEN: Final = ("flag=S1", "flag=OTH")
"""Which of these an open connection has says only whether the capture began before it."""
_CHUNK_ROWS: Final = 1024
_SPAN_ROWS: Final = 1 << 16
"""Rows are scaled this many at a time, unless a window of flows links them."""


@dataclass(frozen=True)
class Verdicts:
    """Each row's class probabilities, benign first, and whether it counts as an attack."""

    classes: list[str]
    probabilities: NDArray[np.float32]
    flagged: NDArray[np.bool_]

    @property
    def scores(self) -> NDArray[np.float32]:
        """The probability of any attack."""
        return np.asarray(self.probabilities[:, 1:].sum(axis=1))

    @property
    def predicted(self) -> NDArray[np.intp]:
        """The likeliest attack's class for flagged rows, and 0, benign, for the rest."""
        return np.where(self.flagged, self.probabilities[:, 1:].argmax(axis=1) + 1, 0)


class Model:
    """A card, the weights beside it, and the edge model that screens its rows, if it has one."""

    def __init__(
        self, folder: Path, card: Card, normal: Normal, screen: "Model | None" = None
    ) -> None:
        self.folder, self.card, self.screen = folder, card, screen
        self.normal = normal.allowing(np.isin(card.preprocessing.places, _STILL_OPEN))
        self._scorer: Callable[[Batch], NDArray[np.float32]]
        if card.settings.arch in BASELINES:
            require_extra("train", f"a {card.settings.arch} model")
            from fusion_model.models.baselines import Baseline

            self._scorer = Baseline(folder)
        else:
            self._scorer = LiteNetwork(folder, has_encoder=card.settings.context != "none")

    @cached_property
    def profile(self) -> Profile | None:
        """What it knows of the site that it was adapted to, if any."""
        return Profile.read(self.folder)

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"<{self.card.settings.arch} for {', '.join(self.card.classes)}, in {self.folder}>"

    @property
    def tier_name(self) -> str:
        """The tier that gives this model's verdicts."""
        return "edge" if self.card.settings.arch == "edge" else "full"

    def tier(self, tier: str) -> "Model":
        """The edge model alone, the full one alone, or `both` as they are."""
        if tier not in get_args(Tier):
            raise UserError(f"no tier {tier!r}; choose from {', '.join(get_args(Tier))}")
        if tier == "edge" and self.card.settings.arch != "edge":
            if self.screen is None:
                raise UserError(f"{self.folder} has no edge tier; an mcdfn trained on runs has one")
            return self.screen
        return (
            Model(self.folder, self.card, self.normal) if tier == "full" and self.screen else self
        )

    def inputs(self, table: Table) -> Inputs:
        """The rows of `table` as this model reads them."""
        return Inputs.of(table, self.card.preprocessing(table), self.card.settings.context)

    def probabilities(self, inputs: Inputs, rows: NDArray[np.intp] | None = None) -> Floats:
        """This model's own answer for the given rows, or for all, before any allowance."""
        rows = np.arange(len(inputs.features)) if rows is None else rows
        results = np.empty((len(rows), len(self.card.classes)), np.float32)
        order = np.argsort(inputs.rank[rows], kind="stable")
        for start in range(0, len(order), _CHUNK_ROWS):
            places = order[start : start + _CHUNK_ROWS]
            results[places] = self._scorer(inputs.batch(rows[places]))
        return results

    def judge(self, table: Table) -> Verdicts:
        """The verdict on every row. Slices that the edge model clears keep its answer."""
        sources = table.text("source")
        threshold = np.full(len(table), 0.5)
        for source, value in self.card.thresholds.items():
            threshold[sources == source] = value
        if self.screen is None or self.card.screen is None or (sources != "testbed").any():
            probabilities = self._answer(table)
        else:
            probabilities = self.screen._answer(table, self.card.screen)
            cleared = probabilities[:, 1:].sum(axis=1) < self.card.screen
            threshold[cleared] = np.inf
            if len(suspect := np.flatnonzero(~cleared)):
                probabilities[suspect] = self._answer(table.take(suspect))
        flagged = probabilities[:, 1:].sum(axis=1) >= threshold
        return Verdicts(self.card.classes, probabilities, flagged)

    def _answer(self, table: Table, cleared_below: float = 0) -> Floats:
        """After the allowances, which a row that is cleared anyway does not need."""
        if len(table) > _SPAN_ROWS and self.card.settings.context != "flows":
            starts = range(0, len(table), _SPAN_ROWS)
            spans = (table.span(start, start + _SPAN_ROWS) for start in starts)
            return np.concatenate([self._answer(span, cleared_below) for span in spans])
        inputs = self.inputs(table)
        probabilities = self.probabilities(inputs)
        if self.normal.allowances:
            rows = np.flatnonzero(probabilities[:, 1:].sum(axis=1) >= cleared_below)
            probabilities[rows] = self.normal.excuse(
                probabilities[rows], inputs.features[rows], table.text("service")[rows]
            )
        return probabilities


def load_model(folder: File | None = None) -> Model:
    """The model in `folder`, or the bundled one for None or the word `bundled`."""
    if folder is None or (str(folder) == BUNDLED.name and not Path(folder).exists()):
        folder = BUNDLED
    folder = Path(folder)
    card = Card.read(folder)
    if card.feature_schema != SCHEMA_VERSION:
        raise UserError(
            f"{folder} was trained on feature schema {card.feature_schema}, and this release "
            f"computes schema {SCHEMA_VERSION}; train it again"
        )
    screen = None if card.screen is None else _edge_of(folder, card)
    try:
        model = Model(folder, card, Normal.read(folder), screen)
        _try_out(model)
    except (ValueError, LookupError, BadZipFile) as error:
        raise UserError(f"{folder / CARD_FILE} does not fit the files beside it") from error
    return model


def _edge_of(folder: Path, card: Card) -> Model:
    edge = load_model(inside(folder, EDGE_FOLDER))
    history = {"classes", "training_data", "lineage"}
    if edge.card.model_dump(include=history) != card.model_dump(include=history):
        raise UserError(f"{edge.folder} is the edge tier of another model")
    return edge


def _try_out(model: Model) -> None:
    """Judge one row, so that a card of other weights is found before any traffic is read."""
    row, nowhere = np.array([model.card.typical], np.float32), np.array([-1])
    model.probabilities(
        Inputs(row, model.card.settings.context, nowhere, nowhere, Summaries.empty())
    )
