"""Our own data: runs, datasets and tables of flows."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from capture.dataset.index import RUNS, Index, Split
from capture.dataset.tables import BATCH_ROWS, batches, thinned
from capture.errors import UserError
from capture.features import FEATURES
from capture.runs import FLOWS, WIRING, Manifest
from capture.tables.sheet import Sheet, read_parquet_sheet, simplified
from capture.truth.words import FRAME_LABELS
from fusion_model.inputs.schema import CATEGORICAL, MEASURED
from fusion_model.inputs.slices import FLOW_COLUMNS, History, bare_slices
from fusion_model.inputs.table import Part, Table, merge, with_columns
from fusion_model.sources.label_columns import read_labels
from fusion_model.sources.run_messages import read_lists, with_lists
from powergrid.wiring import Wiring

_HOW = "extract it with `gridrange flows --slice 1`"
_COLUMNS = tuple(dict.fromkeys(("slice_start", *CATEGORICAL, *FLOW_COLUMNS, *MEASURED)))
_TIME = pa.timestamp("ns", "UTC")


def run_part(run: Path) -> Part:
    """A run's folder."""
    return _run_part(run, Manifest.read(run), None, thin=False)


def dataset_parts(dataset: Path) -> list[Part]:
    """Each run of a dataset's folder. Rows that its tables leave out are only context."""
    return [
        _run_part(run.folder(dataset), run.manifest(dataset), run.split, thin=True)
        for run in Index.read(dataset).runs
    ]


def parquet_names(path: Path) -> list[str]:
    """The columns of a Parquet file."""
    try:
        return list(pq.read_schema(path).names)
    except (pa.ArrowException, OSError):
        raise UserError(f"{path} is damaged, or is not a Parquet file") from None


def slice_parts(path: Path, header: list[str], sheet: Sheet | None) -> list[Part]:
    """A file of one capture's slices, or one split of a dataset. Text comes as its `sheet`."""
    places = {simplified(name): place for place, name in enumerate(header)}
    if "runid" in places:
        ids = sheet or read_parquet_sheet(path, [header[places["runid"]]])
        return _split_parts(path, ids.spellings(places["runid"] if sheet else 0)[0])
    if lacking := [name for name in _COLUMNS if simplified(name) not in places]:
        raise UserError(f"{path} has no column {lacking[0]}; {_HOW}")
    wanted = {name: places[simplified(name)] for name in _COLUMNS}
    known = {simplified(name) for name in FEATURES} - {"label"}
    spare = [place for place, name in enumerate(header) if simplified(name) not in known]
    if "role" in places:
        wanted["role"] = places["role"]

    def load() -> Table:
        if sheet:
            truth = read_labels(sheet, spare, {})
            rows: Iterable[pa.RecordBatch] = _typed(sheet, wanted).to_batches(BATCH_ROWS)
        else:
            others = read_parquet_sheet(path, [header[place] for place in spare])
            truth = read_labels(others, range(len(others.columns)), {})
            found = batches(path, [header[place] for place in wanted.values()])
            rows = (_usual_types(batch.rename_columns(list(wanted))) for batch in found)
        table = load_slices(path, rows, None, False, None)
        return (
            replace(table, rows=with_columns(table.rows, label=truth["label"])) if truth else table
        )

    return [Part(path.name, "testbed", load)]


def _split_parts(path: Path, run_ids: list[str]) -> list[Part]:
    if not (path.parent / RUNS).is_dir():
        raise UserError(
            f"{path} leaves out most rows of floods, so the series need the dataset's "
            f"{RUNS} folder beside it"
        )
    index = Index.read(path.parent)
    if path.name in index.files:
        index.intact(path.parent, path.name)
    members = {run.id: run for run in index.runs}
    if unknown := [each for each in run_ids if each not in members]:
        raise UserError(f"{path} names the run {unknown[0]!r}, which its dataset does not have")
    return [
        _run_part(run.folder(path.parent), run.manifest(path.parent), None, thin=True)
        for run in map(members.__getitem__, run_ids)
    ]


def _run_part(run: Path, manifest: Manifest, split: Split | None, *, thin: bool) -> Part:
    flows, facts = manifest.intact(run, FLOWS), manifest.model_dump()
    names = parquet_names(flows)
    if lacking := [name for name in _COLUMNS if name not in names]:
        raise UserError(f"{flows} has no column {lacking[0]}; {_HOW}")
    truth = [name for name in ("label", "role", "attack_id") if name in names]
    wiring = manifest.intact(run, WIRING) if WIRING in manifest.files else None

    def load() -> Table:
        lists = read_lists(run, manifest) if wiring else None
        wired = None
        if wiring and lists is not None:
            wired = Wiring.model_validate_json(wiring.read_bytes())
        return load_slices(flows, batches(flows, [*_COLUMNS, *truth]), facts, thin, wired, lists)

    return Part(run.resolve().name, "testbed", load, split, facts)


def _typed(sheet: Sheet, places: dict[str, int]) -> pa.Table:
    """Cells of text in the types that the flow engine gives."""
    types = {name: FEATURES[name].type for name in places}
    words = [name for name in places if types[name] in ("string", "category")]
    numbers = {name: places[name] for name in places if name not in (*words, "slice_start")}
    columns: dict[str, Any] = dict(sheet.numbers(numbers))
    columns |= {name: columns[name].astype(np.int32) for name in FLOW_COLUMNS if name in numbers}
    for name in words:
        text = sheet.text(places[name])
        columns[name] = pc.if_else(pc.equal(text, ""), pa.scalar(None, pa.string()), text)
    try:
        columns["slice_start"] = sheet.text(places["slice_start"]).cast(_TIME)
    except pa.ArrowInvalid as error:
        raise UserError(
            f"{sheet.path}: slice_start must be as in 2026-02-09 08:43:16Z: {error}"
        ) from None
    return pa.table(columns)


def _usual_types(batch: pa.RecordBatch) -> pa.RecordBatch:
    """A copy by another program can have coarser times, and other kinds of string."""
    types = {"timestamp": _TIME, "string": pa.string()}
    fields = [(each.name, types.get(FEATURES[each.name].type, each.type)) for each in batch.schema]
    return batch.cast(pa.schema(fields))


def load_slices(
    path: Path,
    rows: Iterable[pa.RecordBatch],
    manifest: dict[str, Any] | None,
    thin: bool,
    wiring: Wiring | None,
    lists: pa.Table | None = None,
) -> Table:
    """One capture's slices as a table. `manifest` gives the kinds of its attacks."""
    try:
        pieces = [_piece(path, batch, manifest, thin) for batch in rows]
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"{path} is damaged: {error}") from None
    if not pieces:
        raise UserError(f"{path} has no rows")
    slices = merge(pieces)
    pieces.clear()
    starts = np.asarray(slices.rows["slice_start"].cast(pa.int64()))
    if (starts % 10**9).any() or slices.numbers.line("duration_us").max() > 1e6:
        raise UserError(f"{path} is not in one-second slices; {_HOW}")
    if (np.diff(starts) < 0).any():
        raise UserError(f"{path} is not in time order, which the series need")
    if lists is not None:
        slices = replace(slices, rows=with_lists(slices.rows, lists))
    return History(wiring).add(slices)


def _piece(path: Path, batch: pa.RecordBatch, manifest: dict[str, Any] | None, thin: bool) -> Table:
    given = {"label", "role", "attack_id"} & set(batch.schema.names)
    truth = {name: batch[name].cast(pa.string()) for name in sorted(given)}
    if "label" in truth and (
        unknown := set(truth["label"].unique().to_pylist()) - set(FRAME_LABELS)
    ):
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
