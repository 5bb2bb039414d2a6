"""Write a stream of flow rows to Parquet or CSV."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import pyarrow as pa

from capture.errors import UserError
from capture.flows.engine import Summary
from capture.flows.lines import csv_lines
from capture.flows.stream import FlowStream
from capture.output import growing_file, whole_file

_GROUP_ROWS = 1 << 16


def write_flows(
    stream: FlowStream, path: Path, *, overwrite: bool = False, live: bool = False
) -> Summary:
    """Write every row, in the format that the name's ending says. `-` is CSV on standard output.

    A `live` CSV file grows under its own name. Parquet can be read only once it has ended.
    """
    ending = path.suffix.lower()
    if path == Path("-"):
        _write_csv(stream, sys.stdout.buffer)
    elif ending == ".csv" and live:
        with growing_file(path, "wb", overwrite=overwrite) as file:
            _write_csv(stream, file)
    elif ending == ".csv":
        with whole_file(path, overwrite=overwrite) as scratch, scratch.open("wb") as file:
            _write_csv(stream, file)
    elif ending == ".parquet":
        with whole_file(path, overwrite=overwrite) as scratch:
            _write_parquet(stream, scratch)
    else:
        raise UserError(f"{path} must end in .parquet or .csv")
    return stream.summary


def _row_groups(stream: FlowStream) -> Iterator[pa.Table]:
    batches, rows = [], 0
    for batch in filter(len, stream):
        batches.append(batch)
        rows += len(batch)
        if rows >= _GROUP_ROWS:
            yield pa.Table.from_batches(batches)
            batches, rows = [], 0
    if rows:
        yield pa.Table.from_batches(batches)


def _write_parquet(stream: FlowStream, path: Path) -> None:
    import pyarrow.parquet as pq

    schema = stream.schema
    categories = [field.name for field in schema if pa.types.is_dictionary(field.type)]
    times = [field.name for field in schema if pa.types.is_timestamp(field.type)]
    # Dictionaries and statistics for every column cost more time than they are worth.
    with pq.ParquetWriter(
        path,
        schema,
        compression="snappy",
        use_dictionary=categories,
        write_statistics=times,
        write_batch_size=8192,
        data_page_size=1 << 16,
    ) as writer:
        for group in _row_groups(stream):
            writer.write_table(group)
            del group


def _write_csv(stream: FlowStream, out: IO[bytes]) -> None:
    out.write(f"{','.join(stream.schema.names)}\n".encode())
    out.flush()
    for batch in filter(len, stream):
        out.write(csv_lines(batch))
        out.flush()
