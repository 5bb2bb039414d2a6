"""The JSON file that finishes a folder of results: versioned, with the hash of every other file."""

import hashlib
import json
from pathlib import Path
from typing import Annotated, ClassVar, Self

from pydantic import AfterValidator, BaseModel, ValidationError

from capture.errors import UserError
from capture.output import inside, whole_file


def sha256(path: Path) -> str:
    """A file's hash, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _plain(name: str) -> str:
    if name in ("", ".", "..") or "/" in name or "\0" in name:
        raise ValueError(f"{name!r} is not the name of something in the folder")
    return name


Name = Annotated[str, AfterValidator(_plain)]
"""The name of something in a stored folder itself."""


class Stored(BaseModel):
    """A subclass names its files, and changes the default version when its format changes."""

    file_name: ClassVar[str]
    noun: ClassVar[str]
    own_files: ClassVar[tuple[str, ...]]
    """All that a command may have written beside it. Anything else there is the user's."""

    format_version: int = 1
    files: dict[Name, str] = {}

    def write(self, folder: Path, names: tuple[str, ...] | None = None) -> None:
        """Hash the folder's own files, or those of them in `names`, and mark it as finished."""
        self.files = {
            name: sha256(inside(folder, name))
            for name in sorted(names or self.own_files)
            if (folder / name).is_file()
        }
        self.save(folder)

    def save(self, folder: Path) -> None:
        """Write it with the hashes that it has."""
        with whole_file(folder / self.file_name, overwrite=True) as scratch:
            scratch.write_text(self.model_dump_json(indent=1) + "\n", "utf-8")

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Load it from a finished folder."""
        path, known = inside(folder, cls.file_name), cls.model_fields["format_version"].default
        if not path.is_file():
            raise UserError(f"{folder} is not a finished {cls.noun}: it has no {cls.file_name}")
        try:
            content = json.loads(path.read_bytes())
            if (version := content["format_version"]) != known:
                raise OtherVersionError(
                    f"{path} has format version {version}; this release reads {known}"
                )
            stored = cls.model_validate(content)
        except ValidationError as error:
            fault = error.errors()[0]
            cause = f"{'.'.join(map(str, fault['loc'][:1]))}: {fault['msg']}".lstrip(": ")
            raise UserError(f"{path} is damaged, or is not from a {cls.noun} ({cause})") from error
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise UserError(f"{path} is damaged, or is not from a {cls.noun}") from error
        stored.files = {name: each for name, each in stored.files.items() if name in cls.own_files}
        return stored

    def altered_files(self, folder: Path) -> list[str]:
        """The files that are missing, or are not as they were written."""
        return [name for name in self.files if not self.is_intact(folder, name)]

    def is_intact(self, folder: Path, name: str) -> bool:
        """Whether a file is the one that was written."""
        path = inside(folder, name)
        return path.is_file() and sha256(path) == self.files.get(name)

    def intact(self, folder: Path, name: str) -> Path:
        """The path of a file, which must be the one that was written."""
        if not self.is_intact(folder, name):
            raise UserError(
                f"{folder / name} is missing or damaged: "
                f"it is not the file that {self.file_name} records"
            )
        return folder / name


class OtherVersionError(UserError):
    """A stored folder is sound, but is from a later release."""
