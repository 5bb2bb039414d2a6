"""Planned work: what a utility expects its own people to do on the network."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Work:
    """One job. Its times are rough, and it may never be done."""

    start: float
    end: float
    who: tuple[str, ...]
    """The IP addresses that it is done from. None at all means that it is done on the spot."""
    devices: tuple[str, ...]
    """The IP addresses that it is done to. None at all means any."""
    work: str
    """What it is, in words."""
    commands: bool = False
    """Whether it includes commanding the devices."""
