"""Daily load and generation profiles, with seeded variation that is a pure function of time."""

import numpy as np
from numpy.typing import NDArray

from powergrid.feeder import Appliance

DAY_S = 86_400

# Share of the rating at every second hour from midnight. Generation is negative.
_SHAPES = {
    "home": [0.25, 0.2, 0.2, 0.4, 0.6, 0.45, 0.5, 0.45, 0.55, 0.9, 0.85, 0.5],
    "shop": [0.2, 0.2, 0.2, 0.3, 0.75, 0.9, 0.9, 0.9, 0.85, 0.7, 0.35, 0.2],
    "industry": [0.5, 0.5, 0.5, 0.7, 0.9, 0.9, 0.85, 0.9, 0.85, 0.7, 0.6, 0.5],
    "charger": [0.6, 0.4, 0.2, 0.15, 0.3, 0.4, 0.35, 0.3, 0.45, 0.85, 0.9, 0.75],
    "solar": [0, 0, 0, -0.05, -0.4, -0.75, -0.9, -0.75, -0.4, -0.05, 0, 0],
    "wind": [-0.45, -0.45, -0.4, -0.4, -0.45, -0.5, -0.55, -0.6, -0.55, -0.5, -0.45, -0.45],
    "battery": [1.0] * 12,
}
_SWING = {"wind": 0.35, "solar": 0.12, "battery": 0.0}
_LOAD_SWING = 0.2
_WAVES = 6


class Profiles:
    """What each appliance would draw if left alone, and the voltage of the supply."""

    def __init__(self, appliances: list[Appliance], seed: int) -> None:
        rng = np.random.default_rng(seed)
        self._shapes = np.array([_SHAPES[a.kind] for a in appliances]).reshape(-1, 12)
        self._swing = np.array([_SWING.get(a.kind, _LOAD_SWING) for a in appliances])
        size = (len(appliances) + 1, _WAVES)  # the last row is the supply's
        self._rates = 2 * np.pi / np.exp(rng.uniform(np.log(240), np.log(7200), size))
        self._phases = rng.uniform(0, 2 * np.pi, size)

    def typical(self, clock_s: float | None) -> NDArray[np.float64]:
        """Each appliance's usual share of its rating at this time of day, or over the whole day."""
        if clock_s is None:
            return np.asarray(self._shapes.mean(axis=1))
        step, part = divmod(clock_s % DAY_S / 7200, 1)
        before, after = self._shapes[:, int(step)], self._shapes[:, (int(step) + 1) % 12]
        return np.asarray(before + part * (after - before))

    def at(self, clock_s: float) -> tuple[NDArray[np.float64], float]:
        """Each appliance's actual share of its rating, and the supply's voltage in per unit."""
        wander = np.sin(self._rates * clock_s + self._phases).sum(axis=1) / np.sqrt(_WAVES)
        shares = self.typical(clock_s) * (1 + self._swing * wander[:-1])
        return shares.clip(-1, 1), float(1.01 + 0.012 * wander[-1])
