"""Captures to flow rows: as a DataFrame, a stream of batches, a file, or a file for each."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import partial
from os import PathLike
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any, Literal, overload

import pyarrow as pa

from capture.columns import ColumnSet
from capture.errors import UserError
from capture.flows import MAX_FLOWS, TIMEOUT_S
from capture.flows.engine import Summary
from capture.flows.stream import FlowStream, Progress
from capture.flows.writer import write_flows
from capture.output import check_not_inputs
from capture.paths import File
from capture.sources.files import Capture, find_inputs

if TYPE_CHECKING:
    from typing import TypedDict, Unpack

    import pandas as pd

    class _Options(TypedDict, total=False):
        interface: str | None
        columns: ColumnSet
        slice_s: float | None
        timeout_s: float
        labels: File | Sequence[Any] | None
        max_flows: int
        progress: Progress | None
        stop: Event | None

    Captures = Capture | Sequence[Capture]


@overload
def flows(captures: "Captures" = (), **options: "Unpack[_Options]") -> "pd.DataFrame": ...
@overload
def flows(
    captures: "Captures" = (), *, stream: Literal[True], **options: "Unpack[_Options]"
) -> FlowStream: ...
@overload
def flows(
    captures: "Captures", output: File, *, overwrite: bool = False, **options: "Unpack[_Options]"
) -> Summary: ...
@overload
def flows(
    captures: "Captures",
    output: File,
    *,
    each: str,
    overwrite: bool = False,
    **options: "Unpack[_Options]",
) -> dict[Path, Summary]: ...
def flows(
    captures: "Captures" = (),
    output: File | None = None,
    *,
    interface: str | None = None,
    columns: ColumnSet = "all",
    slice_s: float | None = None,
    timeout_s: float = TIMEOUT_S,
    labels: File | Sequence[Any] | None = None,
    max_flows: int = MAX_FLOWS,
    progress: Progress | None = None,
    overwrite: bool = False,
    stream: bool = False,
    each: str | bool = False,
    stop: Event | None = None,
) -> "pd.DataFrame | FlowStream | Summary | dict[Path, Summary]":
    """Extract the flows of captures, merged by time, or of an `interface` until `stop` is set.

    The result is a DataFrame, with the counts in `attrs["summary"]`. With `output`, the rows go
    to that Parquet or CSV file, and the result is the `Summary`. With `stream`, it is an iterable
    of Arrow record batches, which holds little in memory however long the captures are. With
    `each`, "parquet" or "csv", `output` is a folder that gets such a file for each capture, and
    the result has the `Summary` of each file.

    `slice_s` cuts each flow into slices of that length, and a flow ends after `timeout_s` of
    silence. `labels` is the path of an attacks.csv, or has for each capture a table of frame
    labels or the path of one.
    """
    given = (
        captures if isinstance(captures, Sequence) and not isinstance(captures, str) else [captures]
    )
    labels = [labels] if isinstance(labels, str | PathLike) else labels
    if bool(given) == bool(interface):
        raise UserError("name either captures (`-` for standard input) or an interface with -i")
    if interface and (each or labels):
        raise UserError("--each and --labels are for captures, and not for an interface")
    open_stream: Callable[..., FlowStream] = partial(
        FlowStream, columns=columns, slice_s=slice_s, timeout_s=timeout_s, max_flows=max_flows
    )
    with ExitStack() as stack:
        listener = None
        if interface:
            from capture.sources.live import Interface

            listener = Interface(interface, stop or Event())
            given = [listener]  # type: ignore[list-item]
            if output is not None or not stream:
                stack.enter_context(listener)
        inputs = find_inputs(given)
        read = [one.file for one in inputs if one.file is not None]
        read += [
            Path(table)
            for table in labels or ()
            if isinstance(table, str | PathLike) and Path(table).exists()
        ]
        doubts: list[str] = []
        if labels:
            from capture.truth.labelling import labels_for

            labels = labels_for(inputs, labels, doubts.append, apart=bool(each))
        if each:
            if output is None:
                raise UserError("`each` needs a folder as its `output`")
            from capture.flows.each import files_for, write_each

            targets = files_for(inputs, Path(output), "parquet" if each is True else each)
            check_not_inputs(targets, read)
            done = write_each(inputs, labels, open_stream, targets, overwrite, progress)
            first = done[targets[0]]
            return done | {targets[0]: replace(first, warnings=doubts + first.warnings)}
        piped = Path(output or "") == Path("-") and any(one.size is None for one in inputs)
        rows = open_stream(inputs, labels=labels, progress=progress, live=bool(interface) or piped)
        if output is not None:
            check_not_inputs([Path(output)], read)
            summary = write_flows(rows, Path(output), overwrite=overwrite, live=bool(interface))
        elif stream:
            for doubt in doubts:
                warnings.warn(doubt, stacklevel=2)
            return rows
        else:
            table, summary = pa.Table.from_batches(rows, rows.schema), rows.summary
        summary = replace(
            summary, warnings=doubts + summary.warnings + (listener.warnings if listener else [])
        )
    if output is not None:
        return summary
    frame: pd.DataFrame = table.to_pandas()
    frame.attrs["summary"] = asdict(summary)
    for warning in summary.warnings:
        warnings.warn(warning, stacklevel=2)
    return frame
