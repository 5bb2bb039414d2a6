"""`gridrange schema`."""

import json

from gridrange.terminal import say


def command() -> None:
    """Print the JSON Schema of scenario files."""
    from gridrange.workflows.schema import schema

    say(json.dumps(schema(), indent=1))
