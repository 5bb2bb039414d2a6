"""Balance the classes of the training rows, after their windows are linked."""

from dataclasses import dataclass, replace
from typing import Final

import numpy as np
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.under_sampling import RandomUnderSampler
from numpy.typing import NDArray

from fusion_model.inputs.preprocessing import Preprocessing
from fusion_model.inputs.schema import CIRCUMSTANCES
from fusion_model.inputs.table import ANOMALY, Table
from fusion_model.inputs.windows import Inputs
from fusion_model.models.settings import Settings

BENIGN: Final = 0
SOME_ATTACK: Final = -1
"""The target of a made-up outlier, or of `anomaly` beside classes: an attack of no class."""
_FEWEST_KEPT: Final = 500


@dataclass(frozen=True)
class Examples:
    """Every row's class, and for each source the rows to learn from, which may repeat."""

    inputs: Inputs
    targets: NDArray[np.int64]
    rows: dict[str, NDArray[np.intp]]
    services: NDArray[np.intp]
    """A number for each real row's service."""
    circumstances: NDArray[np.intp]
    """The places of the `CIRCUMSTANCES` among the inputs."""
    remembered: NDArray[np.intp]
    """The rows that come from a base model's memory."""

    @classmethod
    def of(
        cls, table: Table, preprocessing: Preprocessing, classes: list[str], settings: Settings
    ) -> "Examples":
        """The rows of `table` as they are, but for those of a class that is not in `classes`."""
        inputs = Inputs.of(table, preprocessing(table), settings.context)
        matches = table.text("label")[:, None] == np.array(classes)
        is_unclassed = (table.text("label") == ANOMALY) & (ANOMALY not in classes)
        wanted = (matches.any(axis=1) | is_unclassed) & table.scored
        targets = np.where(is_unclassed, SOME_ATTACK, matches.argmax(axis=1))
        sources = table.text("source")
        rows = {str(s): np.flatnonzero(wanted & (sources == s)) for s in np.unique(sources[wanted])}
        services = np.unique(table.text("service"), return_inverse=True)[1]
        circumstances = np.flatnonzero(np.isin(preprocessing.names, CIRCUMSTANCES))
        remembered = np.flatnonzero(table.values("remembered", False))
        return cls(inputs, targets, rows, services, circumstances, remembered)

    @property
    def count(self) -> int:
        """The rows to learn from, repeats included."""
        return sum(len(rows) for rows in self.rows.values())

    def with_rows(self, source: str, rows: NDArray[np.intp]) -> "Examples":
        """The same, learning from other rows of `source`."""
        return replace(self, rows=self.rows | {source: rows})

    def with_made_up(
        self,
        source: str,
        features: NDArray[np.float32],
        targets: NDArray[np.int64],
        random: np.random.Generator,
    ) -> "Examples":
        """Add records, each ending a copy of a real row's window."""
        beside = random.choice(self.rows[source], len(targets))
        rows = np.concatenate([self.rows[source], len(self.targets) + np.arange(len(targets))])
        inputs = self.inputs.extended(features, beside)
        more = replace(self, inputs=inputs, targets=np.concatenate([self.targets, targets]))
        return more.with_rows(source, rows)


def balance(examples: Examples, preprocessing: Preprocessing, settings: Settings) -> Examples:
    """Bring each source's classes to `balance_ratio` of each other, and add outliers."""
    random = np.random.default_rng(settings.seed)
    for source, real in dict(examples.rows).items():
        if len(np.unique(examples.targets[real])) < 2:
            continue
        if settings.balance == "undersample":
            examples = _undersample(examples, source, settings)
        elif settings.balance == "smote":
            examples = _oversample(examples, source, settings, random)
        if source != "testbed" and settings.outlier_share:
            features = _outliers(examples, real, preprocessing, settings.outlier_share, random)
            targets = np.full(len(features), SOME_ATTACK)
            examples = examples.with_made_up(source, features, targets, random)
    return examples


def _class_counts(targets: NDArray[np.int64]) -> dict[int, int]:
    found, counts = np.unique(targets, return_counts=True)
    return dict(zip(found.tolist(), counts.tolist(), strict=True))


def _undersample(examples: Examples, source: str, settings: Settings) -> Examples:
    rows = examples.rows[source]
    counts = _class_counts(examples.targets[rows])
    most = max(_FEWEST_KEPT, int(min(counts.values()) / settings.balance_ratio))
    wanted = {target: min(count, most) for target, count in counts.items()}
    sampler = RandomUnderSampler(sampling_strategy=wanted, random_state=settings.seed)
    kept, _ = sampler.fit_resample(rows[:, None], examples.targets[rows])
    return examples.with_rows(source, kept[:, 0])


def _oversample(
    examples: Examples, source: str, settings: Settings, random: np.random.Generator
) -> Examples:
    rows = examples.rows[source]
    targets = examples.targets[rows]
    counts = _class_counts(targets)
    least = int(max(counts.values()) * settings.balance_ratio)
    if source == "testbed":
        # A point between two slices would have no history of its own, so real ones are repeated.
        wanted = {target: max(count, least) for target, count in counts.items()}
        repeater = RandomOverSampler(sampling_strategy=wanted, random_state=settings.seed)
        return examples.with_rows(source, repeater.fit_resample(rows[:, None], targets)[0][:, 0])
    for target, count in counts.items():
        if 1 < count < least:
            smote = SMOTE(
                sampling_strategy={target: least},
                k_neighbors=min(5, count - 1),
                random_state=settings.seed,
            )
            # It copies all that it is given, and of the other classes it needs only one row.
            given = np.append(rows[targets == target], rows[(targets != target).argmax()])
            both = smote.fit_resample(examples.inputs.features[given], examples.targets[given])
            made, of_class = (each[len(given) :] for each in both)
            examples = examples.with_made_up(source, made, of_class, random)
    return examples


def _outliers(
    examples: Examples,
    real: NDArray[np.intp],
    preprocessing: Preprocessing,
    share: float,
    random: np.random.Generator,
) -> NDArray[np.float32]:
    """Benign records with some features taken from other records.

    Taught as attacks, they make unfamiliar combinations suspect, where a model would otherwise
    call anything benign that is unlike the attacks it knows.
    """
    features = examples.inputs.features
    benign = real[examples.targets[real] == BENIGN]
    count = int(len(benign) * share)
    made: NDArray[np.float32] = features[random.choice(benign, count)]
    chance = random.uniform(0.1, 0.5, count)
    names = np.array(preprocessing.names)
    for feature in preprocessing.features:
        changed = np.flatnonzero(random.random(count) < chance)
        columns = np.flatnonzero(names == feature)
        donors = random.choice(real, len(changed))
        made[np.ix_(changed, columns)] = features[np.ix_(donors, columns)]
    return made
