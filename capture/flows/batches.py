"""Turn the tracker's finished rows into Arrow record batches of one column set."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from capture.columns import ColumnSet, headers
from capture.compiled.community import Digests
from capture.compiled.state import Row
from capture.compiled.text import LONGEST_TEXT, Text, write_text
from capture.compiled.transpose import transpose
from capture.features import CATEGORIES, FEATURES, SCHEMA_VERSION
from capture.flows.arrays import strings, wrapped
from capture.flows.readings import LISTS, Lists

if TYPE_CHECKING:
    from capture.flows.truth import Truth

_STAGED_ROWS = 256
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


class _Numbers:
    """The columns of one width, while they fill."""

    def __init__(self, rows: Any, width: int, offsets: dict[str, int], most: int) -> None:
        self.names = list(offsets)
        self._fields = np.array([*offsets.values()], np.uint64)
        self._rows = rows.view(f"u{width}").reshape(len(rows), -1)
        self._columns = self._allocate(most)

    def _allocate(self, length: int) -> Any:
        # Arrow's pool reuses memory, where NumPy would fault in fresh pages for each batch.
        size = len(self.names) * length * self._rows.itemsize
        return np.ndarray((len(self.names), length), self._rows.dtype, pa.allocate_buffer(size))

    def append(self, count: int, start: int) -> None:
        transpose(self._rows, count, self._fields, self._columns, start)

    def take(self, count: int) -> Any:
        taken = self._allocate(count)
        if count == self._columns.shape[1]:
            taken, self._columns = self._columns, taken
        else:
            taken[:] = self._columns[:, :count]
        return taken


class BatchMaker:
    """Gathers rows into batches of one schema.

    The tracker writes into `rows`, which is small enough to stay in the processor's cache.
    """

    def __init__(
        self,
        columns: ColumnSet,
        slice_s: float | None,
        truth: "Truth | None",
        batch_rows: int,
        lists: Lists | None,
    ) -> None:
        self._columns, self._truth, self._lists = columns, truth, lists
        self._most = most = max(batch_rows, _STAGED_ROWS)
        self._headers = headers(columns, labelled=truth is not None)
        self._types = {name: self._type(name) for name in self._headers.values()}
        self.schema = pa.schema(
            [
                # Saying that a column has no nulls halves the time to write it to Parquet.
                pa.field(header, self._types[name], nullable=self._types[name] == pa.string())
                for header, name in self._headers.items()
            ]
            + [
                pa.field(name, pa.list_(pa.struct(LISTS[name])))
                for name in (LISTS if lists else ())
            ],
            {
                "gridrange.format_version": str(SCHEMA_VERSION),
                "gridrange.columns": columns,
                "gridrange.slice_s": str(slice_s or 0),
            },
        )
        self.rows: Any = np.zeros(_STAGED_ROWS, Row.dtype)
        self.count = 0
        offsets: dict[int, dict[str, int]] = {}
        for name, (width, offset) in _places().items():
            if name in self._types or (name == "mark" and truth) or (name == "serial" and lists):
                offsets.setdefault(width, {})[name] = offset
        self._numbers = [_Numbers(self.rows, *each, most) for each in offsets.items()]
        self._texts = {
            name: (np.zeros(most + 1, np.int32), np.empty(most * LONGEST_TEXT, "u1"))
            for name in _TEXTS
            if name in self._types
        }
        self._scratch: Any = np.empty(1, Digests.dtype)
        self._dictionaries = {name: strings(values) for name, values in CATEGORIES.items()}

    @property
    def is_full(self) -> bool:
        """Whether `make` must come before the next `append`."""
        return self.count + _STAGED_ROWS > self._most

    def append(self, count: int) -> None:
        """Add the first `count` of `rows` to the batch."""
        for numbers in self._numbers:
            numbers.append(count, self.count)
        rows = self.rows[:count]
        for name, (ends, text) in self._texts.items():
            write_text(rows, _TEXTS[name], ends[self.count :], text, self._scratch)
        self.count += count
        if self._lists:
            self._lists.collect_if_due()

    def make(self) -> pa.RecordBatch:
        """Finish the batch, and start another."""
        count, self.count = self.count, 0
        arrays: dict[str, pa.Array] = {}
        for numbers in self._numbers:
            for name, values in zip(numbers.names, numbers.take(count), strict=True):
                if name == "mark" and self._truth:
                    arrays |= self._truth.columns(values.view(np.int64))
                elif name == "serial" and self._lists:
                    arrays |= self._lists.columns(values.view(np.int64))
                else:
                    arrays[name] = self._number_column(name, values)
        for name, (ends, text) in self._texts.items():
            offsets = ends[: count + 1].copy()
            present = np.packbits(offsets[1:] != offsets[:-1], bitorder="little")
            arrays[name] = wrapped(pa.string(), count, present, offsets, text[: ends[count]].copy())
        if self._columns == "cic" and not self._truth:
            offsets = np.arange(count + 1, dtype=np.int32) * len(_UNLABELLED)
            arrays["label"] = wrapped(pa.string(), count, None, offsets, _UNLABELLED * count)
        ordered = [
            arrays[name] for name in (*self._headers.values(), *(LISTS if self._lists else ()))
        ]
        return pa.RecordBatch.from_arrays(ordered, schema=self.schema)

    def _type(self, name: str) -> pa.DataType:
        type_ = "string" if name in _TEXTS else FEATURES[name].type
        if type_ == "timestamp":
            return _TIME_TYPES[self._columns][0]
        if type_ == "category":
            return pa.dictionary(pa.int8(), pa.string())
        return pa.type_for_alias(type_)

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
