"""Name, find and read captures: files, folders, gzip, pipes and standard input."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO, cast

from capture.errors import UserError
from capture.flows.container import MAGICS

Capture = str | os.PathLike[str] | BinaryIO
"""A file, a folder, `-` for standard input, or an open binary stream."""

_GZIP_MAGIC = b"\x1f\x8b"
_SUFFIXES = {".pcap", ".pcapng", ".cap"}


class _Rewound(io.RawIOBase):
    """A stream whose first bytes were read to learn its format, made whole again."""

    def __init__(self, start: bytes, rest: io.BufferedIOBase) -> None:
        self._start, self._rest = start, rest

    def read(self, size: int = -1) -> bytes:
        start, self._start = self._start[:size], self._start[size:]
        return start or self._rest.read1(size)


class Input:
    """One capture to read. A plain file is open only during a read, so any number can be merged."""

    def __init__(self, name: str, origin: Path | BinaryIO) -> None:
        self.name, self._origin = name, origin
        self.size = origin.stat().st_size if isinstance(origin, Path) and origin.is_file() else None
        self.warning: str | None = None
        self._file: io.BufferedIOBase | None = None
        self._unzipped: gzip.GzipFile | None = None
        self._started = False
        self.position = 0

    def read(self, buffer: memoryview) -> int:
        """Fill some of `buffer` with what is ready, and return how much: 0 at the end."""
        file = self._file = self._file or self._open()
        count = self._read(file, buffer) if self._started else self._read_start(file, buffer)
        self.position = file.tell() if self.size else self.position + count
        if not count or (self.size and not self._unzipped):
            self.close()
        return count

    def close(self) -> None:
        """Close what was opened here."""
        if self._file and isinstance(self._origin, Path):
            self._file.close()
        self._file = self._unzipped = None

    def _open(self) -> io.BufferedIOBase:
        if not isinstance(self._origin, Path):
            file = self._origin
            raw = isinstance(file, io.RawIOBase)
            return cast(io.BufferedIOBase, io.BufferedReader(file) if raw else file)
        opened = self._origin.open("rb")
        if self.position:
            opened.seek(self.position)
        return opened

    def _read_start(self, file: io.BufferedIOBase, buffer: memoryview) -> int:
        self._started, start = True, file.read(len(_GZIP_MAGIC))
        if start == _GZIP_MAGIC:
            self._unzipped = gzip.GzipFile(fileobj=cast(BinaryIO, _Rewound(start, file)), mode="rb")
            count = self._read(file, buffer)
        else:
            count = len(start)
            buffer[:count] = start
        if not count:
            raise UserError(f"{self.name} is empty")
        return count

    def _read(self, file: io.BufferedIOBase, buffer: memoryview) -> int:
        if not self._unzipped:
            return file.readinto1(buffer)
        count = 0
        try:
            # Each read gives only a little. A file can fill the buffer without waiting.
            while count < len(buffer) and (part := self._unzipped.readinto1(buffer[count:])):
                count += part
                if not self.size:
                    break
        except EOFError:
            self.warning = f"{self.name} is cut short: its gzip stream has no end"
        except (gzip.BadGzipFile, zlib.error) as error:
            raise UserError(f"{self.name} is a damaged gzip file: {error}") from None
        return count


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
            piped = capture == "-"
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
    with file.open("rb") as opened:
        zipped = opened.peek().startswith(_GZIP_MAGIC)
        try:
            return (gzip.GzipFile(fileobj=opened) if zipped else opened).read(4) in MAGICS
        except (EOFError, gzip.BadGzipFile, zlib.error):
            return False
