"""The JSON Schema of scenario files."""

from typing import Any

from testbed.scenario import Scenario


def schema() -> dict[str, Any]:
    """The schema, with every installed attack's parameters, for an editor to check files by."""
    return Scenario.model_json_schema()
