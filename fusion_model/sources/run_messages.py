"""The readings and messages of a run's slices. A run stores them only as its captures."""

import warnings
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from capture.flows import LIST_COLUMNS
from capture.flows.stream import FlowStream
from capture.runs import AIR, CAPTURE, Manifest
from fusion_model.inputs.table import with_columns

_KEY = ("slice_start", "community_id", "src_mac", "dst_mac")


def read_lists(run: Path, manifest: Manifest) -> pa.Table | None:
    """Each slice that has messages, with its `LIST_COLUMNS`, or None if the capture is gone."""
    if not (run / CAPTURE).exists():
        warnings.warn(
            f"{run / CAPTURE} is gone, so the run is used without its wiring", stacklevel=2
        )
        return None
    captures = [manifest.intact(run, name) for name in (CAPTURE, AIR) if (run / name).exists()]
    stream, names = FlowStream(captures, slice_s=1.0, readings=True), [*_KEY, *LIST_COLUMNS]
    batches = (batch.select(names).filter(_has_lists(batch)) for batch in stream)
    return pa.Table.from_batches(batches, pa.schema(map(stream.schema.field, names)))


def with_lists(rows: pa.Table, lists: pa.Table) -> pa.Table:
    """Stored slices, with the lists of the same slices as read again."""
    places = pc.index_in(_keys(rows), _keys(lists).combine_chunks())
    return with_columns(rows, **{name: lists[name].take(places) for name in LIST_COLUMNS})


def _has_lists(batch: pa.RecordBatch) -> pa.Array:
    return pc.greater(pc.add(*(pc.list_value_length(batch[name]) for name in LIST_COLUMNS)), 0)


def _keys(rows: pa.Table) -> pa.ChunkedArray:
    start = rows["slice_start"].cast(pa.int64()).cast(pa.string())
    names = (rows[name] for name in _KEY[1:])
    return pc.binary_join_element_wise(start, *names, " ", null_handling="replace")
