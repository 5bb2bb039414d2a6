"""Captures to flow rows. `engine` takes bytes as they come, and `stream` reads files with it."""

MAX_FLOWS = 150_000
"""The default size of the flow table."""
