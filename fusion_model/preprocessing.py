"""Fitted preprocessing as plain numbers, applied alike in training, evaluation and detection."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pydantic import BaseModel, Field


class Number(BaseModel, frozen=True):
    """A numeric feature: compressed by `compress`, then scaled so that `low`..`high` is 0..1."""

    feature: str
    group: str
    knee: float = Field(gt=0)
    low: float
    high: float
    mean: float


class Category(BaseModel, frozen=True):
    """One value of a categorical feature: 1 where the row has it."""

    feature: str
    value: str


class Preprocessing(BaseModel, frozen=True):
    """The model's input vector: the numbers, the categories, then a flag for each of `masks`.

    A row that lacks a whole group of features gets zeros for it, and 0 in that group's flag.
    """

    numbers: tuple[Number, ...]
    categories: tuple[Category, ...]
    masks: tuple[str, ...]

    @cached_property
    def names(self) -> list[str]:
        """The feature behind each place in the vector."""
        columns: tuple[Number | Category, ...] = self.numbers + self.categories
        return [column.feature for column in columns] + list(self.masks)

    @cached_property
    def features(self) -> list[str]:
        """The columns that are read."""
        return list(dict.fromkeys(self.names[: len(self.numbers) + len(self.categories)]))

    def __call__(self, rows: pa.Table) -> NDArray[np.float32]:
        scaled = numeric_columns(rows, [number.feature for number in self.numbers])
        knee, low, high, mean = self._constants
        missing = np.isnan(scaled)
        scaled = compress(scaled, knee)
        np.copyto(scaled, high, where=scaled == np.inf)
        np.copyto(scaled, mean, where=missing)
        # Far outside what training saw, a network's answer is arbitrary.
        scaled = np.clip((scaled - low) / (high - low), -0.5, 1.5)
        present = {}
        for group, members in self._groups.items():
            present[group] = ~missing[members].all(axis=0)
            if not present[group].all():
                scaled[members] *= present[group]
        flags = [*self._one_hot(rows), *(present[group] for group in self.masks)]
        return np.ascontiguousarray(np.vstack([scaled, *flags], dtype=np.float32).T)

    @cached_property
    def _constants(self) -> NDArray[np.float32]:
        constants = [(each.knee, each.low, each.high, each.mean) for each in self.numbers]
        return np.array(constants, np.float32).reshape(-1, 4).T[..., None]

    @cached_property
    def _groups(self) -> dict[str, NDArray[np.intp]]:
        groups = np.array([number.group for number in self.numbers])
        return {group: np.flatnonzero(groups == group) for group in set(groups.tolist())}

    def _one_hot(self, rows: pa.Table) -> list[NDArray[np.bool_]]:
        values = pa.array([category.value for category in self.categories], pa.string())
        places = {value: place for place, value in reversed(list(enumerate(values.to_pylist())))}
        codes = {
            feature: np.asarray(pc.index_in(rows[feature].cast(pa.string()), values).fill_null(-1))
            if feature in rows.schema.names
            else np.full(len(rows), -1)
            for feature in {category.feature for category in self.categories}
        }
        return [codes[each.feature] == places[each.value] for each in self.categories]


def numeric_columns(rows: pa.Table, names: list[str]) -> NDArray[np.float32]:
    """One line a column, with NaN for nulls and for columns that `rows` lacks."""
    matrix = np.full((len(names), len(rows)), np.nan, np.float32)
    available = set(rows.schema.names)
    for line, name in zip(matrix, names, strict=True):
        if name in available:
            line[:] = rows[name].to_numpy()
    return matrix


def compress(values: NDArray[np.float32], knee: NDArray[np.float32]) -> NDArray[np.float32]:
    """Linear below `knee` and logarithmic above, so that one huge flow flattens no others."""
    return np.copysign(np.log1p(np.abs(values) / knee), values)
