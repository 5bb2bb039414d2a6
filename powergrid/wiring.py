"""What a utility knows of its own grid: the feeder, and which address reports on which element."""

import math
from collections.abc import Sequence
from ipaddress import ip_address
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from powergrid.feeder import Appliance, Feeder
from powergrid.telemetry import REGISTER_COUNT, Reading

Protocol = Literal["mqtt", "modbus", "iec104", "dnp3", "c37118"]
Address = Annotated[str, AfterValidator(lambda text: str(ip_address(text)))]


class Instrument(BaseModel):
    """A field device that reports on one element of the feeder."""

    model_config = ConfigDict(extra="forbid")

    ip: Address
    element: str
    protocol: Protocol
    period_s: float = Field(gt=0, allow_inf_nan=False)

    def reading(self, numbers: Sequence[float]) -> Reading | None:
        """What the first numbers of one of its reports mean, or None if they are too few."""
        match self.protocol, numbers:
            case "modbus", _ if len(numbers) >= REGISTER_COUNT:
                return Reading.from_registers([round(number) for number in numbers])
            case "dnp3", [_, _, _, _, *_]:
                return Reading.from_integers(numbers)
            case "iec104", [voltage, power, reactive, setting, *_]:
                return Reading(voltage, power, reactive, setting)
            case ("mqtt", [_, voltage, power, reactive, *_]) | (
                "c37118", [voltage, _, _, power, reactive, *_],
            ):  # fmt: skip
                return Reading(voltage, power, reactive, math.nan)
        return None


class Wiring(BaseModel):
    """`master` is the control centre, whose polls the instruments answer."""

    model_config = ConfigDict(extra="forbid")

    format_version: int = Field(1, ge=1, le=1)
    feeder: Feeder
    master: Address
    instruments: list[Instrument] = Field(min_length=1)

    @model_validator(mode="after")
    def _is_connected(self) -> Self:
        buses, elements = self.feeder.buses_kv, self.feeder.elements
        wanted = {"source", *(element.bus for element in elements.values())}
        wanted |= {each.upstream for each in elements.values() if not isinstance(each, Appliance)}
        if missing := wanted - set(buses):
            raise ValueError(f"the feeder has no bus named {min(missing)!r}")
        if misnamed := [key for key, element in elements.items() if element.name != key]:
            raise ValueError(f"the element {misnamed[0]!r} has another `name` inside")
        if missing := {instrument.element for instrument in self.instruments} - set(elements):
            raise ValueError(f"the feeder has no element named {min(missing)!r}")
        if len({instrument.ip for instrument in self.instruments}) < len(self.instruments):
            raise ValueError("two instruments have the same address")
        return self
