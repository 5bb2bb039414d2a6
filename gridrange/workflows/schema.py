"""The JSON Schema of scenario files."""

from typing import Any

from testbed.planning.scenario import AttackEntry, Scenario


def schema() -> dict[str, Any]:
    """The schema, with every installed attack's parameters, for an editor to check files by."""
    whole = Scenario.model_json_schema()
    scripted = AttackEntry.model_json_schema()
    del scripted["$defs"], scripted["additionalProperties"]
    scripted["properties"]["kind"]["pattern"] = r"\.py$"
    entries = whole["properties"]["attacks"]["items"]
    whole["properties"]["attacks"]["items"] = {"oneOf": [*entries["oneOf"], scripted]}
    return whole
