"""Fit the preprocessing. It is given training rows only."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import zip_longest
from typing import Final

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_selection import RFE, mutual_info_classif
from sklearn.preprocessing import KBinsDiscretizer, MinMaxScaler, OneHotEncoder

from capture.errors import UserError
from fusion_model.inputs.preprocessing import Category, Number, Preprocessing, compress
from fusion_model.inputs.schema import CATEGORICAL, NUMERIC_GROUPS
from fusion_model.inputs.table import Table
from fusion_model.models.settings import Settings

_MOST_MISSING: Final = 0.05
_SELECTION_ROWS_A_CLASS: Final = 2000


def fit_preprocessing(table: Table, settings: Settings) -> Preprocessing:
    """Clean, scale, encode and select the features of `table`."""
    numbers: list[Number] = []
    masks = []
    for group, names in NUMERIC_GROUPS.items():
        fitted, everywhere = _fit_group(table, group, list(names))
        numbers += fitted
        if fitted and not everywhere:
            masks.append(group)
    whole = Preprocessing(numbers=tuple(numbers), categories=_categories(table), masks=tuple(masks))
    if len(whole.names) < 4:
        raise UserError("the training rows are nearly all alike: fewer than four features vary")
    if settings.selection == "none" or len(whole.names) <= settings.features:
        return whole
    return _keep(whole, _best_columns(table, whole, settings))


def extended(old: Preprocessing, new: Preprocessing) -> Preprocessing:
    """`old` as it is, and the inputs that only `new` has."""
    return Preprocessing(
        numbers=old.numbers + tuple(each for each in new.numbers if each.feature not in old.names),
        categories=tuple(dict.fromkeys(old.categories + new.categories)),
        masks=tuple(dict.fromkeys(old.masks + new.masks)),
    )


def pooled(sites: Sequence[Preprocessing]) -> Preprocessing:
    """Nearly what fitting on all the sites' rows would give, from each one's own fit."""
    alike = defaultdict(list)
    for number in (number for site in sites for number in site.numbers):
        alike[number.feature].append(number)
    numbers = []
    for feature, fits in sorted(alike.items()):
        knee = min(fit.knee for fit in fits)
        figures = np.array([(fit.low, fit.high, fit.mean) for fit in fits])
        plain = np.copysign(np.expm1(np.abs(figures)), figures) * [[fit.knee] for fit in fits]
        low, high, mean = compress(plain, np.array(knee)).T
        scale = {"knee": knee, "low": low.min(), "high": high.max(), "mean": mean.mean()}
        numbers.append(Number(feature=feature, group=fits[0].group, **scale))
    always = [{number.group for number in site.numbers} - set(site.masks) for site in sites]
    categories = {category for site in sites for category in site.categories}
    return Preprocessing(
        numbers=tuple(numbers),
        categories=tuple(sorted(categories, key=lambda each: (each.feature, each.value))),
        masks=tuple(sorted({number.group for number in numbers} - set.intersection(*always))),
    )


def _fit_group(table: Table, group: str, names: list[str]) -> tuple[list[Number], bool]:
    """The group's usable features, and whether every row has the group."""
    matrix = table.numbers.lines(names)
    present = ~np.isnan(matrix).all(axis=0)
    sources = np.unique(table.text("source"), return_inverse=True)[1]
    numbers = []
    for name, line in zip(names, matrix, strict=True):
        # A source that has only part of a group must not cost the others the rest of it.
        values = line[present & (np.bincount(sources, ~np.isnan(line)) > 0)[sources]]
        finite = values[np.isfinite(values)]
        if not finite.any() or np.isnan(values).mean() > _MOST_MISSING:
            continue
        knee = np.quantile(np.abs(finite[finite != 0]), 0.05, keepdims=True).astype(np.float32)
        compressed = compress(finite, knee)
        scaler = MinMaxScaler().fit(compressed[:, None])
        low, high, mean = scaler.data_min_[0], scaler.data_max_[0], compressed.mean()
        if high > low:
            numbers.append(
                Number(feature=name, group=group, knee=knee[0], low=low, high=high, mean=mean)
            )
    return numbers, bool(present.all())


def _categories(table: Table) -> tuple[Category, ...]:
    categories = []
    for feature in CATEGORICAL:
        values = OneHotEncoder().fit(table.text(feature)[:, None]).categories_[0]
        if len(values) > 1:
            categories += [Category(feature=feature, value=value) for value in values if value]
    return tuple(categories)


def _best_columns(table: Table, whole: Preprocessing, settings: Settings) -> set[int]:
    """Each source ranks the columns, and they pick in turns, so that the choice favours none."""
    random = np.random.default_rng(settings.seed)
    sources, labels = table.text("source"), table.text("label")
    rankings = []
    for source in np.unique(sources):
        of_source = sources == source
        sample = np.concatenate(
            [
                random.permutation(np.flatnonzero(of_source & (labels == label)))[
                    :_SELECTION_ROWS_A_CLASS
                ]
                for label in np.unique(labels)
            ]
        )
        features = whole(table.take(sample))[:, : len(whole.names) - len(whole.masks)]
        rankings.append(_ranking(features, labels[sample], settings).tolist())
    in_turns = dict.fromkeys(column for turn in zip_longest(*rankings) for column in turn)
    return set(list(in_turns)[: settings.features])


def _ranking(
    features: NDArray[np.float32], labels: NDArray[np.str_], settings: Settings
) -> NDArray[np.intp]:
    if settings.selection == "recursive":
        trees = ExtraTreesClassifier(30, random_state=settings.seed)
        search = RFE(trees, n_features_to_select=1, step=0.05).fit(features, labels)
        return np.argsort(search.ranking_, kind="stable")
    varying = np.flatnonzero(np.ptp(features, axis=0) > 0)
    binned = KBinsDiscretizer(32, encode="ordinal", strategy="uniform")
    information = np.zeros(features.shape[1])
    information[varying] = mutual_info_classif(
        binned.fit_transform(features[:, varying]).astype(int), labels, discrete_features=True
    )
    return np.argsort(-information, kind="stable")


def _keep(whole: Preprocessing, columns: set[int]) -> Preprocessing:
    numbers = tuple(each for place, each in enumerate(whole.numbers) if place in columns)
    categories = enumerate(whole.categories, start=len(whole.numbers))
    return Preprocessing(
        numbers=numbers,
        categories=tuple(each for place, each in categories if place in columns),
        masks=tuple(group for group in whole.masks if any(n.group == group for n in numbers)),
    )
