"""The common feature space: the flow engine's columns, in the groups that a source has or lacks."""

from typing import Final

from capture.features import CATEGORIES, FEATURES, INPUTS, SIGNS, names
from fusion_model.inputs.series import DEVICE_FEATURES

CATEGORICAL: Final = tuple(CATEGORIES)
RESIDUAL_FEATURES: Final = {
    "residual_misfit": "Misfit of the whole grid's readings, over the bad-data limit",
    "residual_device": "How far this device's reading is from the estimated state, in tolerances",
    "residual_share": "This device's share of the misfit",
}
"""What a row gains where the grid's wiring is given."""
NUMERIC_GROUPS: Final = {
    "kdd": [name for name in names("kdd") if name not in CATEGORICAL],
    "cic": names("cic"),
    "sensor": [*SIGNS, *DEVICE_FEATURES],
    "wiring": list(RESIDUAL_FEATURES),
}
MEASURED: Final = [name for name in INPUTS if name not in CATEGORICAL]
"""The numbers that come from the flow engine itself."""
AGES: Final = [
    name for name in SIGNS if FEATURES[name].unit == "s" and ("age" in name or "silence" in name)
]
"""Features that grow for as long as a sensor stays on."""
CIRCUMSTANCES: Final = [
    *NUMERIC_GROUPS["kdd"],
    *names("cic", "host"),
    *(name for name in DEVICE_FEATURES if name.split("_")[1] in ("flows", "packets", "bytes")),
]
"""Sizes, rates and ages, which differ from run to run and from grid to grid."""
