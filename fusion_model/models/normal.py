"""What a model knows as normal traffic, and how much of its suspicion that excuses."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fusion_model.models.card import NORMAL

Floats = NDArray[np.float32]
_FULLY_EXCUSED, _NOT_EXCUSED = 1.0, 3.0
"""An allowance fades between these sums of excess, in units of a feature's range in training.

Only inputs above their range count: attacks add signs, while a capture's first seconds lack them.
"""


@dataclass(frozen=True)
class Normal:
    """For each service, the `ranges` of the model's inputs: a line of least, and one of greatest.

    A site's `allowances` are log-odds, one for each attack class, that are taken off the model's
    answer for a slice within those ranges.
    """

    ranges: dict[str, Floats] = field(default_factory=dict)
    allowances: dict[str, Floats] = field(default_factory=dict)

    @classmethod
    def of(cls, inputs: Floats, services: NDArray[np.str_], odds: Floats | None = None) -> Self:
        """The least that holds these rows, and that allows for their `odds`."""
        groups = dict(_by_service(services))
        ranges = {
            service: np.stack([inputs[rows].min(axis=0), inputs[rows].max(axis=0)])
            for service, rows in groups.items()
        }
        if odds is None:
            return cls(ranges)
        return cls(ranges, {name: odds[rows].max(axis=0).clip(0) for name, rows in groups.items()})

    def __or__(self, other: "Normal") -> "Normal":
        """What is normal in either."""
        ranges = _combined(self.ranges, other.ranges, _wider)
        allowances = _combined(self.allowances, other.allowances, np.maximum)
        return Normal(
            self.ranges | other.ranges | ranges, self.allowances | other.allowances | allowances
        )

    def __and__(self, other: "Normal") -> "Normal":
        """What is normal in both."""
        return Normal(
            _combined(self.ranges, other.ranges, _narrower),
            _combined(self.allowances, other.allowances, np.minimum),
        )

    def allowing(self, places: NDArray[np.bool_]) -> "Normal":
        """The same, with any value from 0 to 1 in range at these places."""
        anything = np.array([[0], [1]], np.float32)
        ranges = {name: np.where(places, anything, each) for name, each in self.ranges.items()}
        return Normal(ranges, self.allowances)

    def excess(self, inputs: Floats, services: NDArray[np.str_]) -> Floats:
        """How far each input is above its range, or below if negative. An unknown service has 1."""
        excess = np.ones_like(inputs)
        for service, rows in _by_service(services):
            if service in self.ranges:
                excess[rows] = inputs[rows] - inputs[rows].clip(*self.ranges[service])
        return excess

    def excuse(self, probabilities: Floats, inputs: Floats, services: NDArray[np.str_]) -> Floats:
        """The model's `probabilities` after the allowances."""
        allowed = np.zeros_like(probabilities)
        for service, rows in _by_service(services):
            allowed[rows, 1:] = self.allowances.get(service, 0)
        rows = np.flatnonzero(allowed.any(axis=1))
        excess = self.excess(inputs[rows], services[rows]).clip(0).sum(axis=1, keepdims=True)
        logs = _logs(probabilities[rows])
        logs -= allowed[rows] * np.interp(excess, (_FULLY_EXCUSED, _NOT_EXCUSED), (1, 0))
        weights = np.exp(logs - logs.max(axis=1, keepdims=True))
        excused = probabilities.copy()
        excused[rows] = weights / weights.sum(axis=1, keepdims=True)
        return excused

    def write(self, folder: Path) -> None:
        """Store it beside a model's weights."""
        arrays = {
            f"{kind}.{service}": array
            for kind, by_service in vars(self).items()
            for service, array in by_service.items()
        }
        np.savez_compressed(folder / NORMAL, allow_pickle=False, **arrays)

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Undo `write`. A model of public records alone has an empty one."""
        normal = cls()
        with np.load(folder / NORMAL) as arrays:
            for name, array in arrays.items():
                kind, service = name.split(".")
                vars(normal)[kind][service] = array
        return normal


def log_odds(probabilities: Floats) -> Floats:
    """Of each attack class against benign."""
    logs = _logs(probabilities)
    return logs[:, 1:] - logs[:, :1]


def _logs(probabilities: Floats) -> Floats:
    return np.log(np.maximum(probabilities, np.float32(1e-30)))


def _by_service(services: NDArray[np.str_]) -> Iterator[tuple[str, NDArray[np.intp]]]:
    for service in np.unique(services).tolist():
        yield service, np.flatnonzero(services == service)


def _combined(
    first: dict[str, Floats], second: dict[str, Floats], combine: Callable[[Floats, Floats], Floats]
) -> dict[str, Floats]:
    return {name: combine(first[name], second[name]) for name in first if name in second}


def _wider(first: Floats, second: Floats) -> Floats:
    return np.stack([np.minimum(first[0], second[0]), np.maximum(first[1], second[1])])


def _narrower(first: Floats, second: Floats) -> Floats:
    return np.stack([np.maximum(first[0], second[0]), np.minimum(first[1], second[1])])
