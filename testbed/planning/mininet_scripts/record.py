"""What a script has asked for, as plain data."""

from dataclasses import dataclass, field
from typing import Any

Parameters = dict[str, Any]


@dataclass
class Record:
    """Values that JSON cannot hold, such as classes, are kept by name."""

    options: Parameters = field(default_factory=dict)
    nodes: dict[str, tuple[str, Parameters]] = field(default_factory=dict)
    """Each node's kind and parameters, by name."""
    links: list[tuple[str, str | None, Parameters]] = field(default_factory=list)
    propagation: Parameters = field(default_factory=dict)
    mobility_model: Parameters | None = None
    tracking: Parameters = field(default_factory=dict)
    stages: list[tuple[str, str, Parameters]] = field(default_factory=list)
    """The calls of `net.mobility`."""
    jumps: list[tuple[str, float, Any]] = field(default_factory=list)
    """The calls of `setPosition`, by the seconds that the script had slept."""
    ignored: list[str] = field(default_factory=list)
    is_built: bool = False
    slept_s: float = 0
    fault: str = ""
