"""Our own data: runs, datasets and tables of flows."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from capture.dataset.index import RUNS, Index, Split
from capture.dataset.tables import batches, thinned
from capture.errors import UserError
from capture.labels import LABELS
from capture.runs import FLOWS, WIRING, Manifest
from fusion_model.inputs.schema import CATEGORICAL, MEASURED, REPORT
from fusion_model.inputs.slices import FLOW_COLUMNS, History, bare_slices
from fusion_model.inputs.table import Part, Table, merge, with_columns
from powergrid.wiring import Wiring

_HOW = "extract it with `gridrange flows --slice 1`"


def run_part(run: Path, split: Split | None = None, *, thin: bool = False) -> Part:
    """A run's folder. With `thin`, rows that a dataset's table leaves out are only context."""
    manifest = Manifest.read(run).model_dump()
    _check_columns(run / FLOWS)
    load = partial(_load, run / FLOWS, manifest, thin)
    return Part(run.resolve().name, "testbed", load, split, manifest)


def dataset_parts(dataset: Path) -> list[Part]:
    """Each run of a dataset's folder."""
    members = Index.read(dataset).runs
    return [run_part(dataset / RUNS / run.id, run.split, thin=True) for run in members]


def file_parts(path: Path) -> list[Part]:
    """A Parquet file of one capture's slices, or one split of a dataset."""
    if "run_id" not in _check_columns(path):
        return [Part(path.name, "testbed", partial(_load, path, None, False))]
    if not (path.parent / RUNS).is_dir():
        raise UserError(
            f"{path} leaves out most rows of floods, so the series need the dataset's "
            f"{RUNS} folder beside it"
        )
    run_ids = pq.read_table(path, columns=["run_id"])["run_id"].unique().drop_null().to_pylist()
    return [run_part(path.parent / RUNS / run_id, thin=True) for run_id in run_ids]


def _check_columns(path: Path) -> list[str]:
    try:
        columns: list[str] = pq.read_schema(path).names
    except (pa.ArrowInvalid, FileNotFoundError):
        raise UserError(f"{path} is missing or is not a Parquet file") from None
    for name in ("slice_start", *CATEGORICAL, *FLOW_COLUMNS, *MEASURED, *REPORT):
        if name not in columns:
            raise UserError(f"{path} has no column {name}; {_HOW}")
    return columns


def _load(path: Path, manifest: dict[str, Any] | None, thin: bool) -> Table:
    pieces = [_piece(path, batch, manifest, thin) for batch in batches(path)]
    if not pieces:
        raise UserError(f"{path} has no rows")
    slices = merge(pieces)
    pieces.clear()
    starts = np.asarray(slices.rows["slice_start"].cast(pa.int64()))
    if (starts % 10**9).any() or slices.numbers.line("duration_us").max() > 1e6:
        raise UserError(f"{path} is not in one-second slices; {_HOW}")
    if (np.diff(starts) < 0).any():
        raise UserError(f"{path} is not in time order, which the series need")
    wiring = path.with_name(WIRING)
    known = manifest is not None and WIRING in manifest["files"]
    return History(Wiring.model_validate_json(wiring.read_bytes()) if known else None).add(slices)


def _piece(path: Path, batch: pa.RecordBatch, manifest: dict[str, Any] | None, thin: bool) -> Table:
    given = {"label", "role", "attack_id"} & set(batch.schema.names)
    truth = {name: batch[name].cast(pa.string()) for name in sorted(given)}
    if "label" in truth and (unknown := set(truth["label"].unique().to_pylist()) - set(LABELS)):
        raise UserError(f"{path} has the unknown label {unknown.pop()!r}")
    if manifest is not None and "attack_id" in truth:
        ids, kinds = (
            pa.array([attack[key] for attack in manifest["attacks"]], pa.string())
            for key in ("id", "kind")
        )
        truth["kind"] = kinds.take(pc.index_in(truth["attack_id"], ids))
    if thin:
        places = np.arange(len(batch))
        numbered = batch.select(["attack_id", "slice_start"]).append_column(
            "place", pa.array(places)
        )
        truth["context_only"] = ~np.isin(places, thinned(numbered)["place"])
    slices = bare_slices(pa.Table.from_batches([batch]))
    return replace(slices, rows=with_columns(slices.rows, **truth))
