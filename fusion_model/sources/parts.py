"""Recognise what a path holds."""

from pathlib import Path

from capture.dataset.index import INDEX, RUNS
from capture.errors import UserError
from capture.paths import Files, several
from capture.runs import CAPTURE, FLOWS, MANIFEST
from capture.tables.delimited import read_sheet
from capture.tables.sheet import Sheet, read_parquet_sheet, simplified
from fusion_model.inputs.table import Part
from fusion_model.sources.cic import read_cic
from fusion_model.sources.nsl_kdd import is_nsl_kdd, read_nsl_kdd
from fusion_model.sources.runs import dataset_parts, parquet_names, run_part, slice_parts


def open_data(paths: Files) -> list[Part]:
    """The runs and files in `paths`. A folder that is no run or dataset stands for its contents."""
    parts, seen = [], set()
    for path in map(Path, several(paths)):
        if path.resolve() in seen:
            raise UserError(f"{path} is named twice")
        seen.add(path.resolve())
        parts += _open(path)
    if not parts:
        raise UserError("no data was given")
    return parts


def _open(path: Path) -> list[Part]:
    if not path.exists():
        raise UserError(f"{path} does not exist")
    if path.is_file():
        return _file_parts(path)
    if (path / INDEX).exists() or (path / RUNS).is_dir():
        return dataset_parts(path)
    if any((path / name).exists() for name in (MANIFEST, CAPTURE, FLOWS)):
        return [run_part(path)]
    inside = sorted(each for each in path.iterdir() if not each.name.startswith("."))
    if not inside:
        raise UserError(f"{path} is empty")
    if held_out := [each for each in inside if each.name.startswith("KDDTest")]:
        raise UserError(f"{path} holds {held_out[0].name}, a test set; name the files you mean")
    return [part for each in inside for part in _open(each)]


def _file_parts(path: Path) -> list[Part]:
    is_parquet = path.suffix.lower() in (".parquet", ".pq", ".parq")
    if is_parquet and _is_own(names := parquet_names(path)):
        return slice_parts(path, names, None)
    sheet = read_parquet_sheet(path) if is_parquet else read_sheet(path)
    if sheet.header and _is_own(sheet.header):
        return slice_parts(path, sheet.header, sheet)
    return [_records_part(sheet)]


def _is_own(header: list[str]) -> bool:
    return "slicestart" in map(simplified, header)


def _records_part(sheet: Sheet) -> Part:
    path = sheet.path
    if is_nsl_kdd(sheet):
        records = read_nsl_kdd(sheet)
        return Part(path.name, "nsl-kdd", lambda: records)
    flows = read_cic(sheet)
    return Part(path.name, "cic", lambda: flows)
