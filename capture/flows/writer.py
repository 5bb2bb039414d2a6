"""Write a stream of flow rows to Parquet or CSV."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from capture.errors import UserError
from capture.flows.engine import Summary
from capture.flows.lines import csv_lines
from capture.flows.stream import FlowStream
from capture.output import whole_file

_GROUP_ROWS = 1 << 16


def write_flows(stream: FlowStream, path: Path, *, overwrite: bool = False) -> Summary:
    """Write every row, in the format that the name's ending says."""
    write = {".parquet": _write_parquet, ".csv": _write_csv}.get(path.suffix.lower())
    if not write:
        raise UserError(f"{path} must end in .parquet or .csv")
    with whole_file(path, overwrite=overwrite) as scratch:
        write(stream, scratch)
    return stream.summary


def _row_groups(stream: FlowStream) -> Iterator[pa.Table]:
    batches, rows = [], 0
    for batch in stream:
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


def _write_csv(stream: FlowStream, path: Path) -> None:
    with path.open("wb") as out:
        out.write(f"{','.join(stream.schema.names)}\n".encode())
        for batch in stream:
            out.write(csv_lines(batch))
