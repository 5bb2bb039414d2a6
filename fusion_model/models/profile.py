"""A site's profile: what its hosts do in normal traffic, as plain facts that a person can read."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Final, Literal, NamedTuple, Self

from pydantic import BaseModel, Field, ValidationError

from capture.errors import UserError
from fusion_model.models.card import PROFILE

Kind = Literal["address", "conversation", "messages", "function", "point", "report", "command"]

MOST_FACTS: Final = 100_000
"""Of each kind. A flood of forged addresses fills one kind, and leaves room in the others."""
_FEWEST_SECONDS, _FEWEST_SLOW_SECONDS = 4, 12
_SHORT_GAP_S, _LONGEST_PERIOD_S = 60, 900


class Fact(NamedTuple):
    """Something that `who` does. What a kind does not use is "".

    address:          who uses the hardware address `what`
    conversation:     who is a client of whom's `service`
    messages:         who sends whom messages of the protocol `service`
    function:         those include the function `what`, which is an action of the kind `detail`
    point:            they address the unit or topic `what`, and `detail` is an action and a point
    report, command:  who reports, or is commanded, values of the point `detail` of the unit `what`
    """

    kind: Kind
    who: str
    whom: str = ""
    service: str = ""
    what: str = ""
    detail: str = ""


@dataclass(slots=True)
class Habit:
    """When and how much a fact was seen. Times are seconds into the learning.

    `low` and `high` bound its amount: packets or messages a second, points asked for, or values.
    """

    first: int
    last: int
    seconds: int
    longest_gap_s: int
    low: float
    high: float
    may_stop: bool = False
    """An operator has said that its silence is harmless."""

    def is_regular(self, learnt_s: int) -> bool:
        """Whether it went on through most of the learning, often or by the clock."""
        span, gap = self.last - self.first, self.longest_gap_s
        if 2 * span < learnt_s or self.seconds < _FEWEST_SECONDS:
            return False
        timed = self.seconds >= _FEWEST_SLOW_SECONDS and gap * self.seconds <= 4 * span
        return gap <= _SHORT_GAP_S or (timed and gap <= _LONGEST_PERIOD_S)


class _Stored(BaseModel):
    format_version: int = Field(1, ge=1, le=1)
    seconds: int = Field(ge=0)
    is_full: bool
    habits: list[tuple[Fact, Habit]]


@dataclass
class Profile:
    """`seconds` of normal traffic. If it `is_full`, facts past the limit were left out."""

    seconds: int = 0
    habits: dict[Fact, Habit] = field(default_factory=dict)
    is_full: bool = False

    def of(self, kind: Kind) -> list[tuple[Fact, Habit]]:
        """The facts of one kind."""
        return [each for each in self.habits.items() if each[0].kind == kind]

    def write(self, folder: Path) -> None:
        """Store it beside a model's weights."""
        stored = _Stored(seconds=self.seconds, is_full=self.is_full, habits=[*self.habits.items()])
        (folder / PROFILE).write_text(stored.model_dump_json(), "utf-8")

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """Undo `write`. A model that was never adapted has none."""
        if not (folder / PROFILE).exists():
            return None
        try:
            stored = _Stored.model_validate_json((folder / PROFILE).read_bytes())
        except ValidationError:
            raise UserError(f"{folder / PROFILE} is damaged, or is from a later release") from None
        return cls(stored.seconds, dict(stored.habits), stored.is_full)
