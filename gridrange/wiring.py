"""A grid's wiring: made from a run's plan, or read from a user's file and its point list."""

from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args

import pyarrow.compute as pc

from capture.errors import UserError
from capture.output import inside
from capture.paths import File
from capture.runs import MANIFEST, WIRING, Manifest
from capture.tables.delimited import read_sheet
from capture.tables.sheet import Sheet, simplified
from powergrid.points import Point, PointType, Protocol, Quantity
from powergrid.wiring import MAX_POINTS, Instrument, Wiring
from testbed.planning.documents import read_mapping, validate
from testbed.planning.plan import Plan

_COLUMNS = {name: name for name in Point.model_fields} | {
    "ipaddress": "ip", "deviceip": "ip", "unitid": "unit", "topic": "unit", "datatype": "type",
    "multiplier": "scale", "factor": "scale", "scalefactor": "scale", "scaling": "scale",
}  # fmt: skip
_WORDS = {
    column: {simplified(word): word for word in words}
    for column, words in {
        "protocol": get_args(Protocol),
        "quantity": get_args(Quantity),
        "type": get_args(PointType),
        "kind": ("report", "command"),
    }.items()
}
_WORDS["protocol"] |= {"modbustcp": "modbus", "iec608705104": "iec104", "dnp": "dnp3"}


def wiring_of(plan: Plan) -> Wiring:
    """What the plan's utility would know. It says nothing of attacks or events."""
    known = set(Instrument.model_fields)
    return Wiring(
        feeder=plan.feeder,
        master=plan.by_name["control-centre"].ip,
        instruments=[Instrument(**each.model_dump(include=known)) for each in plan.field_devices],
        points=[point for device in plan.field_devices for point in plan.points(device)],
    )


def read_wiring(path: File | None) -> Wiring | None:
    """The wiring in a JSON or YAML file, or in a run's folder."""
    if path is None:
        return None
    file = inside(Path(path), WIRING) if Path(path).is_dir() else Path(path)
    if Path(path, MANIFEST).is_file():
        Manifest.read(Path(path)).intact(Path(path), WIRING)
    given = read_mapping(file)
    if isinstance(name := given.get("points"), str):
        point_list = file.parent / name
        if not point_list.resolve().is_relative_to(file.parent.resolve()):
            raise UserError(f"{file}: the point list {name!r} must be in the wiring's own folder")
        given["points"] = read_point_list(point_list)
    return validate(given, Wiring, str(file))


def read_point_list(path: Path) -> list[Point]:
    """The points of a CSV file. A row with no element and no quantity is a spare point."""
    sheet = read_sheet(path, ("protocol", "point", "element", "quantity"))
    if len(sheet.lines) > MAX_POINTS:
        raise UserError(f"{path} is over the limit of {MAX_POINTS:,} points")
    columns = {name: sheet.columns[place].to_pylist() for name, place in _places(sheet).items()}
    numbers = [columns[name] for name in ("scale", "offset") if name in columns]
    # A comma is a decimal mark only in a file that has no decimal points.
    if not any("." in cell for cells in numbers for cell in cells):
        for cells in numbers:
            cells[:] = [_with_decimal_point(sheet, row, cell) for row, cell in enumerate(cells)]
    points = []
    for row, line in enumerate(sheet.lines):
        given: dict[str, Any] = {name: cells[row] for name, cells in columns.items() if cells[row]}
        for name in _WORDS.keys() & given.keys():
            given[name] = _WORDS[name].get(simplified(given[name]), given[name])
        if "element" in given or "quantity" in given:
            points.append(validate(given, Point, f"{path}, line {line}"))
    return points


def _with_decimal_point(sheet: Sheet, row: int, cell: str) -> str:
    whole, _, rest = cell.lstrip("+-").partition(",")
    if rest == "000" and whole != "0":
        sheet.fail(row, f"{cell!r} may have a thousands separator; write it without the comma")
    return cell.replace(",", ".")


def _places(sheet: Sheet) -> dict[str, int]:
    """Where each known column is. Others are notes, unless they may be meant as a known one."""
    header = sheet.header or []
    places: dict[str, int] = {}
    for place, title in enumerate(header):
        if (name := _COLUMNS.get(simplified(title))) and places.setdefault(name, place) != place:
            raise UserError(f"{sheet.path}: {header[places[name]]!r} and {title!r} mean the same")
    absent = [spelling for spelling, name in _COLUMNS.items() if name not in places]
    for title, cells in zip(header, sheet.columns, strict=True):
        if (spelling := simplified(title)) in _COLUMNS:
            continue
        meant = get_close_matches(spelling, absent, 1, 0.75)
        meant += [each for each in absent if len(each) > 2 and each in spelling]
        if "scale" in absent and pc.any(pc.match_substring_regex(cells, r"^-?0[.,]\d+$")).as_py():
            meant.append("scale")
        if meant:
            raise UserError(
                f"{sheet.path}: the column {title!r} is unknown; name it {_COLUMNS[meant[0]]!r}, "
                "or `notes` if it is not that"
            )
    return places
