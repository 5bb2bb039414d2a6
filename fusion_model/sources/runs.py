"""Our own data: runs, datasets and tables of flows."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from capture.errors import UserError
from capture.labels import LABELS
from capture.runs import FLOWS, Manifest
from fusion_model.schema import CATEGORICAL, MEASURED
from fusion_model.series import SeriesRecorder
from fusion_model.slices import FLOW_COLUMNS, bare_slices, with_series
from fusion_model.table import Part, Split, Table, with_columns


def run_part(run: Path) -> Part:
    """A run's folder."""
    return flows_part(run / FLOWS, run.resolve().name, None, Manifest.read(run).model_dump())


def dataset_parts(dataset: Path) -> list[Part]:
    """Each run of each split of a dataset's folder."""
    return [
        part
        for split in get_args(Split)
        for part in file_parts(dataset / f"{split}.parquet", split)
    ]


def file_parts(path: Path, split: Split | None = None) -> list[Part]:
    """A Parquet file of slices: one part, or one for each `run_id`."""
    if "run_id" not in _schema(path).names:
        return [flows_part(path, path.name, split, None)]
    parts = []
    for run_id in pq.read_table(path, columns=["run_id"])["run_id"].unique().to_pylist():
        run = path.parent / "runs" / run_id
        manifest = Manifest.read(run).model_dump() if run.is_dir() else None
        parts.append(flows_part(path, run_id, split, manifest, pc.field("run_id") == run_id))
    return parts


def flows_part(
    path: Path,
    name: str,
    split: Split | None,
    manifest: dict[str, Any] | None,
    filters: pc.Expression | None = None,
) -> Part:
    """The slices of one capture, in a file that is checked now and read later."""
    schema = _schema(path)
    if lacking := [
        each
        for each in ("slice_start", *CATEGORICAL, *FLOW_COLUMNS, *MEASURED)
        if each not in schema.names
    ]:
        raise UserError(
            f"{path} has no column {lacking[0]}; extract it with `gridrange flows --slice 1`"
        )
    return Part(name, "testbed", partial(_load, path, filters, manifest), split, manifest)


def _schema(path: Path) -> pa.Schema:
    try:
        return pq.read_schema(path)
    except (pa.ArrowInvalid, FileNotFoundError):
        raise UserError(f"{path} is missing or is not a Parquet file") from None


def _load(path: Path, filters: pc.Expression | None, manifest: dict[str, Any] | None) -> Table:
    rows = pq.read_table(path, filters=filters)
    if not len(rows):
        raise UserError(f"{path} has no rows")
    starts = np.asarray(rows["slice_start"].cast(pa.int64()))
    if (starts % 10**9).any() or pc.max(rows["duration_us"]).as_py() > 1e6:
        raise UserError(f"{path} is not in one-second slices; use `gridrange flows --slice 1`")
    if (np.diff(starts) < 0).any():
        raise UserError(f"{path} is not in time order, which the series need")
    table = with_series(bare_slices(rows), SeriesRecorder())
    return replace(table, rows=with_columns(table.rows, **_truth(path, rows, manifest)))


def _truth(path: Path, rows: pa.Table, manifest: dict[str, Any] | None) -> dict[str, Any]:
    given = {"label", "role", "attack_id"} & set(rows.column_names)
    truth = {name: rows[name].cast(pa.string()) for name in sorted(given)}
    if "label" in truth and (unknown := set(truth["label"].unique().to_pylist()) - set(LABELS)):
        raise UserError(f"{path} has the unknown label {unknown.pop()!r}")
    if manifest is not None and "attack_id" in truth:
        ids, kinds = (
            pa.array([attack[key] for attack in manifest["attacks"]], pa.string())
            for key in ("id", "kind")
        )
        truth["kind"] = kinds.take(pc.index_in(truth["attack_id"], ids))
    return truth
