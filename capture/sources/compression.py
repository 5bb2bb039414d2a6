"""Compressed streams, known by their first bytes. A cut one gives all that precedes the cut."""

import io
import lzma
import sys
import zlib
from bz2 import BZ2File
from collections.abc import Callable
from typing import Any, Final
from zipfile import BadZipFile

from isal import isal_zlib

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAGIC_BYTES: Final = 4
ZIP_MAGIC: Final = b"PK\3\4"
ENDINGS: Final = (".gz", ".xz", ".bz2", ".zst")
DAMAGE: Final[tuple[Any, ...]] = (
    OSError, BadZipFile, isal_zlib.error, lzma.LZMAError, zlib.error, zstd.ZstdError,
)  # fmt: skip
"""What reading a damaged stream raises. A cut one raises EOFError."""
_GZIP_FORMAT = 31
_ZIPPED_READ = 1 << 16


class _Gunzipped(io.BufferedIOBase):
    """Unlike ISA-L's own file class, this gives every byte that precedes a cut."""

    def __init__(self, zipped: Any) -> None:
        self._zipped, self._pending = zipped, b""
        self._member: Any = None

    def readable(self) -> bool:
        return True

    def read1(self, size: int = _ZIPPED_READ) -> bytes:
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


_FORMATS: Final[dict[bytes, tuple[str, Callable[[Any], Any]]]] = {
    b"\x1f\x8b": ("gzip", _Gunzipped),
    b"\xfd7zX": ("xz", lzma.LZMAFile),
    b"BZh": ("bzip2", BZ2File),
    b"\x28\xb5\x2f\xfd": ("zstd", zstd.ZstdFile),
    b"\x50\x2a\x4d\x18": ("zstd", zstd.ZstdFile),  # A skippable frame, as pzstd starts with.
}


def unpacked(stream: Any, start: bytes) -> tuple[Any, str | None]:
    """The content of a stream that begins with `start`, and the name of its compression."""
    for magic, (name, reader) in _FORMATS.items():
        if start.startswith(magic):
            return reader(stream), name
    return stream, None
