"""Name, find and read captures: files, folders, archives, pipes and standard input."""

import io
import os
import sys
from collections.abc import Sequence
from contextlib import closing, suppress
from copy import copy
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple
from zipfile import BadZipFile, ZipFile, ZipInfo

from capture.errors import UserError
from capture.sources.compression import DAMAGE, ENDINGS, MAGIC_BYTES, ZIP_MAGIC, unpacked
from capture.sources.container import MAGICS

_FIRST_READ = 4096
SUFFIXES = {".pcap", ".pcapng", ".cap"}


class _Rewound(io.BufferedIOBase):
    """A stream whose first bytes were read to learn its format. Reads take only what is ready."""

    def __init__(self, start: bytes, rest: Any) -> None:
        self._start, self._read = start, getattr(rest, "read1", rest.read)

    def read1(self, size: int = -1) -> bytes:
        start, self._start = self._start[:size], self._start[size:]
        return start or self._read(size)

    def read(self, size: int | None = -1) -> bytes:
        return self.read1(size or 0)


class _Member(NamedTuple):
    """A file in a zip archive."""

    archive: ZipFile
    entry: ZipInfo


class Input:
    """One capture to read.

    So that any number can be merged, a plain file is open only during a read, and a packed one
    only from its second read on, when its turn has come.
    """

    def __init__(self, name: str, origin: Path | _Member | BinaryIO) -> None:
        self.name, self._origin = name, origin
        self.size = origin.stat().st_size if isinstance(origin, Path) and origin.is_file() else None
        if isinstance(origin, _Member):
            self.size = origin.entry.file_size
        self.position = 0
        self._compression: str | None = None
        self.warning: str | None = None
        self._file: Any = None
        self._reader: Any = None
        self._given = 0

    def read(self, buffer: memoryview) -> int:
        """Fill some of `buffer` with what is ready, and return how much: 0 at the end."""
        first = not self._given
        buffer, count = buffer[:_FIRST_READ] if first else buffer, 0
        try:
            self._reader = self._reader or self._open()
            # A pipe gives what it has. A file can fill the buffer without waiting.
            while count < len(buffer) and (part := self._reader.readinto1(buffer[count:])):
                count += part
                if not self.size:
                    break
        except EOFError:
            self.warning = f"{self.name} is cut short: its {self._compression} stream has no end"
        except DAMAGE as error:
            if not self._compression:
                raise
            raise UserError(f"{self.name} is a damaged {self._compression} file: {error}") from None
        if first and not count:
            raise UserError(self.warning or f"{self.name} is empty")
        self._given += count
        self.position = self._file.tell() if self.size else self._given
        if not count or (self.size and (first or not self._compression)):
            self.close()
        return count

    @property
    def file(self) -> Path | int | None:
        """The path or descriptor of what is read, if it has one."""
        origin = self._origin
        if isinstance(origin, _Member):
            return Path(origin.archive.filename or "")
        with suppress(OSError, AttributeError):
            return origin if isinstance(origin, Path) else origin.fileno()
        return None

    def close(self) -> None:
        """Close what was opened here."""
        if self._file and isinstance(self._origin, Path | _Member):
            self._file.close()
        self._file = self._reader = None

    def _open(self) -> Any:
        origin = self._origin
        if isinstance(origin, _Member):
            self._compression = "zip"
            try:
                self._file = origin.archive.open(origin.entry)
            except RuntimeError as error:  # It is encrypted, or packed in a way that Python lacks.
                raise UserError(f"cannot read {self.name}: {error}; unpack it first") from None
        else:
            self._file = origin.open("rb") if isinstance(origin, Path) else origin
        reader: Any = self._file
        start = b""
        while len(start) < MAGIC_BYTES and (byte := reader.read(1)):
            start += byte
        if self.size:
            reader.seek(0)
        else:
            reader = _Rewound(start, reader)
        if start == ZIP_MAGIC:
            raise UserError(f"{self.name} is a zip archive, which can only be read as a file")
        reader, compression = unpacked(reader, start)
        self._compression = compression or self._compression
        if self._compression:
            again = self._given
            while again and (part := reader.read1(again)):
                again -= len(part)
        elif self.size:
            reader.seek(self._given)
        return reader


Capture = str | os.PathLike[str] | BinaryIO | Input
"""A file, a folder, `-` for standard input, an open binary stream, or what was found of those."""


def find_inputs(captures: Sequence[Capture]) -> list[Input]:
    """One input for each file, stream, and capture under a folder."""
    inputs, seen, names = [], set(), dict[Path, str]()
    for capture in captures:
        if isinstance(capture, Input):
            inputs.append(capture)
            continue
        if not isinstance(capture, str | os.PathLike):
            inputs.append(Input(str(getattr(capture, "name", "the stream")), capture))
            continue
        for path in _files(Path(capture)):
            if path.resolve() in seen:
                raise UserError(f"{path} is given twice, which would count its packets twice")
            seen.add(path.resolve())
            piped = os.fspath(capture) == "-"
            if piped and sys.stdin.isatty():
                raise UserError("standard input is a terminal; pipe a capture in, or name a file")
            found = [Input("standard input", sys.stdin.buffer)] if piped else _inputs_in(path)
            if not found:
                raise UserError(f"{path} holds no pcap or pcapng capture")
            inputs += found
            for each in found:
                _check_twin(path, each, names)
    if not inputs:
        raise UserError("name at least one capture")
    return inputs


def _check_twin(path: Path, found: Input, names: dict[Path, str]) -> None:
    """Unpacking often leaves the packed file beside the capture."""
    within = path.name if found.name == str(path) else found.name.removeprefix(f"{path}/")
    place = path.parent / bare_name(within)
    if (first := names.get(place)) and str(place) in (first, found.name):
        raise UserError(
            f"{first} and {found.name} are one capture, packed and unpacked, which would count "
            "its packets twice; name the one that you mean"
        )
    names[place] = found.name


def bare_name(name: str) -> str:
    """A file's name without the ending of its compression."""
    return str(Path(name).with_suffix("")) if name.lower().endswith(ENDINGS) else name


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        if path != Path("-") and not path.exists():
            raise UserError(f"{path} does not exist")
        return [path]
    files = sorted(
        file
        for file in path.rglob("*")
        if file.is_file()
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
        and (any(map(is_capture, _inputs_in(file))))
    )
    if not files:
        raise UserError(f"{path} holds no pcap or pcapng capture")
    return files


def _inputs_in(path: Path) -> list[Input]:
    """The file itself, or the captures in it if it is a zip archive."""
    if path.is_file():
        with path.open("rb") as file:
            is_archive = file.read(MAGIC_BYTES) == ZIP_MAGIC
        if is_archive:
            try:
                archive = ZipFile(path)
            except BadZipFile as error:
                raise UserError(f"{path} is a damaged zip file: {error}") from None
            members = (
                Input(f"{path}/{entry.filename}", _Member(archive, entry))
                for entry in archive.infolist()
                if entry.file_size and not Path(entry.filename).name.startswith(".")
            )
            return list(filter(is_capture, members))
    return [Input(str(path), path)]


def is_capture(found: Input) -> bool:
    """By name, so that a damaged one is reported; or by content, as rotated files have any name."""
    if Path(bare_name(found.name).lower()).suffix in SUFFIXES:
        return True
    start = bytearray(4)
    with closing(copy(found)) as candidate, suppress(UserError):
        candidate.read(memoryview(start))
    return bytes(start) in MAGICS
