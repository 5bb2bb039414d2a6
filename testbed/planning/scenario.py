"""What a scenario file may say. Attacks declare their own parameters, which are gathered here."""

import operator
import tokenize
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, create_model

from attacks import ATTACKS
from attacks.interface import Attack
from capture.errors import UserError
from testbed import scenarios
from testbed.planning.documents import MAX_BYTES, read_mapping, validate
from testbed.planning.faults import fault_in
from testbed.planning.names import locate
from testbed.planning.plan import NAME, Condition, EventKind
from testbed.planning.scripts import attack_from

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
    Decibels = Seconds
else:
    Seconds = _drawn(Annotated[float, Field(ge=0, le=MAX_DURATION_S)])
    Decibels = _drawn(Annotated[float, Field(ge=0, le=100)])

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
    strength_db: Decibels | None = Field(
        None, description="How deep a fade is, or how far interference stands above the noise."
    )


class AttackEntry(_Strict):
    """What every attack takes, beside the parameters of its kind."""

    attack: ClassVar[type[Attack]]
    name: ClassVar[str]
    script: ClassVar[str | None]

    kind: str
    start: Seconds
    duration: Seconds
    when: Condition | None = Field(None, description="After `start`, wait for this as well.")
    futile: bool = Field(False, description="Whether it is meant to fail, as against a defence.")
    attacker: Selector = []
    attackers: int = Field(1, ge=1, le=16, description="How many devices attack together.")
    victim: Selector = []
    victims: int | None = Field(None, ge=1, le=500, description="How many devices are attacked.")


def _entry(kind: str, attack: type[Attack], script: str | None = None) -> type[AttackEntry]:
    fields: dict[str, Any] = {"kind": (Literal[kind], ...)}
    for name, field in attack.model_fields.items():
        if name in {*AttackEntry.model_fields, *AttackEntry.__class_vars__}:
            raise ValueError(f"a parameter cannot be called {name!r}, which scenarios use")
        annotation = field.rebuild_annotation()
        annotation = _drawn(annotation) if field.annotation in (int, float) else annotation
        default = field.get_default(call_default_factory=True)
        fields[name] = (annotation, Field(default, description=field.description))
    entry = create_model(attack.__name__, __base__=AttackEntry, __doc__=attack.__doc__, **fields)
    entry.attack, entry.name, entry.script = attack, Path(kind).stem, script
    return entry


def _list_of(entries: list[type[AttackEntry]]) -> Any:
    one: Any = Annotated[reduce(operator.or_, entries), Field(discriminator="kind")]
    return Annotated[list[one], Field(max_length=50)]


_BUILT_IN = [_entry(*pair) for pair in ATTACKS.items()]
if TYPE_CHECKING:
    Attacks = list[AttackEntry]
else:
    Attacks = _list_of(_BUILT_IN)


class Scenario(_Strict):
    """A gridrange scenario. Times are in seconds, and stretch with `--duration`."""

    description: str = ""
    grid: str = Field("neighbourhood", description="A built-in grid, or a script beside this file.")
    size: int | None = Field(None, ge=1, description="How many field devices the grid has.")
    duration: float = Field(180, ge=MIN_DURATION_S, le=MAX_DURATION_S)
    hour: float | None = Field(None, ge=0, lt=24, description="The time of day at the start.")
    protect_management_frames: bool = False
    sensor: str = Field(
        "everywhere", description="Or `backhaul`, an access point, or a device on a cable."
    )
    sensor_loss_percent: float = Field(0, ge=0, lt=100, description="What the sensor misses.")
    events_per_hour: float = Field(
        40, ge=0, le=600, description="How often the seed adds benign events of its own."
    )
    events: list[EventEntry] = Field([], max_length=1000)
    attacks: Attacks = []


def load_scenario(name_or_file: str) -> Scenario:
    """Read and check a built-in scenario or a user's file."""
    path = locate(name_or_file, scenarios.FOLDER, ".yaml", "scenario")
    data, model = read_mapping(path), Scenario
    if own := [_scripted_entry(kind, path) for kind in _scripts_named(data)]:
        model = create_model("Scenario", __base__=Scenario, attacks=(_list_of(_BUILT_IN + own), []))
    scenario = validate(data, model, str(path))
    if scenario.grid.endswith(".py"):
        scenario.grid = str(path.parent / scenario.grid)
    return scenario


def _scripts_named(data: dict[str, Any]) -> list[str]:
    entries = data["attacks"] if isinstance(data.get("attacks"), list) else []
    kinds = (str(entry.get("kind")) for entry in entries if isinstance(entry, dict))
    return list(dict.fromkeys(kind for kind in kinds if kind.endswith(".py")))


def _scripted_entry(kind: str, scenario: Path) -> type[AttackEntry]:
    path = scenario.parent / kind
    try:
        if not NAME.fullmatch(path.stem) or not path.stem[0].isalnum() or path.stem in ATTACKS:
            raise ValueError("it needs a name of its own, of letters, digits and hyphens")
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is over the limit of {MAX_BYTES // 1024} KiB")
        with tokenize.open(path) as file:
            script = file.read()
        return _entry(kind, attack_from(path.stem, script), script)
    except Exception as error:
        raise UserError(f"{scenario}: {kind}{fault_in(path.name, error)}") from error
