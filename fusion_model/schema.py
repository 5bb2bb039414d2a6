"""The common feature space: the flow engine's columns, in the groups that a source has or lacks."""

from typing import Final

from capture.features import CATEGORIES, FEATURES, GROUPS, names

CATEGORICAL: Final = tuple(CATEGORIES)
_SENSOR_GROUPS: Final = [g for g in GROUPS if g not in ("identity", "truth", "kdd", "cic")]
NUMERIC_GROUPS: Final = {
    "kdd": [name for name in names("kdd") if name not in CATEGORICAL],
    "cic": names("cic"),
    "sensor": names(*_SENSOR_GROUPS),
}
NUMERIC: Final = [name for group in NUMERIC_GROUPS.values() for name in group]
AGES: Final = [
    name
    for name in NUMERIC_GROUPS["sensor"]
    if FEATURES[name].unit == "s" and ("age" in name or "silence" in name)
]
"""Features that grow for as long as a sensor stays on."""
