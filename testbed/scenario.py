"""What a scenario file may say. Attacks declare their own parameters, which are gathered here."""

import operator
from functools import reduce
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, create_model

from attacks import ATTACKS
from attacks.interface import Attack
from testbed import scenarios
from testbed.documents import read_document
from testbed.names import locate
from testbed.plan import Condition, EventKind

MIN_DURATION_S = 20
MAX_DURATION_S = 7 * 86_400


def _ordered(value: Any) -> Any:
    if isinstance(value, tuple) and value[0] > value[1]:
        raise ValueError("a range is written [lowest, highest]")
    return value


def _drawn(number: Any) -> Any:
    """The type of a number, or of a range from which the seed draws one."""
    return Annotated[number | tuple[number, number], AfterValidator(_ordered)]


if TYPE_CHECKING:
    Seconds = float | tuple[float, float]
else:
    Seconds = _drawn(Annotated[float, Field(ge=0, le=MAX_DURATION_S)])

Selector = Annotated[
    list[str],
    BeforeValidator(
        lambda value: [value] if isinstance(value, str) else value,
        json_schema_input_type=str | list[str],
    ),
    Field(description="Names, kinds or protocols of devices. The seed picks among those that fit."),
]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class EventEntry(_Strict):
    """A benign event."""

    kind: EventKind
    start: Seconds
    duration: Seconds | None = None
    device: Selector = []


class AttackEntry(_Strict):
    """What every attack takes, beside the parameters of its kind."""

    kind: str
    start: Seconds
    duration: Seconds
    when: Condition | None = Field(None, description="After `start`, wait for this as well.")
    futile: bool = Field(False, description="Whether it is meant to fail, as against a defence.")
    attacker: Selector = []
    attackers: int = Field(1, ge=1, le=16, description="How many devices attack together.")
    victim: Selector = []
    victims: int | None = Field(None, ge=1, le=500, description="How many devices are attacked.")


def _entry(kind: str, attack: type[Attack]) -> type[AttackEntry]:
    fields: dict[str, Any] = {"kind": (Literal[kind], ...)}
    for name, field in attack.model_fields.items():
        numeric = field.annotation in (int, float)
        annotation = _drawn(field.rebuild_annotation()) if numeric else field.annotation
        fields[name] = (annotation, Field(field.default, description=field.description))
    return create_model(attack.__name__, __base__=AttackEntry, __doc__=attack.__doc__, **fields)


if TYPE_CHECKING:
    AnyAttack = AttackEntry
else:
    _ENTRIES = reduce(operator.or_, (_entry(*pair) for pair in ATTACKS.items()))
    AnyAttack = Annotated[_ENTRIES, Field(discriminator="kind")]


class Scenario(_Strict):
    """A gridrange scenario. Times are in seconds, and stretch with `--duration`."""

    description: str = ""
    grid: str = Field("neighbourhood", description="A built-in grid, or a script beside this file.")
    size: int | None = Field(None, ge=1, description="How many field devices the grid has.")
    duration: float = Field(180, ge=MIN_DURATION_S, le=MAX_DURATION_S)
    hour: float | None = Field(None, ge=0, lt=24, description="The time of day at the start.")
    protect_management_frames: bool = False
    events_per_hour: float = Field(
        40, ge=0, le=600, description="How often the seed adds benign events of its own."
    )
    events: list[EventEntry] = Field([], max_length=1000)
    attacks: list[AnyAttack] = Field([], max_length=50)


def load_scenario(name_or_file: str) -> Scenario:
    """Read and check a built-in scenario or a user's file."""
    path = locate(name_or_file, scenarios.FOLDER, ".yaml", "scenario")
    scenario = read_document(path, Scenario)
    if scenario.grid.endswith(".py"):
        scenario.grid = str(path.parent / scenario.grid)
    return scenario
