"""Recognise what a path holds."""

from pathlib import Path

from capture.dataset.index import INDEX, RUNS
from capture.errors import UserError
from capture.paths import Files, several
from capture.runs import CAPTURE, FLOWS, MANIFEST
from capture.tables.delimited import read_sheet
from capture.tables.sheet import Sheet, is_parquet, read_parquet_sheet, simplified
from capture.truth.sites import attacks_file, captures_in, is_site
from fusion_model.inputs.table import Part
from fusion_model.progress import Say, silently
from fusion_model.sources.captures import capture_part, site_parts
from fusion_model.sources.cic import read_cic
from fusion_model.sources.nsl_kdd import is_nsl_kdd, read_nsl_kdd
from fusion_model.sources.runs import dataset_parts, parquet_names, run_part, slice_parts
from fusion_model.sources.unsw import is_unsw, read_unsw


def open_data(paths: Files, warn: Say = silently) -> list[Part]:
    """The runs, captures and tables in `paths`. Any other folder stands for its contents."""
    parts, seen = [], set()
    for path in map(Path, several(paths)):
        if path.resolve() in seen:
            raise UserError(f"{path} is named twice")
        seen.add(path.resolve())
        parts += _open(path, warn)
    if not parts:
        raise UserError("no data was given")
    return parts


def _open(path: Path, warn: Say) -> list[Part]:
    if not path.exists():
        raise UserError(f"{path} does not exist")
    if path.is_file():
        if path == attacks_file(path.parent):
            return site_parts(path.parent, warn)
        return [capture_part(each, path, warn) for each in captures_in(path)] or _file_parts(path)
    if (path / INDEX).exists() or (path / RUNS).is_dir():
        return dataset_parts(path)
    if (path / MANIFEST).exists():
        return [run_part(path)]
    inside = sorted(each for each in path.iterdir() if not each.name.startswith("."))
    if is_site(path):
        return site_parts(path, warn)
    if (path / CAPTURE).exists() or (path / FLOWS).exists():
        return [run_part(path)]
    if not inside:
        raise UserError(f"{path} is empty")
    if held_out := [each for each in inside if each.name.startswith(("KDDTest", "UNSW_NB15_test"))]:
        raise UserError(f"{path} holds {held_out[0].name}, a test set; name the files you mean")
    return [part for each in inside for part in _open(each, warn)]


def _file_parts(path: Path) -> list[Part]:
    if is_parquet(path) and _is_own(names := parquet_names(path)):
        return slice_parts(path, names, None)
    sheet = read_parquet_sheet(path) if is_parquet(path) else read_sheet(path)
    if sheet.header and _is_own(sheet.header):
        return slice_parts(path, sheet.header, sheet)
    return [_records_part(sheet)]


def _is_own(header: list[str]) -> bool:
    return "slicestart" in map(simplified, header)


def _records_part(sheet: Sheet) -> Part:
    path = sheet.path
    if is_unsw(sheet):
        connections = read_unsw(sheet)
        return Part(path.name, "unsw-nb15", lambda: connections)
    if is_nsl_kdd(sheet):
        records = read_nsl_kdd(sheet)
        return Part(path.name, "nsl-kdd", lambda: records)
    flows = read_cic(sheet)
    return Part(path.name, "cic", lambda: flows)
