"""The label space that captures, flows, datasets and detectors share."""

from typing import Final, Literal, get_args

Label = Literal["benign", "dos", "mitm", "replay", "injection", "probe", "r2l", "u2r"]
LABELS: Final[tuple[Label, ...]] = get_args(Label)

Role = Literal["normal", "response", "relayed", "attack"]
ROLES: Final[tuple[Role, ...]] = get_args(Role)
"""Weakest first, so that the strongest of several roles has the highest index."""
