"""Turn the tracker's lists of readings and messages into Arrow: tables, or columns of slices."""

from typing import Any, Final

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from capture.compiled.readings import BATCH_TEXT, BATCH_WORDS, Action
from capture.compiled.state import Row
from capture.flows import LIST_COLUMNS
from capture.flows.arrays import numbers, strings
from capture.protocols.registry import PROTOCOLS

_TIME: Final = pa.timestamp("ns", "UTC")
_WORD: Final = pa.dictionary(pa.int32(), pa.string())
READINGS: Final = pa.schema(
    [
        pa.field("time", _TIME, nullable=False),
        *((name, _WORD) for name in ("src_ip", "dst_ip", "protocol", "unit", "point")),
        pa.field("value", pa.float64(), nullable=False),
        ("kind", _WORD),
    ]
)
MESSAGES: Final = pa.schema(
    [
        ("forward", pa.bool_()),
        *((name, _WORD) for name in ("protocol", "function", "action", "unit")),
        ("refused", pa.bool_()),
        ("point", _WORD),
        ("points", pa.int32()),
        ("count", pa.int32()),
    ]
)
LISTS: Final = dict(zip(LIST_COLUMNS, (READINGS, MESSAGES), strict=True))
"""The columns that slices can gain, and what their lists hold."""
UNKNOWN_FUNCTION: Final = "function "
"""With its code, the name of a function that its protocol's module does not list."""
MOST_MESSAGES: Final = 256
"""The most distinct messages that a slice lists."""


def entries(rows: pa.Table, name: str) -> tuple[pa.Table, NDArray[np.int64]]:
    """All that one of the `LISTS` holds, and the row of each entry."""
    import pyarrow.compute as pc

    lists = rows[name]
    flat = pa.Table.from_struct_array(pc.list_flatten(lists)) if len(lists) else None
    lengths = np.asarray(pc.list_value_length(lists).fill_null(0), np.int64)
    return flat or LISTS[name].empty_table(), np.repeat(np.arange(len(lists)), lengths)


class ReadingMaker:
    """Makes batches of readings, with their text in dictionaries. It stands in for `BatchMaker`."""

    schema: Final = READINGS

    def __init__(self, readings: Any) -> None:
        self._readings = readings
        self._protocols = strings([each.name for each in PROTOCOLS])
        self.rows: Any = np.zeros(1, Row.dtype)

    @property
    def count(self) -> int:
        """How many readings are waiting."""
        return int(self._readings["count"])

    @property
    def is_full(self) -> bool:
        """Whether `make` must come before any more packets."""
        return bool(self._readings["is_due"])

    def append(self, count: int) -> None:
        """There are no rows to take."""

    def make(self) -> pa.RecordBatch:
        """Take the readings that are waiting."""
        batch = self.peek()
        self.clear()
        return batch

    def peek(self) -> pa.RecordBatch:
        """A copy of the readings that are waiting."""
        readings, count, addresses = self._readings, self.count, self.words("addresses")
        words = {"src_ip": addresses, "dst_ip": addresses, "protocol": self._protocols}
        words |= {"unit": self.words("units"), "point": self.words("points")}
        words["kind"] = strings(["report", "command"])
        columns = [
            _coded(readings[field.name][:count], words[field.name])
            if field.name in words
            else numbers(field.type, _copied(readings[field.name][:count]))
            for field in self.schema
        ]
        return pa.RecordBatch.from_arrays(columns, schema=self.schema)

    def words(self, name: str) -> pa.Array:
        """A copy of one of the dictionaries. Bytes that are not UTF-8 are spelt out."""
        words = self._readings[name]
        ends = words["ends"][: words["count"] + 1].copy()
        buffers = [None, pa.py_buffer(ends), pa.py_buffer(words["text"][: ends[-1]].copy())]
        array = pa.Array.from_buffers(pa.string(), len(ends) - 1, buffers)
        try:
            array.validate(full=True)
        except pa.ArrowInvalid:
            raw = array.view(pa.binary()).to_pylist()
            return strings([each.decode(errors="backslashreplace") for each in raw])
        return array

    def clear(self) -> None:
        """Make room for more."""
        readings = self._readings
        readings["count"] = readings["mention_count"] = readings["is_due"] = 0
        for words in (readings[name] for name in ("addresses", "units", "points")):
            if words["count"] >= BATCH_WORDS or words["ends"][words["count"]] >= BATCH_TEXT:
                words["count"] = words["slots"][:] = 0


