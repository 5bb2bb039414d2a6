"""Read a table of text as people really save one, remembering each row's line for messages."""

import csv
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray
from pandas.io.common import get_handle

from capture.errors import UserError
from capture.tables.sheet import NUMBER, NoTableError, Sheet, is_numbering, simplified

Start = Callable[[list[str]], bool]
"""Whether a table starts at a row with these cells."""
MOST_CHARACTERS: Final = 2_000_000_000
_FEWEST_COLUMNS: Final = 20
_MOST_TITLE_LINES: Final = 200
_SEPARATORS: Final = ",;\t|"
_EMPTY_OR_COMMENT: Final = rf'^([%#]|[{_SEPARATORS} "\r\x1a]*$)'
_SPREADSHEET_ERROR: Final = rf"^#[^\sa-z,;|]*[{_SEPARATORS}]"
"""A first cell such as #N/A or #REF! is a spreadsheet's, and its row is data."""
_OPENED: Final = re.compile(rf'(^|[{_SEPARATORS}])"([^"]|"")*$')
_CLOSED: Final = re.compile(rf'([^"]|"")*"([{_SEPARATORS}]|\r?$)')
_NEWLINE: Final = pa.scalar("\n", pa.large_string())
_RAGGED: Final = re.compile(r"Row #(\d+): Expected \d+ columns, got (\d+)")


def read_sheet(
    path: Path,
    names: tuple[str, ...] = (),
    meaning: Callable[[str], str] = simplified,
    *,
    may_be_empty: bool = False,
) -> Sheet:
    """Read CSV or ARFF, plain or compressed, passing over titles, empty rows and comments.

    The table starts at a header that has all of `names`, or without them at the first wide row.
    `meaning` gives the name that a cell of the header stands for.
    """

    def is_start(cells: list[str]) -> bool:
        is_wide = sum(map(bool, cells)) >= _FEWEST_COLUMNS
        return set(names) <= set(map(meaning, cells)) if names else is_wide

    lack = f"has no header with the columns {' and '.join(names)}"
    lack = lack if names else "holds no table of flows or of NSL-KDD records"
    return read_table(path, [is_start], lack, may_be_empty=may_be_empty)


def read_table(
    path: Path, starts: Sequence[Start], lack: str, *, may_be_empty: bool = False
) -> Sheet:
    """The same, from the first row that the first of `starts` to accept any accepts.

    If none does, the message is the file's name and `lack`.
    """
    text = _rows(_text(path))
    empty, erring = (
        pc.match_substring_regex(text, pattern).to_numpy(zero_copy_only=False)
        for pattern in (_EMPTY_OR_COMMENT, _SPREADSHEET_ERROR)
    )
    filled = np.flatnonzero(erring | ~empty)
    top = text.take(filled[:_MOST_TITLE_LINES]).to_pylist()
    if not (found := _table_start(top, starts)):
        raise NoTableError(f"{path} {lack}")
    start, separator = found
    first = _cells(top[start], separator)
    attributes = [line.split()[1] for line in top[:start] if _is_attribute(line)]
    header: list[str] | None = [name.strip("'\"") for name in attributes] or None
    body = filled[start:]
    if is_numbering(first):
        body = body[1:]
    elif not any(re.match(NUMBER, cell.lower()) for cell in first):
        # Files joined end to end repeat their header.
        differs = pc.not_equal(text, top[start]).to_numpy(zero_copy_only=False)
        header, body = first, body[differs[body]]
    if not len(body) and may_be_empty:
        return Sheet(path, header, [pa.chunked_array([], pa.string())] * len(first), body)
    if not len(body):
        raise UserError(f"{path} has a header and no rows")
    text, lines = text.take(body), body + 1
    text = pc.binary_join(pa.LargeListArray.from_arrays([0, len(text)], text), _NEWLINE)
    columns = _parse(path, text[0].as_buffer(), lines, separator, len(header or first))
    if header is None:
        used = np.flatnonzero([pc.any(pc.not_equal(column, "")).as_py() for column in columns])
        columns = columns[used[0] : used[-1] + 1]
    return Sheet(path, header, columns, lines)


def _text(path: Path) -> str:
    try:
        with get_handle(
            path, "r", encoding="utf-8-sig", errors="replace", compression="infer"
        ) as opened:
            text: str = opened.handle.read(MOST_CHARACTERS + 1)
    except (EOFError, OSError, ValueError, zipfile.BadZipFile, lzma.LZMAError, zlib.error) as error:
        raise UserError(f"cannot read {path}: {error}") from None
    if len(text) > MOST_CHARACTERS:
        raise UserError(f"{path} holds over 2 GB of text; split it into several files")
    if "\0" in text[:4096]:
        raise UserError(f"{path} is not UTF-8 text; save it as CSV in UTF-8")
    return text if "\n" in text else text.replace("\r", "\n")


def _rows(text: str) -> pa.Array:
    """A row with a line break in a quoted cell goes on its first line, and its others are empty."""
    lines = pc.split_pattern(pa.scalar(text, pa.large_string()), "\n").values
    if '"' not in text:
        return lines
    odd = np.flatnonzero(pc.count_substring(lines, '"').to_numpy() % 2)
    if not len(odd):
        return lines
    rows = lines.to_pylist()
    for first, last in zip(odd[::2], odd[1::2], strict=False):
        if _OPENED.search(rows[first]) and _CLOSED.match(rows[last]):
            joined = " ".join(each.rstrip("\r") for each in rows[first : last + 1])
            rows[first : last + 1] = [joined, *[""] * (last - first)]
    return pa.array(rows, pa.large_string())


def _is_attribute(line: str) -> bool:
    return line.lower().startswith("@attribute") and len(line.split()) > 1


def _cells(line: str, separator: str) -> list[str]:
    return [
        cell.strip() for cell in next(csv.reader([line[:100_000].strip("\r")], delimiter=separator))
    ]


def _table_start(lines: list[str], starts: Sequence[Start]) -> tuple[int, str] | None:
    for is_start in starts:
        for place, line in enumerate(lines):
            filled = {each: sum(map(bool, _cells(line, each))) for each in _SEPARATORS}
            separator = max(filled, key=filled.__getitem__)
            if not line.startswith("@") and is_start(_cells(line, separator)):
                return place, separator
    return None


def _parse(
    path: Path, body: pa.Buffer, lines: NDArray[np.int64], separator: str, width: int
) -> list[pa.ChunkedArray]:
    names = [str(place) for place in range(width)]
    try:
        # No Python callback: Arrow's threads can drop one as the interpreter ends, and abort it.
        columns = pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=separator),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        ).columns
    except pa.ArrowInvalid as error:
        if not (ragged := _RAGGED.search(str(error))):
            raise UserError(f"cannot read {path}: {error}") from None
        line = lines[min(int(ragged[1]), len(lines)) - 1]
        raise UserError(f"{path}, line {line}: {ragged[2]} fields where {width} are due") from None
    for place in range(width):
        columns[place] = pc.utf8_trim(columns[place], " '\"\t\xa0")
    if len(columns[0]) != len(lines):
        raise UserError(f"{path} has a quotation mark that is never closed, or a stray line break")
    return list(columns)
