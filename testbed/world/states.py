"""The record in which the emulation spools the grid's state."""

import numpy as np

from powergrid.telemetry import Reading

STATE = np.dtype(
    [
        ("time", "i8"),
        ("true", "f4", len(Reading._fields)),
        ("reported", "f4", len(Reading._fields)),
        ("reported_age_s", "f4"),
        ("readings", "u2"),
        ("estimated", "f4", 2),  # voltage and power
        ("bad_data", "?"),
    ]
)
"""One field device in one second. Each second has every field device, in the plan's order."""
