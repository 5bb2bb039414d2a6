"""Read a table of text as people really save one, remembering each row's line for messages."""

import csv
import io
import lzma
import re
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Final, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray
from pandas.io.common import get_handle

from capture.errors import UserError

MOST_CHARACTERS: Final = 2_000_000_000
_FEWEST_COLUMNS: Final = 20
_MOST_TITLE_LINES: Final = 200
_SEPARATORS: Final = ",;\t|"
_COMMENT: Final = re.compile(r"%|#(?![^\sa-z,;|]*[,;\t|])")
"""A first cell such as #N/A or #REF! is a spreadsheet's, and its row is data."""
_MISSING: Final = pa.array(["", "?", "na", "n/a", "#n/a", "null", "none"])
_NUMBER: Final = r"^[+-]?(inf|infinity|nan|(\d+\.?\d*|\.\d+)(e[+-]?\d+)?)$"


def simplified(name: str) -> str:
    """A header or label with only its letters and digits, in lower case."""
    return re.sub(r"[^a-z0-9]", "", name.lower())


@dataclass(frozen=True)
class Sheet:
    """The cells of a file's data rows. `header` is None if the file has none."""

    path: Path
    header: list[str] | None
    columns: list[pa.ChunkedArray]
    lines: NDArray[np.int64]

    def fail(self, row: int, cause: str) -> NoReturn:
        """Refuse the file for a fault in one row."""
        raise UserError(f"{self.path}, line {self.lines[row]}: {cause}")

    def numbers(self, places: dict[str, int]) -> dict[str, NDArray[np.float32]]:
        """The columns at `places` as numbers, with NaN for a missing one."""
        texts = {name: pc.utf8_lower(self.columns[place]) for name, place in places.items()}
        has_point = any(pc.any(pc.match_substring(text, ".")).as_py() for text in texts.values())
        numbers = {}
        for name, text in texts.items():
            # A comma is a decimal mark only in a file that has no decimal points.
            text = text if has_point else pc.replace_substring(text, ",", ".")
            text = pc.if_else(pc.is_in(text, _MISSING), "nan", text)
            try:
                numbers[name] = text.cast(pa.float64()).to_numpy().astype(np.float32)
            except pa.ArrowInvalid:
                row = pc.index(pc.match_substring_regex(text, _NUMBER), False).as_py()
                cell = self.columns[places[name]][row].as_py()
                hint = "; use one decimal mark and no thousands separator" if "," in cell else ""
                column = self.header[places[name]] if self.header else name
                self.fail(row, f"{column} is {cell[:40]!r}, not a plain number{hint}")
        return numbers

    def labels(self, place: int | None, label_of: dict[str, str]) -> dict[str, pa.Array]:
        """The columns `kind` and `label`, or none if the file is not labelled."""
        cells = [] if place is None else self.columns[place].unique().to_pylist()
        if place is None or set(map(simplified, cells)) <= {"", "nolabel", "needmanuallabel"}:
            return {}
        return {
            "kind": self.mapped(place, {kind: kind for kind in label_of}, "label"),
            "label": self.mapped(place, label_of, "label"),
        }

    def mapped(self, place: int, meanings: dict[str, str], what: str) -> pa.Array:
        """The column at `place`, translated by `meanings` whatever its case and punctuation."""
        meanings = {simplified(spelling): meaning for spelling, meaning in meanings.items()}
        coded = self.columns[place].combine_chunks().dictionary_encode()
        spellings = coded.dictionary.to_pylist()
        for code, spelling in enumerate(spellings):
            if simplified(spelling) not in meanings:
                cause = f"unknown {what} {spelling[:40]!r}" if spelling else f"no {what}"
                self.fail(pc.index(coded.indices, code).as_py(), cause)
        return pa.array([meanings[simplified(each)] for each in spellings]).take(coded.indices)


def read_sheet(path: Path, names: tuple[str, ...] = ()) -> Sheet:
    """Read CSV or ARFF, plain or compressed, passing over titles, empty rows and comments.

    The table starts at a header that has all of `names`, or without them at the first wide row.
    """
    numbered = [
        (number, line)
        for number, line in enumerate(_text(path).split("\n"), start=1)
        if line.strip(f'{_SEPARATORS} "\r\x1a') and not _COMMENT.match(line)
    ]
    start, separator = _table_start(path, [line for _, line in numbered[:_MOST_TITLE_LINES]], names)
    first = _cells(numbered[start][1], separator)
    attributes = [line.split()[1] for _, line in numbered[:start] if _is_attribute(line)]
    header: list[str] | None = [name.strip("'\"") for name in attributes] or None
    body = numbered[start:]
    if first == [str(place) for place in range(len(first))]:
        body = body[1:]
    elif not any(re.match(_NUMBER, cell.lower()) for cell in first):
        # Files joined end to end repeat their header.
        header, body = first, [each for each in body if each[1] != numbered[start][1]]
    if not body:
        raise UserError(f"{path} has a header and no rows")
    lines = np.array([number for number, _ in body])
    width = len(header or first)
    columns = _parse(path, [line for _, line in body], lines, separator, width)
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


def _is_attribute(line: str) -> bool:
    return line.lower().startswith("@attribute") and len(line.split()) > 1


def _cells(line: str, separator: str) -> list[str]:
    return [
        cell.strip() for cell in next(csv.reader([line[:100_000].strip("\r")], delimiter=separator))
    ]


def _table_start(path: Path, lines: list[str], names: tuple[str, ...]) -> tuple[int, str]:
    for place, line in enumerate(lines):
        filled = {each: sum(map(bool, _cells(line, each))) for each in _SEPARATORS}
        separator = max(filled, key=filled.__getitem__)
        wide = filled[separator] >= _FEWEST_COLUMNS and not line.startswith("@")
        if set(names) <= set(map(simplified, _cells(line, separator))) and (names or wide):
            return place, separator
    if names:
        raise UserError(f"{path} has no header with the columns {' and '.join(names)}")
    raise UserError(f"{path} holds no table of flows or of NSL-KDD records")


def _parse(
    path: Path, body: list[str], lines: NDArray[np.int64], separator: str, width: int
) -> list[pa.ChunkedArray]:
    names = [str(place) for place in range(width)]
    ragged = []

    def note(row: pyarrow.csv.InvalidRow) -> str:
        ragged.append(row)
        return "error"

    try:
        table = pyarrow.csv.read_csv(
            io.BytesIO("\n".join(body).encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=separator, invalid_row_handler=note),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise UserError(f"cannot read {path}: {error}") from None
        line, found = lines[min(ragged[0].number, len(lines)) - 1], ragged[0].actual_columns
        raise UserError(f"{path}, line {line}: {found} fields where {width} are due") from None
    if len(table) != len(lines):
        raise UserError(f"{path} has a quotation mark that is never closed, or a stray line break")
    return [pc.utf8_trim(column, " '\"\t\xa0") for column in table.columns]
