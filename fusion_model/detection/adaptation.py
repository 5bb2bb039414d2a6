"""Learn a site's profile from its normal traffic, and calibrate a model to it without training.

What the site does in every quarter of the capture is a habit. Whatever still raises an alert once
the habits are allowed for may be an attack, and is left out. All the rest becomes normal.
"""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import and_, or_
from pathlib import Path
from typing import Final

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from capture.errors import UserError
from capture.flows.stream import FlowStream
from capture.paths import File
from fusion_model.alerts import Alert
from fusion_model.detection.incidents import EVIDENCE_S, incidents_of, spans_of
from fusion_model.detection.planned import Planned
from fusion_model.detection.sightings import ip_rows
from fusion_model.detection.site.customs import Customs
from fusion_model.detection.site.facts import naming
from fusion_model.detection.site.inventory import write_profile
from fusion_model.detection.site.learning import Learner
from fusion_model.detection.site.roles import Roles
from fusion_model.inputs.feed import Feed
from fusion_model.inputs.slices import bare_slices, slice_seconds
from fusion_model.inputs.table import Table
from fusion_model.models.card import PROFILE, PROFILE_PAGE
from fusion_model.models.model import EDGE_FOLDER, Model, Verdicts, load_model
from fusion_model.models.normal import Floats, Normal, log_odds
from fusion_model.models.profile import Profile
from powergrid.wiring import Wiring
from powergrid.work import Work

FEWEST_SECONDS: Final = 10
MOST_SUSPECTS: Final = 1_000_000
_MARGIN: Final = 2.0
"""In log-odds: the most suspect slice of the site's normal traffic comes to 12%."""
_SUSPECT: Final = 0.1
_QUARTERS: Final = 4
_FIRST_S, _SETTLED_S = 5, 60
_FULL: Final = "the profile is full, so some facts were left out; is there a flood in the capture?"


@dataclass(frozen=True)
class Adaptation:
    """The new model, and what its capture held. `seconds` counts those with any traffic."""

    model: Model
    seconds: int
    slices: int
    alerts_before: int
    possible_attacks: list[Alert]
    """Left out of the calibration, unless the traffic was declared all normal."""
    warnings: list[str]

    def __fspath__(self) -> str:
        return str(self.model.folder)

    @property
    def hosts(self) -> int:
        """How many the profile knows."""
        return len(Roles(self.model.profile or Profile()).hosts)

    @property
    def page(self) -> Path:
        """The profile, for people."""
        return self.model.folder / PROFILE_PAGE

    @property
    def unexcluded_alerts_per_day(self) -> float:
        """Something this frequent is absent from one in twenty captures of this length."""
        return 3 * 86_400 / self.seconds

    @property
    def allowances(self) -> dict[str, dict[str, float]]:
        """For each service and attack class, the log-odds that are now excused."""
        labels = self.model.card.classes[1:]
        return {
            service: {
                label: odds for label, odds in zip(labels, line.tolist(), strict=True) if odds
            }
            for service, line in sorted(self.model.normal.allowances.items())
            if line.any()
        }


