"""The JSON file that finishes a folder of results: versioned, with the hash of every other file."""

import hashlib
import json
from pathlib import Path
from typing import ClassVar, Self

from pydantic import BaseModel

from capture.errors import UserError
from capture.output import whole_file


def sha256(path: Path) -> str:
    """A file's hash, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Stored(BaseModel):
    """A subclass names its file, and changes the default version when its format changes."""

    file_name: ClassVar[str]
    noun: ClassVar[str]

    format_version: int = 1
    files: dict[str, str] = {}

    def write(self, folder: Path) -> None:
        """Hash the folder's files, and mark it as finished."""
        self.files = {
            path.name: sha256(path)
            for path in sorted(folder.glob("[!.]*"))
            if path.is_file() and path.name != self.file_name
        }
        with whole_file(folder / self.file_name, overwrite=True) as scratch:
            scratch.write_text(self.model_dump_json(indent=1) + "\n", "utf-8")

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Load it from a finished folder."""
        path, known = folder / cls.file_name, cls.model_fields["format_version"].default
        if not path.is_file():
            raise UserError(f"{folder} is not a finished {cls.noun}: it has no {cls.file_name}")
        try:
            content = json.loads(path.read_bytes())
            if (version := content["format_version"]) != known:
                raise UserError(f"{path} has format version {version}; this release reads {known}")
            return cls.model_validate(content)
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(f"{path} is damaged, or is not from a {cls.noun}") from error

    def altered_files(self, folder: Path) -> list[str]:
        """The files that are missing, or are not as they were written."""
        return [
            name
            for name, digest in self.files.items()
            if not (folder / name).is_file() or sha256(folder / name) != digest
        ]
