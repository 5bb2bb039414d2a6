"""Read an attacks.csv: when each attack ran, what it was, and who took part."""

import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePath
from typing import Final

from capture.errors import UserError
from capture.sources.files import bare_name
from capture.tables.delimited import read_sheet
from capture.tables.sheet import Sheet, simplified
from capture.truth.addresses import Hosts
from capture.truth.times import is_day_first, microseconds
from capture.truth.words import label_of

MOST_ATTACKS: Final = 100_000
_TIME: Final = r"(date)?(time(stamp)?|ts|at)?(utc|gmt)?"
_HOST: Final = r"s?(ip|mac|host)?s?(addr|address|addresses)?"
_HEADERS: Final = {
    "start": rf"(attack|time)?(start(ed)?|begin|from){_TIME}",
    "end": rf"(attack|time)?(end(ed)?|stop|finish|to|until){_TIME}",
    "label": r"(attack)?(label|class|category)",
    "kind": r"(attack)?(kind|type|name)|attack",
    "capture": r"(capture|pcap(ng)?|file)(file)?(name)?",
    "attacker": rf"(attacker|source|src){_HOST}",
    "victim": rf"(victim|target|destination|dest|dst){_HOST}",
    "date": r"date|day",
    "zone": r"(time)?zone|tz|utcoffset",
}


@dataclass(frozen=True)
class Attack:
    """One row. Both of its times are part of it."""

    place: str
    """Its file and line, for messages."""
    id: str
    start_us: int
    end_us: int
    label: str
    """One of ours if the row's stands for one, and otherwise as it was typed."""
    kind: str
    capture: str
    attackers: Hosts
    victims: Hosts


def column_of(header: str) -> str:
    """The column that a header stands for, or "" for one that is not read."""
    name = simplified(header)
    return next((column for column, each in _HEADERS.items() if re.fullmatch(each, name)), "")


def is_header(cells: list[str]) -> bool:
    """Whether a row heads a list of attacks."""
    return {"start", "end"} <= set(map(column_of, cells))


@lru_cache(maxsize=1 << 16)
def is_named(path: str, name: str) -> bool:
    """Whether a row's `capture` names this file: packed or not, with or without its ending."""
    file = PurePath(bare_name(path).lower())
    typed = PurePath(bare_name(name.replace("\\", "/")).lower()).parts
    spellings = (file, file.with_suffix("")) if file.name else ()
    return any(each.parts[-len(typed) :] == typed for each in spellings)


def read_attacks(path: Path) -> list[Attack]:
    """The attacks that a file lists, in its order."""
    return attacks_in(read_sheet(path, ("start", "end"), column_of, may_be_empty=True))


def attacks_in(sheet: Sheet) -> list[Attack]:
    """The attacks of a table that has `start` and `end`. Benign rows are passed over."""
    if len(sheet.lines) > MOST_ATTACKS:
        raise UserError(f"{sheet.path} lists over {MOST_ATTACKS:,} attacks; label frames instead")
    rows = _rows(sheet)
    day_first = is_day_first([row[name] for row in rows for name in ("start", "end")])
    attacks: list[Attack] = []
    for number, row in enumerate(rows):
        if not (typed := row["label"]):
            sheet.fail(number, "no label")
        if (label := label_of(typed) or typed.lower()) == "benign":
            continue
        try:
            start_us, end_us = (_time(row, name, day_first) for name in ("start", "end"))
            attackers, victims = (_hosts(row, name) for name in ("attacker", "victim"))
        except ValueError as error:
            sheet.fail(number, str(error))
        if end_us < start_us:
            sheet.fail(number, f"it ends at {row['end']}, before its start at {row['start']}")
        attacks.append(
            Attack(
                place=f"{sheet.path}, {sheet.line_word} {sheet.lines[number]}",
                id=f"a{len(attacks) + 1}",
                start_us=start_us,
                end_us=end_us,
                label=label,
                kind=row["kind"] or typed.lower(),
                capture=row["capture"],
                attackers=attackers,
                victims=victims,
            )
        )
    return attacks


def _rows(sheet: Sheet) -> list[dict[str, str]]:
    """Each row's cells under our names, with a date and a zone from wherever the file has them."""
    header = sheet.header or []
    places: dict[str, list[int]] = {name: [] for name in _HEADERS}
    for place, title in enumerate(header):
        places.get(column_of(title), []).append(place)
    if not places["label"]:
        places["label"] = places["kind"]
    if not places["label"]:
        raise UserError(f"{sheet.path} has no column `label`, which says what each attack was")
    for name, found in places.items():
        if len(found) > 1 and name not in ("attacker", "victim"):
            if not (exact := [place for place in found if simplified(header[place]) == name]):
                exact = found
            if len(exact) > 1 and name != "kind":
                first, second = (header[place] for place in exact[:2])
                raise UserError(f"{sheet.path}: {first!r} and {second!r} both give the {name}")
            places[name] = exact[:1]
    cells = [sheet.text(place).to_pylist() for place in range(len(header))]
    is_utc = simplified(header[places["start"][0]]).endswith(("utc", "gmt"))
    rows = []
    for number in range(len(sheet.lines)):
        row = {name: " ".join(cells[at][number] for at in found) for name, found in places.items()}
        for name in ("start", "end"):
            if row["date"] and re.match(r"\d\d?:", row[name]):
                row[name] = f"{row['date']} {row[name]}"
        rows.append(row | {"zone": row["zone"] or "UTC" * is_utc})
    return rows


def _time(row: dict[str, str], name: str, day_first: bool | None) -> int:
    try:
        return microseconds(row[name], row["zone"], day_first)
    except ValueError as error:
        raise ValueError(f"the {name} {row[name][:60]!r} {error}") from None


def _hosts(row: dict[str, str], name: str) -> Hosts:
    try:
        return Hosts.of(row[name])
    except ValueError as error:
        raise ValueError(
            f"the {name} {str(error)[:60]!r} is not an IP address, a MAC address, "
            "or a network such as 10.0.0.0/24"
        ) from None
