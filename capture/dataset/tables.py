"""Join runs' flows into the tables of the splits, a batch at a time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv

from capture.dataset.index import RUNS, Member, Split, split_file
from capture.output import whole_file
from capture.runs import FLOWS

ROWS_PER_ATTACK_SECOND = 4
"""A flood can make hundreds of rows a second, and other attacks make a few."""
BATCH_ROWS = 1 << 15


def batches(path: Path, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
    """A Parquet file, a little at a time."""
    with pq.ParquetFile(path) as file:
        yield from file.iter_batches(BATCH_ROWS, columns=columns)


def thinned(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Keep a few evenly spaced rows of each attack in each second, with a `weight` for the rest."""
    keys = batch.select(["attack_id", "slice_start"]).to_pandas().dropna()
    groups = keys.groupby(["attack_id", "slice_start"])["attack_id"]
    place, size = groups.cumcount().to_numpy(), groups.transform("size").to_numpy()
    kept = np.minimum(size, ROWS_PER_ATTACK_SECOND)
    weights = pd.Series(1.0, range(len(batch)))
    weights[keys.index] = np.where(place * kept % size < kept, size / kept, 0)
    return batch.append_column("weight", pa.array(weights)).filter(pa.array(weights > 0))


def write_split(
    folder: Path, split: Split, runs: Sequence[Member], *, as_csv: bool
) -> Counter[str]:
    """Write a split's table, and count its labels."""
    labels: Counter[str] = Counter()
    first = pq.read_schema(folder / RUNS / runs[0].id / FLOWS)
    schema = first.append(pa.field("weight", pa.float64())).append(pa.field("run_id", pa.string()))
    path = split_file(folder, split)
    with ExitStack() as stack:
        scratch = stack.enter_context(whole_file(path, overwrite=True))
        writers = [stack.enter_context(pq.ParquetWriter(scratch, schema, compression="zstd"))]
        if as_csv:
            scratch = stack.enter_context(whole_file(path.with_suffix(".csv"), overwrite=True))
            writers.append(stack.enter_context(csv.CSVWriter(scratch, schema)))
        for run in (run for run in runs if run.split == split):
            for batch in map(thinned, batches(folder / RUNS / run.id / FLOWS)):
                rows = pa.record_batch(
                    [*batch.columns, pa.repeat(run.id, len(batch))], schema=schema
                )
                labels.update(rows["label"].to_pylist())
                for writer in writers:
                    writer.write_batch(rows)
    return labels
