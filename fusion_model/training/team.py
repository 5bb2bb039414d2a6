"""What training needs of the other sites that train with it."""

from collections.abc import Sequence
from typing import Any, Protocol

from numpy.typing import NDArray


class Team(Protocol):
    """Every site makes the same calls in the same order, and gets the same answers."""

    def gather(self, text: str) -> list[str]:
        """The text of each site that is still there, this one's included."""

    def average(self, arrays: Sequence[NDArray[Any]], weight: int) -> list[NDArray[Any]]:
        """The weighted mean of each array over those sites."""
