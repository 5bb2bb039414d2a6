"""Carry a trained network over to more inputs and classes, so that it answers as it did."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from fusion_model.inputs.preprocessing import Preprocessing
from fusion_model.models.model import Model
from fusion_model.models.normal import Normal

_NEW_CLASS_BIAS: Final = -5.0


@dataclass(frozen=True)
class Growth:
    """A `model`, and a `preprocessing` and `classes` that include its own."""

    model: Model
    preprocessing: Preprocessing
    classes: list[str]

    def weights(self, old: Sequence[NDArray[Any]], wanted: Sequence[Any]) -> list[NDArray[Any]]:
        """The `old` weights shaped as those `wanted`. Only the first and last layers grow."""
        grown = []
        for array, shape in zip(old, (tuple(each.shape) for each in wanted), strict=True):
            if array.shape[-1] != shape[-1]:
                array = self._more_classes(array, 0, 0 if array.ndim > 1 else _NEW_CLASS_BIAS)
            elif array.shape != shape:
                array = self._more_inputs(array.T).T
            grown.append(array)
        return grown

    def normal(self) -> Normal:
        """What the model knows as normal, a site's allowances included."""
        old = self.model.normal
        return Normal(
            {service: self._more_inputs(each) for service, each in old.ranges.items()},
            {service: self._more_classes(each, 1, 0) for service, each in old.allowances.items()},
        )

    def _more_inputs(self, array: NDArray[Any]) -> NDArray[Any]:
        return _spread(array, self.model.card.preprocessing.places, self.preprocessing.places, 0)

    def _more_classes(self, array: NDArray[Any], first: int, fill: float) -> NDArray[Any]:
        return _spread(array, self.model.card.classes[first:], self.classes[first:], fill)


def _spread(array: NDArray[Any], old: list[str], new: list[str], fill: float) -> NDArray[Any]:
    """Move the last axis from the names `old` to the names `new`."""
    spread = np.full((*array.shape[:-1], len(new)), fill, array.dtype)
    spread[..., [new.index(name) for name in old]] = array
    return spread
