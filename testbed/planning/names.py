"""Find built-in files by name, and suggest the nearest name for one that is mistyped."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

from capture.errors import UserError


def built_in(folder: Path, suffix: str) -> list[str]:
    """The names of the files that ship in a folder."""
    return sorted(path.stem for path in folder.glob(f"[a-z]*{suffix}"))


def suggest(word: object, choices: Iterable[str]) -> str:
    """The end of a message about a word that is not one of the choices."""
    names = sorted(set(choices))
    nearest = get_close_matches(str(word).lower(), names, n=1)
    return f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(names)}"


def locate(name_or_file: str, folder: Path, suffix: str, noun: str) -> Path:
    """The built-in file of this name, or else the user's own file."""
    names = built_in(folder, suffix)
    if name_or_file.lower() in names:
        return folder / f"{name_or_file.lower()}{suffix}"
    if Path(name_or_file).is_file():
        return Path(name_or_file)
    raise UserError(f"no {noun} or file is named {name_or_file!r}; {suggest(name_or_file, names)}")
