"""Move a dataset's damaged files out of the way, so that they can be made again."""

import os
from itertools import count
from pathlib import Path

from capture.output import inside

DAMAGED = "damaged"


def set_aside(folder: Path, path: Path) -> str:
    """Say what became of `path`. It is kept, since it may be a file that the user put there."""
    name = path.relative_to(folder).as_posix()
    if not os.path.lexists(path):
        return f"{name} was missing"
    keep = inside(folder, DAMAGED)
    keep.mkdir(exist_ok=True)
    places = (keep / f"{number}-{name.replace('/', '-')}" for number in count(1))
    place = next(place for place in places if not os.path.lexists(place))
    path.rename(place)
    return f"{name} was damaged, and is kept as {place.relative_to(folder).as_posix()}"
