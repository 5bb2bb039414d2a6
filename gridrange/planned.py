"""The list of planned work as a CSV file: a run's own, or one that a utility keeps."""

import csv
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from ipaddress import ip_address
from pathlib import Path
from typing import Final

from capture.errors import UserError
from capture.paths import File
from capture.runs import MANIFEST, PLANNED, Manifest
from capture.tables.delimited import read_sheet
from capture.tables.sheet import simplified
from capture.truth.times import is_day_first, microseconds
from powergrid.work import Work
from testbed.planning.plan import Plan
from testbed.planning.work import planned_work

MOST_JOBS: Final = 100_000
_HEADERS: Final = {
    "start": r"(start|begin|from)(date)?(time)?",
    "end": r"(end|stop|finish|to|until)(date)?(time)?",
    "who": r"(who|operator|workstation|client|source|src)s?(ip|address)?",
    "device": r"(device|target|asset|destination|dst)s?(ip|address)?",
    "commands": r"(may)?commands?",
    "work": r"work|job|task|description|what",
    "zone": r"(time)?zone|tz",
}
_YES_OR_NO: Final = dict.fromkeys(("yes", "y", "true", "1", "x"), True)
_YES_OR_NO.update(dict.fromkeys(("no", "n", "false", "0"), False))
_ANYWHERE: Final = ("any", "all", "*", "-", "none", "n/a")


def work_of(plan: Plan, start: float) -> list[Work]:
    """A run's planned work on the capture's clock, on which the scenario began at `start`."""
    listed = planned_work(plan)
    return [replace(each, start=each.start + start, end=each.end + start) for each in listed]


def write_planned(work: Sequence[Work], path: Path) -> None:
    """The form that `read_planned` reads."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["start", "end", "who", "device", "commands", "work"])
        for each in work:
            times = (
                datetime.fromtimestamp(time, UTC).isoformat() for time in (each.start, each.end)
            )
            hosts = (" ".join(addresses) for addresses in (each.who, each.devices))
            writer.writerow([*times, *hosts, "yes" if each.commands else "no", each.work])


def planned_for(given: File | None, inputs: Sequence[File | None]) -> list[Work] | None:
    """The list that is `given`, or else that of the one run that some of the `inputs` belong to."""
    if given is not None:
        return _of_run(Path(given)) if Path(given).is_dir() else read_planned(Path(given))
    paths = [Path(each).resolve() for each in inputs if each is not None]
    folders = {path if path.is_dir() else path.parent for path in paths}
    runs = [each for each in folders if (each / PLANNED).exists() and (each / MANIFEST).exists()]
    return _of_run(runs[0]) if len(runs) == 1 else None


def read_planned(path: Path) -> list[Work]:
    """A job may command its devices if the column `commands` says so, or else if it names them."""
    sheet = read_sheet(path, ("start", "end", "who", "device"), _column_of, may_be_empty=True)
    if len(sheet.lines) > MOST_JOBS:
        raise UserError(f"{path} is over the limit of {MOST_JOBS:,} jobs")
    columns = {name: [""] * len(sheet.lines) for name in _HEADERS}
    for place, title in reversed(list(enumerate(sheet.header or ()))):
        columns[_column_of(title)] = sheet.text(place).to_pylist()
    day_first, listed = is_day_first(columns["start"] + columns["end"]), []
    for number in range(len(sheet.lines)):
        try:
            listed.append(
                _work({name: cells[number] for name, cells in columns.items()}, day_first)
            )
        except ValueError as error:
            sheet.fail(number, str(error))
    return listed


def _of_run(run: Path) -> list[Work]:
    return read_planned(Manifest.read(run).intact(run, PLANNED))


def _column_of(header: str) -> str:
    name = simplified(header)
    return next((column for column, each in _HEADERS.items() if re.fullmatch(each, name)), "")


def _work(row: dict[str, str], day_first: bool | None) -> Work:
    times = []
    for name in ("start", "end"):
        try:
            times.append(microseconds(row[name], row["zone"], day_first) / 1e6)
        except ValueError as error:
            raise ValueError(f"the {name} {row[name][:40]!r} {error}") from None
    if times[1] < times[0]:
        raise ValueError(f"it ends at {row['end']}, before its start at {row['start']}")
    who, devices = (_addresses(row[name], name) for name in ("who", "device"))
    if (said := row["commands"].lower()) and said not in _YES_OR_NO:
        raise ValueError(f"`commands` is {row['commands'][:40]!r}, and must be yes or no")
    return Work(times[0], times[1], who, devices, row["work"], _YES_OR_NO.get(said, bool(devices)))


def _addresses(cell: str, column: str) -> tuple[str, ...]:
    words = [word for word in re.split(r"[\s,;|]+", cell) if word and word.lower() not in _ANYWHERE]
    try:
        return tuple(str(ip_address(word)) for word in words)
    except ValueError:
        raise ValueError(f"`{column}` is {cell[:60]!r}, and must be IP addresses") from None
