"""How much of a signal is left at a distance. The models and their parameters have the names that
Mininet-WiFi gives them."""

import math
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

_LIGHT_M_S = 299_792_458
_NEAREST_M = 0.1
MID_BAND_MHZ = 2437


class Antenna(BaseModel):
    """One radio's part in a link."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    power_dbm: float = Field(14, ge=-30, le=80)
    gain_dbi: float = Field(5, ge=-30, le=50)
    height_m: float = Field(1, gt=0, le=1000)
    """Above the ground, which only `twoRayGround` uses."""
    elevation_m: float = 0
    """The third coordinate of its position."""


class Air(BaseModel):
    """A propagation model, with Mininet-WiFi's defaults."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    model: Literal["friis", "twoRayGround", "logDistance", "logNormalShadowing", "ITU"] = (
        "logDistance"
    )
    exp: float = Field(3, ge=1, le=10)
    sL: float = Field(1, gt=0)  # noqa: N815
    lF: float = Field(0, ge=0)  # noqa: N815
    pL: float = Field(0, ge=0)  # noqa: N815
    nFloors: int = Field(0, ge=0)  # noqa: N815
    variance: float = Field(2, ge=0, le=20)
    """Despite its name, the standard deviation of a link's shadowing, in dB."""
    fading_cof: float = Field(0, ge=0, le=20)
    """The standard deviation of each frame's signal, in dB."""
    noise_th: float = Field(-91, ge=-120, le=-30)
    cca_th: float = Field(-90, ge=-120, le=-30)

    @property
    def shadowing_db(self) -> float:
        """The standard deviation of what stands in a link's way."""
        return self.variance if self.model == "logNormalShadowing" else 0

    def signal_dbm(
        self, sender: Antenna, receiver: Antenna, ground_m: float, mhz: float = MID_BAND_MHZ
    ) -> float:
        """The mean signal between two radios that are `ground_m` apart on the map."""
        distance_m = max(
            math.hypot(ground_m, sender.elevation_m - receiver.elevation_m), _NEAREST_M
        )
        wavelength_m = _LIGHT_M_S / (mhz * 1e6)
        first_metre_db = 10 * math.log10((4 * math.pi / wavelength_m) ** 2 * self.sL)
        decades = math.log10(distance_m)
        match self.model:
            case "friis":
                loss_db = first_metre_db + 20 * decades
            case "twoRayGround":
                # Mininet-WiFi's crossover, which is 838 m for antennas a metre high.
                crossover_m = 4000 * math.pi * sender.height_m * receiver.height_m / 15
                beyond = max(math.log10(distance_m / crossover_m), 0)
                loss_db = first_metre_db + 20 * decades + 20 * beyond
            case "ITU":
                slope = self.pL or (38 if distance_m > 16 else 28)
                loss_db = 20 * math.log10(mhz) + slope * decades + self.lF * self.nFloors - 28
            case _:
                loss_db = first_metre_db + 10 * self.exp * decades
        return sender.power_dbm + sender.gain_dbi + receiver.gain_dbi - loss_db


OUTDOORS = Air(model="logNormalShadowing", exp=2.7, fading_cof=2)
"""Streets of low houses. A usual radio works to about 300 m, and is heard to 600 m."""
