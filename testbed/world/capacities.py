"""How much the emulated devices can take. An attack's load is measured against the same figures."""

MAX_CONNECTIONS = 8
"""To one port of a field device. As many again can wait, half open."""
FILING_S = 0.004
"""What the control centre takes to store one meter's message."""
TIMELY_S = 2.0
"""The age up to which a reading is on time."""