@dataclass(frozen=True)
class _Suspects:
    """The slices that one tier does not clear."""

    rows: pa.Table
    inputs: Floats
    probabilities: Floats
    services: NDArray[np.str_]

    def normal(self, chosen: NDArray[np.bool_]) -> Normal:
        odds = log_odds(self.probabilities[chosen]) + np.float32(_MARGIN)
        return Normal.of(self.inputs[chosen], self.services[chosen], odds)

    def habits(self, heard: NDArray[np.int64]) -> Normal:
        """What every quarter of the `heard` seconds has. A verdict in each is excused in full."""
        age_s = np.searchsorted(heard, slice_seconds(self.rows))
        quarters = [self.normal(age_s * _QUARTERS // len(heard) == n) for n in range(_QUARTERS)]
        always, ever = reduce(and_, quarters), reduce(or_, quarters)
        allowances = {
            service: np.where(least > _MARGIN, ever.allowances[service], least)
            for service, least in always.allowances.items()
        }
        # At first everything is new, and then ages and rates climb: neither is an attack's doing.
        unsettled = min(_SETTLED_S * _QUARTERS // len(heard), _QUARTERS - 1)
        ranges = reduce(and_, quarters[unsettled:]) | self.normal(age_s < _FIRST_S)
        return Normal(ranges.ranges, allowances)

    def excused(self, normal: Normal) -> Floats:
        return normal.excuse(self.probabilities, self.inputs, self.services)

    def alerts(self, model: Model, normal: Normal, has_wire: bool, planned: Planned) -> list[Alert]:
        excused = self.excused(normal)
        flagged = excused[:, 1:].sum(axis=1) >= model.card.thresholds.get("testbed", 0.5)
        verdicts = planned.excuse(self.rows, Verdicts(model.card.classes, excused, flagged))
        evidence = model.card.alert_evidence
        return incidents_of(self.rows, verdicts, evidence, model.tier_name, has_wire=has_wire)


class _Survey:
    """One tier's view of the capture: the ranges of what it clears, and the rest in full."""

    def __init__(self, model: Model) -> None:
        self.model, self.cleared = model, model.normal
        self._pieces: list[_Suspects] = []

    def add(self, table: Table, asked: NDArray[np.bool_]) -> Floats:
        """Judge the `asked` rows, and return every row's score."""
        inputs, services = self.model.inputs(table), table.text("service")
        probabilities = np.zeros((len(table), len(self.model.card.classes)), np.float32)
        probabilities[asked] = self.model.probabilities(inputs, np.flatnonzero(asked))
        scores = np.asarray(probabilities[:, 1:].sum(axis=1))
        suspect = scores >= _SUSPECT
        clear = table.scored & ~suspect
        self.cleared |= Normal.of(inputs.features[clear], services[clear])
        rows, features = table.rows.filter(suspect), inputs.features[suspect]
        self._pieces.append(_Suspects(rows, features, probabilities[suspect], services[suspect]))
        if sum(len(piece.rows) for piece in self._pieces) > MOST_SUSPECTS:
            raise UserError(
                f"over {MOST_SUSPECTS:,} slices are suspect; adapt on a shorter capture"
            )
        return scores

    def suspects(self) -> _Suspects:
        rows, *arrays = zip(*(vars(piece).values() for piece in self._pieces), strict=True)
        self._pieces.clear()
        return _Suspects(pa.concat_tables(rows), *map(np.concatenate, arrays))


def adapt_model(
    model: Model,
    captures: Sequence[File],
    out: Path,
    wiring: Wiring | None,
    work: Sequence[Work] | None,
    all_normal: bool,
) -> Adaptation:
    """Write the calibrated model into the empty folder `out`."""
    profile, planned = _learn(model, captures, []), Planned(work or ())
    surveys = [_Survey(tier) for tier in (model, model.screen) if tier]
    seconds, slices, has_wire = [np.empty(0, np.int64)], 0, False
    warnings: list[str] = []
    for _, table in Feed(model, wiring, Customs(profile).clear).read(captures, warnings.append):
        asked = table.scored
        if model.card.screen is not None:
            asked = surveys[1].add(table, asked) >= model.card.screen
        surveys[0].add(table, asked)
        seconds.append(np.unique(slice_seconds(table.rows)))
        slices += int(table.scored.sum())
        has_wire |= bool(ip_rows(table.rows).any())
    heard = np.unique(np.concatenate(seconds))
    if len(heard) < FEWEST_SECONDS:
        raise UserError(
            f"the capture has traffic in only {len(heard)} seconds; adapting needs at least "
            f"{FEWEST_SECONDS}, and an hour or more is better"
        )
    suspects = [survey.suspects() for survey in surveys]
    usual = [
        each.cleared | held.habits(heard) for each, held in zip(surveys, suspects, strict=True)
    ]
    unexplained = suspects[0].alerts(model, usual[0], has_wire, planned)
    left_out = [] if all_normal else list(spans_of(unexplained).values())

    if left_out:
        profile = _learn(model, captures, unexplained)
    write_profile(profile, out)
    warnings += [_FULL] * profile.is_full
    names = ", ".join(Path(capture).name for capture in captures)
    for survey, held, habits in reversed([*zip(surveys, suspects, usual, strict=True)]):
        times, kept = slice_seconds(held.rows), np.ones(len(held.rows), bool)
        for start, end in left_out:
            kept &= (times < start) | (times > end + EVIDENCE_S)
        kept |= held.excused(habits)[:, 1:].sum(axis=1) < _SUSPECT
        folder = out if survey.model is model else out / EDGE_FOLDER
        note = f"adapted to {len(heard)} s of {names}"
        write_copy(survey.model, folder, survey.cleared | held.normal(kept), note)
    return Adaptation(
        load_model(out),
        seconds=len(heard),
        slices=slices,
        alerts_before=len(spans_of(suspects[0].alerts(model, model.normal, has_wire, planned))),
        possible_attacks=[alert for alert in unexplained if alert.status == "new"],
        warnings=warnings,
    )


def _learn(model: Model, captures: Sequence[File], attacks: list[Alert]) -> Profile:
    """The model's profile with the captures added, less what the suspects of `attacks` did."""
    learner, spans = Learner(model.profile), spans_of(attacks)
    suspects = {alert.incident: alert.suspects for alert in attacks}
    for batch in filter(len, FlowStream(captures, slice_s=1.0, readings=True)):
        slices = bare_slices(pa.Table.from_batches([batch]))
        seconds, kept = slice_seconds(slices.rows), np.ones(len(slices), bool)
        for number, (start, end) in spans.items():
            if (during := (start <= seconds) & (seconds <= end + EVIDENCE_S)).any():
                kept &= ~(during & naming(slices, suspects[number]))
        learner.add(slices, kept)
    return learner.profile


def write_copy(model: Model, folder: Path, normal: Normal, note: str) -> None:
    """Write one tier into `folder`, beside any profile that is there."""
    folder.mkdir(exist_ok=True)
    for name in model.card.files.keys() - {PROFILE}:
        shutil.copyfile(model.folder / name, folder / name)
    normal.write(folder)
    model.card.model_copy(update={"lineage": [*model.card.lineage, note]}).write(folder)
