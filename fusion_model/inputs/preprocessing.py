"""Fitted preprocessing as plain numbers, applied alike in training, evaluation and detection."""

from functools import cached_property
from typing import Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from fusion_model.inputs.matrix import Matrix
from fusion_model.inputs.table import Table

_CHUNK_ROWS: Final = 512
"""Few enough that every pass over them stays in the processor's cache."""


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
    def places(self) -> list[str]:
        """A name of its own for each place in the vector."""
        categories = [f"{each.feature}={each.value}" for each in self.categories]
        return [*self.names[: len(self.numbers)], *categories, *self.masks]

    @cached_property
    def features(self) -> list[str]:
        """The columns that are read."""
        return list(dict.fromkeys(self.names[: len(self.numbers) + len(self.categories)]))

    def __call__(self, table: Table) -> NDArray[np.float32]:
        """One input vector a row."""
        vectors = np.empty((len(table), len(self.names)), np.float32)
        for start in range(0, len(table), _CHUNK_ROWS):
            chunk = slice(start, start + _CHUNK_ROWS)
            numbers = Matrix(table.numbers.names, table.numbers.values[:, chunk])
            scaled, flags = self._scale(numbers.lines(self.names[: len(self.numbers)]))
            vectors[chunk, : len(scaled)] = scaled.T
            vectors[chunk, len(self.names) - len(flags) :] = flags.T
        vectors[:, len(self.numbers) :][:, : len(self.categories)] = self._one_hot(table.rows)
        return vectors

    def _scale(self, scaled: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        knee, low, high, mean = self._constants
        missing = np.isnan(scaled)
        scaled = compress(scaled, knee)
        np.copyto(scaled, high, where=scaled == np.inf)
        np.copyto(scaled, mean, where=missing)
        # Far outside what training saw, a network's answer is arbitrary.
        scaled -= low
        scaled /= high - low
        np.clip(scaled, -0.5, 1.5, out=scaled)
        present = {}
        for group, members in self._groups.items():
            present[group] = ~missing[members].all(axis=0)
            if not present[group].all():
                scaled[members] *= present[group]
        flags = np.array([present[group] for group in self.masks], bool)
        return scaled, flags.reshape(-1, scaled.shape[1])

    @cached_property
    def _constants(self) -> NDArray[np.float32]:
        constants = [(each.knee, each.low, each.high, each.mean) for each in self.numbers]
        return np.array(constants, np.float32).reshape(-1, 4).T[..., None]

    @cached_property
    def _groups(self) -> dict[str, NDArray[np.intp]]:
        groups = np.array([number.group for number in self.numbers])
        return {group: np.flatnonzero(groups == group) for group in set(groups.tolist())}

    @cached_property
    def _choices(self) -> dict[str, tuple[NDArray[np.intp], pa.Array]]:
        """For each categorical feature, its places among the categories and their values."""
        features = np.array([category.feature for category in self.categories], np.str_)
        values = pa.array([category.value for category in self.categories], pa.string())
        places = {name: np.flatnonzero(features == name) for name in set(features.tolist())}
        return {name: (each, values.take(each)) for name, each in places.items()}

    def _one_hot(self, rows: pa.Table) -> NDArray[np.bool_]:
        hot = np.zeros((len(rows), len(self.categories)), bool)
        for feature in self._choices.keys() & set(rows.column_names):
            columns, values = self._choices[feature]
            codes = pc.index_in(rows[feature], values).fill_null(-1).to_numpy()
            known = np.flatnonzero(codes >= 0)
            hot[known, columns[codes[known]]] = True
        return hot


def compress(values: NDArray[np.float32], knee: NDArray[np.float32]) -> NDArray[np.float32]:
    """Linear below `knee` and logarithmic above, so that one huge flow flattens no others."""
    # In place, and with `log`: NumPy vectorises `log1p` only for AVX-512.
    sizes = np.abs(values) / knee
    sizes += 1
    return np.asarray(np.copysign(np.log(sizes, out=sizes), values, out=sizes))
