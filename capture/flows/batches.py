"""Turn the kernel's finished rows into Arrow record batches of one column set."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from capture.columns import ColumnSet, headers
from capture.features import CATEGORIES, FEATURES, SCHEMA_VERSION
from capture.kernel.community import SCRATCH_WORDS
from capture.kernel.state import Row
from capture.kernel.text import LONGEST_TEXT, Text, write_text
from capture.kernel.transpose import transpose

if TYPE_CHECKING:
    from capture.flows.truth import Truth

_UNLABELLED = b"NeedManualLabel"  # CICFlowMeter's own word.
_TEXTS = {text.name.lower(): text.value for text in Text}
_TIME_TYPES = {
    "all": (pa.timestamp("ns", "UTC"), 1),
    "cic": (pa.timestamp("us"), 10**3),
    "cicflowmeter": (pa.timestamp("s"), 10**9),
}


def _places() -> dict[str, tuple[int, int]]:
    """The width of each feature in a `Row`, and its offset in units of that width."""
    places = {}
    fields: Any = Row.dtype.fields
    for part, (layout, start) in fields.items():
        prefix = f"{part}_" if part in ("fwd", "bwd") else ""
        for name, (type_, offset) in (layout.fields or {part: (layout, 0)}).items():
            if part != "key" and name not in _TEXTS:
                places[prefix + name] = (type_.itemsize, (start + offset) // type_.itemsize)
    return places


def _array(type_: pa.DataType, length: int, *buffers: Any) -> pa.Array:
    """Wrap buffers without a copy. `pa.array` would import pandas, which takes a while."""
    wrapped = [None if buffer is None else pa.py_buffer(buffer) for buffer in buffers]
    return pa.Array.from_buffers(type_, length, wrapped)


def _strings(values: tuple[str, ...]) -> pa.Array:
    offsets = np.cumsum([0, *map(len, values)], dtype=np.int32)
    return _array(pa.string(), len(values), None, offsets, "".join(values).encode())


class BatchMaker:
    """Makes batches with one schema."""

    def __init__(
        self, columns: ColumnSet, slice_s: float | None, truth: "Truth | None" = None
    ) -> None:
        self._columns, self._truth = columns, truth
        self._headers = headers(columns, labelled=truth is not None)
        self._types = {name: self._type(name) for name in self._headers.values()}
        self._dictionaries = {name: _strings(values) for name, values in CATEGORIES.items()}
        places = _places()
        self._numbers = []
        for width in (8, 4, 1):
            names = [name for name in self._types if places.get(name, (0, 0))[0] == width]
            self._numbers.append((width, names, np.array([places[n][1] for n in names], np.uint64)))
        self._scratch = np.empty(SCRATCH_WORDS, np.int64)
        self._text = np.empty(0, np.uint8)
        self.schema = pa.schema(
            [(header, self._types[name]) for header, name in self._headers.items()],
            {
                "gridrange.format_version": str(SCHEMA_VERSION),
                "gridrange.columns": columns,
                "gridrange.slice_s": str(slice_s or 0),
            },
        )

    def _type(self, name: str) -> pa.DataType:
        type_ = "string" if name in _TEXTS else FEATURES[name].type
        if type_ == "timestamp":
            return _TIME_TYPES[self._columns][0]
        if type_ == "category":
            return pa.dictionary(pa.int8(), pa.string())
        return pa.type_for_alias(type_)

    def make(self, rows: Any) -> pa.RecordBatch:
        """A batch that shares no memory with `rows`."""
        arrays: dict[str, pa.Array] = {}
        for width, names, fields in self._numbers:
            if not names:
                continue
            # The spare cache line keeps the columns from all falling in the same cache set.
            columns = np.empty((len(names), len(rows) + 64 // width), f"u{width}")
            table = rows.view(columns.dtype).reshape(len(rows), Row.dtype.itemsize // width)
            transpose(table, fields, columns)
            for name, values in zip(names, columns[:, : len(rows)], strict=True):
                arrays[name] = self._number_column(name, values)
        for name in self._types.keys() - arrays.keys():
            arrays[name] = self._text_column(name, rows)
        ordered = [arrays[name] for name in self._headers.values()]
        return pa.RecordBatch.from_arrays(ordered, schema=self.schema)

    def _number_column(self, name: str, values: Any) -> pa.Array:
        feature, type_ = FEATURES[name], self._types[name]
        if feature.type == "category":
            buffers = [None, pa.py_buffer(values)]
            dictionary = self._dictionaries[name]
            return pa.DictionaryArray.from_buffers(type_, len(values), buffers, dictionary)
        if feature.type == "timestamp":
            values //= _TIME_TYPES[self._columns][1]
        elif feature.unit == "us" and self._columns == "cicflowmeter":
            values = values.view(np.float64) / 1e6
        return pa.Array.from_buffers(type_, len(values), [None, pa.py_buffer(values)])

    def _text_column(self, name: str, rows: Any) -> pa.Array:
        count = len(rows)
        if name not in _TEXTS:
            if self._truth:
                return self._truth.column(name, rows["mark"])
            offsets = np.arange(count + 1, dtype=np.int32) * len(_UNLABELLED)
            return _array(pa.string(), count, None, offsets, _UNLABELLED * count)
        if len(self._text) < count * LONGEST_TEXT:
            self._text = np.empty(count * LONGEST_TEXT, np.uint8)
        offsets = np.empty(count + 1, np.int32)
        write_text(rows, _TEXTS[name], offsets, self._text, self._scratch)
        present = np.packbits(offsets[1:] != offsets[:-1], bitorder="little")
        return _array(pa.string(), count, present, offsets, self._text[: offsets[-1]].tobytes())
