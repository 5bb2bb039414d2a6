"""Captures to flow rows: as a DataFrame, a stream of batches, or a file."""

import warnings
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

import pyarrow as pa

from capture.columns import ColumnSet
from capture.flows import MAX_FLOWS
from capture.flows.engine import Summary
from capture.flows.stream import FlowStream, Progress
from capture.flows.writer import write_flows
from capture.paths import File
from capture.sources.files import Capture

if TYPE_CHECKING:
    from typing import TypedDict, Unpack

    import pandas as pd

    class _Options(TypedDict, total=False):
        columns: ColumnSet
        slice_s: float | None
        labels: Sequence[Any] | None
        max_flows: int
        progress: Progress | None


Captures = Capture | Sequence[Capture]


@overload
def flows(captures: Captures, **options: "Unpack[_Options]") -> "pd.DataFrame": ...
@overload
def flows(
    captures: Captures, *, stream: Literal[True], **options: "Unpack[_Options]"
) -> FlowStream: ...
@overload
def flows(
    captures: Captures,
    output: File,
    *,
    overwrite: bool = False,
    **options: "Unpack[_Options]",
) -> Summary: ...
def flows(
    captures: Captures,
    output: File | None = None,
    *,
    columns: ColumnSet = "all",
    slice_s: float | None = None,
    labels: Sequence[Any] | None = None,
    max_flows: int = MAX_FLOWS,
    progress: Progress | None = None,
    overwrite: bool = False,
    stream: bool = False,
) -> "pd.DataFrame | FlowStream | Summary":
    """Extract the flows of captures, merged by time.

    The result is a DataFrame, with the counts in `attrs["summary"]`. With `output`, the rows go
    to that Parquet or CSV file, and the result is the `Summary`. With `stream`, it is an iterable
    of Arrow record batches, which holds little in memory however long the captures are.

    `slice_s` cuts each flow into slices of that length. `labels` has a table of frame labels, or
    the path of one, for each capture.
    """
    rows = FlowStream(
        captures,
        columns=columns,
        slice_s=slice_s,
        labels=labels,
        max_flows=max_flows,
        progress=progress,
    )
    if output is not None:
        return write_flows(rows, Path(output), overwrite=overwrite)
    if stream:
        return rows
    frame: pd.DataFrame = pa.Table.from_batches(rows, rows.schema).to_pandas()
    frame.attrs["summary"] = asdict(rows.summary)
    for warning in rows.summary.warnings:
        warnings.warn(warning, stacklevel=2)
    return frame
