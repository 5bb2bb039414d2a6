"""Name, find and read captures: files, folders, gzip, pipes and standard input."""

import io
import os
import sys
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, BinaryIO

from isal import isal_zlib

from capture.errors import UserError
from capture.sources.container import MAGICS

Capture = str | os.PathLike[str] | BinaryIO
"""A file, a folder, `-` for standard input, or an open binary stream."""

_GZIP_MAGIC = b"\x1f\x8b"
_GZIP_FORMAT = 31
_ZIPPED_READ = 1 << 16
_FIRST_READ = 4096
_SUFFIXES = {".pcap", ".pcapng", ".cap"}


class _Rewound(io.BufferedIOBase):
    """A stream whose first bytes were read to learn its format. Reads take only what is ready."""

    def __init__(self, start: bytes, rest: Any) -> None:
        self._start, self._read = start, getattr(rest, "read1", rest.read)

    def read1(self, size: int = -1) -> bytes:
        start, self._start = self._start[:size], self._start[size:]
        return start or self._read(size)


class _Gunzipped(io.BufferedIOBase):
    """Unlike ISA-L's own file class, this gives every byte that precedes a cut."""

    def __init__(self, zipped: Any) -> None:
        self._zipped, self._pending = zipped, b""
        self._member: Any = None

    def read1(self, size: int = -1) -> bytes:
        while True:
            if self._member:
                data: bytes = self._member.decompress(self._pending, size)
                self._pending = self._member.unconsumed_tail
                if self._member.eof:
                    self._pending, self._member = self._member.unused_data, None
                if data:
                    return data
            self._pending = self._pending or self._zipped.read1(_ZIPPED_READ)
            if not self._pending:
                if self._member:
                    raise EOFError
                return b""
            if not self._member:
                self._pending = self._pending.lstrip(b"\0")  # Padding may follow a member.
                self._member = self._pending and isal_zlib.decompressobj(_GZIP_FORMAT)


class Input:
    """One capture to read.

    So that any number can be merged, a plain file is open only during a read, and a gzipped one
    only from its second read on, when its turn has come.
    """

    def __init__(self, name: str, origin: Path | BinaryIO) -> None:
        self.name, self._origin = name, origin
        self.size = origin.stat().st_size if isinstance(origin, Path) and origin.is_file() else None
        self.position = 0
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
            self.warning = f"{self.name} is cut short: its gzip stream has no end"
        except isal_zlib.error as error:  # type: ignore[misc]
            raise UserError(f"{self.name} is a damaged gzip file: {error}") from None
        if first and not count:
            raise UserError(self.warning or f"{self.name} is empty")
        self._given += count
        self.position = self._file.tell() if self.size else self._given
        if not count or (self.size and (first or not isinstance(self._reader, _Gunzipped))):
            self.close()
        return count

    def close(self) -> None:
        """Close what was opened here."""
        if self._file and isinstance(self._origin, Path):
            self._file.close()
        self._file = self._reader = None

    def _open(self) -> Any:
        origin = self._origin
        self._file = origin.open("rb") if isinstance(origin, Path) else origin
        reader: Any = self._file
        start = b""
        while len(start) < len(_GZIP_MAGIC) and (byte := reader.read(1)):
            start += byte
        if self.size:
            reader.seek(0)
        else:
            reader = _Rewound(start, reader)
        if start == _GZIP_MAGIC:
            reader, again = _Gunzipped(reader), self._given
            while again and (part := reader.read1(again)):
                again -= len(part)
        elif self.size:
            reader.seek(self._given)
        return reader


def find_inputs(captures: Sequence[Capture]) -> list[Input]:
    """One input for each file, stream, and capture under a folder."""
    inputs, seen = [], set()
    for capture in captures:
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
            inputs.append(
                Input("standard input", sys.stdin.buffer) if piped else Input(str(path), path)
            )
    if not inputs:
        raise UserError("name at least one capture")
    return inputs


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
        and _is_capture(file)
    )
    if not files:
        raise UserError(f"{path} holds no pcap or pcapng capture")
    return files


def _is_capture(file: Path) -> bool:
    """By name, so that a damaged one is reported; or by content, as rotated files have any name."""
    if Path(file.name.lower().removesuffix(".gz")).suffix in _SUFFIXES:
        return True
    start = bytearray(4)
    with closing(Input(str(file), file)) as candidate, suppress(UserError):
        candidate.read(memoryview(start))
    return bytes(start) in MAGICS