class Lists:
    """Keeps readings and messages until their rows are finished, and makes them into columns."""

    def __init__(self, readings: Any) -> None:
        self._readings, self._maker = readings, ReadingMaker(readings)
        names = [
            each.functions.get(code, f"{UNKNOWN_FUNCTION}{code}" if code >= 0 else "")
            for each in PROTOCOLS
            for code in range(-1, 256)
        ]
        distinct, self._function_places = np.unique(names, return_inverse=True)
        self._functions = strings(distinct.tolist())
        self._waiting: dict[str, list[tuple[pa.Table, Any]]] = {name: [] for name in LISTS}
        """Entries, with the serial numbers of their rows."""

    def collect_if_due(self) -> None:
        """Make room for the tracker, if it needs any."""
        if self._maker.is_full:
            self._collect()

    def _collect(self) -> None:
        readings = self._readings
        if count := self._maker.count:
            table = pa.Table.from_batches([self._maker.peek()])
            self._waiting["readings"].append((table, readings["row"][:count].copy()))
        if count := int(readings["mention_count"]):
            self._waiting["messages"].append(self._messages(readings["mentions"][:count]))
        self._maker.clear()

    def columns(self, serials: NDArray[np.int64]) -> dict[str, pa.Array]:
        """The lists of the rows with these serial numbers."""
        self._collect()
        return {name: self._lists(name, serials) for name in LISTS}

    def _messages(self, mentions: Any) -> tuple[pa.Table, Any]:
        firsts, counts = _distinct(mentions["key"], np.ones(len(mentions)))
        mentions = mentions[firsts]
        protocols = strings([each.name for each in PROTOCOLS])
        functions = 257 * mentions["protocol"] + mentions["function"] + 1
        columns = {
            "protocol": _coded(mentions["protocol"], protocols),
            "function": _coded(self._function_places[functions], self._functions),
            "action": _coded(mentions["action"], strings([each.name.lower() for each in Action])),
            "unit": _coded(mentions["unit"], self._maker.words("units")),
            "point": _coded(mentions["point"], self._maker.words("points")),
        }
        for name in ("forward", "refused", "points"):
            columns[name] = numbers(pa.int32(), _copied(mentions[name], np.int32))
        columns["count"] = numbers(pa.int32(), counts)
        table = pa.table(columns).select(MESSAGES.names).cast(MESSAGES)
        keys = numbers(pa.int64(), mentions["key"].copy())
        return table.append_column("key", keys), mentions["row"].copy()

    def _lists(self, name: str, serials: NDArray[np.int64]) -> pa.Array:
        waiting, type_ = self._waiting[name], pa.struct(LISTS[name])
        offsets, values = np.zeros(len(serials) + 1, np.int32), pa.nulls(0, type_)
        if waiting and len(serials):
            table = pa.concat_tables(each for each, _ in waiting)
            owners, order = np.concatenate([each for _, each in waiting]), serials.argsort()
            rows = order[np.minimum(serials.searchsorted(owners, sorter=order), len(order) - 1)]
            is_here = serials[rows] == owners
            here, later = np.flatnonzero(is_here), np.flatnonzero(~is_here & (owners != 0))
            here = here[rows[here].argsort(kind="stable")]
            found, rows = table.take(numbers(pa.int64(), here)), rows[here]
            if name == "messages" and len(found):
                found, rows = _merged(found, rows)
            offsets[1:] = np.bincount(rows, minlength=len(serials)).cumsum()
            values = found.to_struct_array().combine_chunks() if len(found) else values
            waiting[:] = [(table.take(numbers(pa.int64(), later)), owners[later])] * bool(
                len(later)
            )
        return pa.ListArray.from_arrays(numbers(pa.int32(), offsets), values)


def _distinct(keys: Any, counts: Any) -> tuple[Any, Any]:
    """Where each key first stands, in order, and the sum of its counts."""
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    return np.sort(firsts), np.bincount(groups, counts)[firsts.argsort()].astype(np.int32)


def _merged(messages: pa.Table, rows: Any) -> tuple[pa.Table, Any]:
    """Alike messages as one, although they were collected apart. `rows` are in order."""
    keys, counts = (np.from_dlpack(messages[name].combine_chunks()) for name in ("key", "count"))
    firsts, counts = _distinct(keys, counts)
    rows = rows[firsts]
    kept = np.arange(len(rows)) - rows.searchsorted(rows) < MOST_MESSAGES
    messages = messages.take(numbers(pa.int64(), firsts[kept])).drop_columns(["count", "key"])
    return messages.append_column("count", numbers(pa.int32(), counts[kept])), rows[kept]


def _copied(values: Any, dtype: Any = None) -> Any:
    """Into Arrow's pool, which reuses memory where NumPy would fault in fresh pages."""
    dtype = np.dtype(dtype or values.dtype)
    copy = np.frombuffer(pa.allocate_buffer(len(values) * dtype.itemsize), dtype)
    copy[:] = values
    return copy


def _coded(codes: Any, words: pa.Array) -> pa.Array:
    """A negative code is null."""
    codes, present = _copied(codes, np.int32), None
    if len(codes) and codes.min() < 0:
        present = pa.py_buffer(np.packbits(codes >= 0, bitorder="little"))
        np.maximum(codes, 0, out=codes)
    return pa.DictionaryArray.from_buffers(_WORD, len(codes), [present, pa.py_buffer(codes)], words)
