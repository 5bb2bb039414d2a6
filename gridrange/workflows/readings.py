"""Captures to the values that their grid messages report and command."""

import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, overload

import pyarrow as pa

from capture.errors import UserError
from capture.flows.ahead import one_ahead
from capture.flows.readings import READINGS
from capture.flows.stream import FlowStream, Progress
from capture.output import check_not_inputs, whole_file
from capture.paths import File
from capture.sources.files import Capture, find_inputs

if TYPE_CHECKING:
    import pandas as pd

_MEANINGS = [("element", pa.string()), ("quantity", pa.string()), ("scaled", pa.float64())]
_FORMULA = r"^([=+\-@\t\r])"


@dataclass(frozen=True)
class Readings:
    """What was read, and how many readings it gave."""

    packets: int
    readings: int
    skipped: dict[str, int]
    warnings: list[str]


@overload
def readings(
    captures: Capture | Sequence[Capture],
    *,
    wiring: File | None = None,
    progress: Progress | None = None,
) -> "pd.DataFrame": ...
@overload
def readings(
    captures: Capture | Sequence[Capture],
    output: File,
    *,
    wiring: File | None = None,
    progress: Progress | None = None,
    overwrite: bool = False,
) -> Readings: ...
def readings(
    captures: Capture | Sequence[Capture],
    output: File | None = None,
    *,
    wiring: File | None = None,
    progress: Progress | None = None,
    overwrite: bool = False,
) -> "pd.DataFrame | Readings":
    """Every value that the messages of captures, merged by time, report or command.

    The result is a DataFrame, with the counts in `attrs["summary"]`. With `output`, the rows go to
    that Parquet or CSV file, and the result is the counts. A `wiring` adds what each value means.
    """
    given = (
        captures if isinstance(captures, Sequence) and not isinstance(captures, str) else [captures]
    )
    inputs = find_inputs(given)
    piped = Path(output or "") == Path("-") and any(one.size is None for one in inputs)
    tables = _Tables(FlowStream(inputs, columns="readings", progress=progress, live=piped), wiring)
    if output is None:
        plain = map(_plain, (tables.schema.empty_table(), *tables))
        frame: pd.DataFrame = pa.concat_tables(plain).to_pandas()
        frame.attrs["summary"] = asdict(tables.summary)
        for warning in tables.summary.warnings:
            warnings.warn(warning, stacklevel=2)
        return frame
    path = Path(output)
    read = [one.file for one in inputs if one.file is not None]
    check_not_inputs([path], [*read, *([Path(wiring)] if wiring else [])])
    if path == Path("-"):
        _write_csv(tables, sys.stdout.buffer)
    elif path.suffix.lower() in (".csv", ".parquet"):
        with whole_file(path, overwrite=overwrite) as scratch, scratch.open("wb") as file:
            (_write_csv if path.suffix.lower() == ".csv" else _write_parquet)(tables, file)
    else:
        raise UserError(f"{path} must end in .parquet or .csv")
    return tables.summary


class _Tables:
    """The readings as they come, with their text still in dictionaries."""

    def __init__(self, stream: FlowStream, wiring: File | None) -> None:
        self._stream, self._index, self._count, self._known = stream, None, 0, 0
        if wiring is not None:
            from gridrange.wiring import read_wiring
            from powergrid.lookup import PointIndex

            found = read_wiring(wiring)
            self._index = PointIndex(found.points if found else [])
        self.schema = pa.schema([*READINGS, *(_MEANINGS if self._index else [])])

    def __iter__(self) -> Iterator[pa.Table]:
        batches = filter(len, self._stream)
        with one_ahead(batches) if self._stream.size else nullcontext(batches) as coming:
            yield from map(self._table, coming)

    def _table(self, batch: pa.RecordBatch) -> pa.Table:
        table = pa.Table.from_batches([batch])
        self._count += len(table)
        if self._index:
            table = self._index.annotate(table)
            self._known += len(table) - table["element"].null_count
        return table

    @property
    def summary(self) -> Readings:
        summary = self._stream.summary
        unmatched = self._index and self._count and not self._known
        notes = ["the wiring has none of these points"] if unmatched else []
        return Readings(summary.packets, self._count, summary.skipped, summary.warnings + notes)


def _plain(table: pa.Table) -> pa.Table:
    fields = (
        field.with_type(pa.string()) if pa.types.is_dictionary(field.type) else field
        for field in table.schema
    )
    return table.cast(pa.schema(fields))


def _write_parquet(tables: _Tables, file: IO[bytes]) -> None:
    import pyarrow.parquet as pq

    texts = [field.name for field in tables.schema if field.name not in ("time", "value", "scaled")]
    # Without Arrow's own schema in the file, dictionaries read back as the strings that they are.
    with pq.ParquetWriter(
        file,
        tables.schema,
        compression="snappy",
        use_dictionary=texts,
        write_statistics=["time"],
        write_batch_size=1 << 14,
        store_schema=False,
    ) as writer:
        for table in tables:
            writer.write_table(table)


def _write_csv(tables: _Tables, file: IO[bytes]) -> None:
    import pyarrow.compute as pc
    from pyarrow import csv

    file.write(f"{','.join(tables.schema.names)}\n".encode())
    for table in tables:
        columns = {name: table[name].combine_chunks() for name in table.column_names}
        # Arrow would need the system's time zone files to say that a time is UTC.
        times = pc.run_end_encode(columns["time"].view(pa.timestamp("ns")))
        spelt = pc.binary_join_element_wise(times.values.cast(pa.string()), "Z", "")
        columns["time"] = pc.run_end_decode(
            pa.RunEndEncodedArray.from_arrays(times.run_ends, spelt)
        )
        for name in ("unit", "point"):  # Names from the wire must be no formulas in a spreadsheet.
            safe = pc.replace_substring_regex(columns[name].dictionary, _FORMULA, r"'\1")
            columns[name] = safe.take(columns[name].indices)
        csv.write_csv(pa.table(columns), file, csv.WriteOptions(include_header=False))
        file.flush()
