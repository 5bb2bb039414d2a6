"""The built-in scenarios, as the same YAML files that users write."""

from pathlib import Path

FOLDER = Path(__file__).parent
