"""The cells of a table that a person saved, in any format, with each row's place for messages."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from capture.errors import UserError

NUMBER: Final = r"^[+-]?(inf|infinity|nan|(\d+\.?\d*|\.\d+)(e[+-]?\d+)?)$"
_MISSING: Final = pa.array(["", "?", "na", "n/a", "#n/a", "null", "none", "<na>"])


class NoTableError(UserError):
    """A file holds no table of the kind that was looked for."""


def simplified(name: str) -> str:
    """A header or label with only its letters and digits, in lower case."""
    return re.sub(r"[^a-z0-9]", "", name.lower())


def is_numbering(names: Sequence[str]) -> bool:
    """Whether a header only counts its columns, as pandas and R write for a table without one."""
    numbers = [name.lstrip("VX") for name in names if name and not name.startswith("Unnamed")]
    counts = ([str(first + n) for n in range(len(numbers))] for first in (0, 1))
    return len(numbers) > 2 and numbers in counts


@dataclass(frozen=True)
class Sheet:
    """The cells of a file's data rows. `header` is None if the file has none."""

    path: Path
    header: list[str] | None
    columns: list[pa.ChunkedArray]
    lines: NDArray[np.int64]
    line_word: str = "line"

    def fail(self, row: int, cause: str) -> NoReturn:
        """Refuse the file for a fault in one row."""
        raise UserError(f"{self.path}, {self.line_word} {self.lines[row]}: {cause}")

    def rows(self, chosen: NDArray[np.bool_]) -> "Sheet":
        """The same, with only some of its rows."""
        columns = [column.filter(chosen) for column in self.columns]
        return Sheet(self.path, self.header, columns, self.lines[chosen], self.line_word)

    def text(self, place: int) -> pa.ChunkedArray:
        """A column as text, with "" for an empty cell."""
        try:
            return self.columns[place].cast(pa.string()).fill_null("")
        except pa.ArrowException:
            self.fail(0, f"{self._name(place)} holds neither text nor numbers")

    def is_numeric(self, place: int) -> bool:
        """Whether a column's first cells are numbers."""
        cells = [cell for cell in self.columns[place][:100].to_pylist() if cell not in (None, "")]
        numbers = (re.match(NUMBER, str(cell).lower().replace(",", ".")) for cell in cells)
        return bool(cells) and all(numbers)

    def numbers(self, places: dict[str, int], dtype: Any = np.float32) -> dict[str, NDArray[Any]]:
        """The columns at `places` as numbers, with NaN for a missing one."""
        texts = {
            name: self.text(place)
            for name, place in places.items()
            if not pa.types.is_integer(kind := self.columns[place].type)
            and not pa.types.is_floating(kind)
        }
        has_point = any(pc.any(pc.match_substring(text, ".")).as_py() for text in texts.values())
        numbers = {}
        for name, place in places.items():
            cells = self.columns[place]
            if name in texts:
                cells = pc.ascii_lower(texts[name])
                # A comma is a decimal mark only in a file that has no decimal points.
                cells = cells if has_point else pc.replace_substring(cells, ",", ".")
                cells = pc.if_else(pc.is_in(cells, _MISSING), "nan", cells)
            try:
                numbers[name] = cells.cast(pa.float64(), safe=False).to_numpy().astype(dtype)
            except pa.ArrowInvalid:
                row = pc.index(pc.match_substring_regex(cells, NUMBER), False).as_py()
                cell = texts[name][row].as_py()
                hint = "; use one decimal mark and no thousands separator" if "," in cell else ""
                column = self.header[place] if self.header else name
                self.fail(row, f"{column} is {cell[:40]!r}, not a plain number{hint}")
        return numbers

    def spellings(self, place: int) -> tuple[list[str], pa.Array]:
        """A column's distinct cells, and each row's index into them."""
        coded = self.text(place).combine_chunks().dictionary_encode()
        # SciPy reads ARFF's words as bytes, which pandas then saves as b'tcp'.
        return [cell.removeprefix("b'") for cell in coded.dictionary.to_pylist()], coded.indices

    def mapped(self, place: int, meanings: dict[str, str], what: str) -> pa.Array:
        """The column at `place`, translated by `meanings` whatever its case and punctuation."""
        meanings = {simplified(spelling): meaning for spelling, meaning in meanings.items()}
        spellings, codes = self.spellings(place)
        for code, spelling in enumerate(spellings):
            if simplified(spelling) not in meanings:
                cause = f"unknown {what} {spelling[:40]!r}" if spelling else f"no {what}"
                self.fail(pc.index(codes, code).as_py(), cause)
        return pa.array([meanings[simplified(each)] for each in spellings]).take(codes)

    def _name(self, place: int) -> str:
        return self.header[place] if self.header else f"column {place + 1}"


def is_parquet(path: Path) -> bool:
    """By its name, or else by its first bytes."""
    if path.suffix.lower() in (".parquet", ".pq", ".parq"):
        return True
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def read_parquet_sheet(
    path: Path, names: list[str] | None = None, *, may_be_empty: bool = False
) -> Sheet:
    """A Parquet file, or the columns of it that `names` gives."""
    try:
        with pq.ParquetFile(path) as file:
            table = file.read(names, use_threads=False)
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"{path} is damaged, or is not a Parquet file: {error}") from None
    header = [name for name in table.column_names if not name.startswith("__index_level_")]
    if header and not len(table) and not may_be_empty:
        raise UserError(f"{path} has no rows")
    columns = [table.column(table.column_names.index(name)) for name in header]
    lines = np.arange(1, len(table) + 1)
    return Sheet(path, None if is_numbering(header) else header, columns, lines, "row")
