"""What is built in."""

import builtins

from testbed import scenarios, topologies
from testbed.planning.names import built_in

Names = builtins.list[str]


def list() -> dict[str, Names]:
    """The names of the built-in scenarios and grids."""
    return {
        "scenarios": built_in(scenarios.FOLDER, ".yaml"),
        "grids": built_in(topologies.FOLDER, ".py"),
    }
