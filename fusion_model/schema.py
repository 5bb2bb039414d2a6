"""The common feature space: the flow engine's columns, in the groups that a source has or lacks."""

from typing import Final

from capture.features import CATEGORIES, FEATURES, GROUPS, names
from fusion_model.series import DEVICE_FEATURES

CATEGORICAL: Final = tuple(CATEGORIES)
SIGNS: Final = names(*(g for g in GROUPS if g not in ("identity", "truth", "kdd", "cic")))
"""What our sensor reports of a row and no public data set does."""
NUMERIC_GROUPS: Final = {
    "kdd": [name for name in names("kdd") if name not in CATEGORICAL],
    "cic": names("cic"),
    "sensor": [*SIGNS, *DEVICE_FEATURES],
}
MEASURED: Final = [*NUMERIC_GROUPS["kdd"], *NUMERIC_GROUPS["cic"], *SIGNS]
"""The numbers that come from the flow engine itself."""
AGES: Final = [
    name for name in SIGNS if FEATURES[name].unit == "s" and ("age" in name or "silence" in name)
]
"""Features that grow for as long as a sensor stays on."""
