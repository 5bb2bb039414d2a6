"""What the Python functions take for a file or folder. A run, a dataset or a model is one too."""

from collections.abc import Iterable
from os import PathLike, fspath

File = str | PathLike[str]
Files = File | Iterable[File]


def several(given: Files) -> list[str]:
    """The names in one argument that may be one name or many."""
    return [fspath(each) for each in ([given] if isinstance(given, str | PathLike) else given)]
