"""Captures to flow rows. `engine` takes bytes as they come, and `stream` reads files with it."""

MAX_FLOWS = 100_000
"""The default size of the flow table."""
TIMEOUT_S = 120.0
"""By default, the silence that ends a flow, and the longest that a row lasts."""
LIST_COLUMNS = ("readings", "messages")
"""What slices gain with `readings=True`."""
BATCH_ROWS = 8192
"""The most rows in a batch, by default."""
