"""A dataset's rows and NSL-KDD's in one table, with the 28 features that both have."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from capture.dataset.index import MERGED, SPLITS, split_file
from capture.dataset.tables import batches
from capture.errors import UserError
from capture.features import CATEGORIES, names
from capture.output import inside, whole_file
from capture.tables.delimited import read_sheet
from fusion_model.sources.nsl_kdd import read_nsl_kdd

_SCHEMA = pa.schema(
    [(name, pa.string() if name in CATEGORIES else pa.float64()) for name in names("kdd")]
    + [(name, pa.string()) for name in ("label", "source", "split", "run_id")]
)
_IP = pa.array(["tcp", "udp", "icmp"])


def read_records(files: Sequence[Path]) -> list[pa.Table]:
    """NSL-KDD's rows. A file that is named as one of its test sets stays in the test split."""
    tables = []
    for path in files:
        records = read_nsl_kdd(read_sheet(path))
        columns = dict(zip(records.numbers.names, records.numbers.values, strict=True))
        columns |= {name: records.rows[name] for name in (*CATEGORIES, "label")}
        split = "test" if "test" in path.name.lower() else "train"
        tables.append(_table(columns, source="nsl-kdd", split=split, run_id=None))
    return tables


def write_merged(folder: Path, records: Sequence[pa.Table]) -> None:
    """Write the table. ARP and 802.11 rows have no counterpart in NSL-KDD, and stay out.

    With no `records`, the NSL-KDD rows of the table that is already there are kept.
    """
    try:
        records = records or [
            pq.read_table(inside(folder, MERGED), filters=pc.field("source") == "nsl-kdd")
        ]
    except (pa.ArrowException, OSError):
        raise UserError(f"{folder / MERGED} is damaged; give --nsl-kdd again") from None
    with (
        whole_file(folder / MERGED, overwrite=True) as scratch,
        pq.ParquetWriter(scratch, _SCHEMA, compression="zstd") as writer,
    ):
        for table in records:
            writer.write_table(table)
        for table in _own_rows(folder):
            writer.write_table(table)


def _own_rows(folder: Path) -> Iterator[pa.Table]:
    for split in SPLITS:
        for batch in batches(split_file(folder, split), [*names("kdd"), "label", "run_id"]):
            rows = batch.filter(pc.is_in(batch["protocol_type"].cast(pa.string()), _IP))
            yield _table(
                dict(zip(rows.column_names, rows.columns, strict=True)),
                source="testbed",
                split=split,
            )


def _table(columns: dict[str, pa.Array], **constants: str | None) -> pa.Table:
    length = len(columns["label"])
    filled = {
        name: pa.repeat(pa.scalar(value, pa.string()), length) for name, value in constants.items()
    }
    return pa.table(columns | filled).select(_SCHEMA.names).cast(_SCHEMA)
