"""Times as people type them and as their tools print them. None is guessed at."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from typing import Final
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from dateutil.parser import parse

EXAMPLE: Final = "2025-10-01T09:37:04+02:00"
_EPOCH: Final = datetime.fromtimestamp(0, UTC)
_MOST_SECONDS: Final = 10**10
_HOURS_EAST: Final = {
    "Z": 0,
    "UTC": 0,
    "GMT": 0,
    "WET": 0,
    "WEST": 1,
    "CET": 1,
    "CEST": 2,
    "EET": 2,
    "EEST": 3,
    "MSK": 3,
    "SGT": 8,
    "JST": 9,
    "KST": 9,
    "AEST": 10,
    "AEDT": 11,
    "NZST": 12,
    "NZDT": 13,
    "EST": -5,
    "EDT": -4,
    "MST": -7,
    "MDT": -6,
    "PST": -8,
    "PDT": -7,
}
"""Not CST, IST, BST or AST, each of which stands for several zones."""
_CLOCK_AND_ZONE: Final = re.compile(
    r"(?P<local>.*?(?:\d:\d\d(?::\d\d)?|T\d{6})(?:[.,]\d+)?(?:\s*[ap]\.?m\b\.?)?)"
    r"\s*(?P<zone>.*?)(?P<year>\s\d{4})?",
    re.IGNORECASE,
)
_OFFSET: Final = re.compile(r"(?:UTC|GMT)?\s*([+-])(\d\d?):?([0-5]\d)?(?:\s+\(?[A-Z]+\)?)?")
_NUMERIC_DATE: Final = re.compile(r"(?<![\d:.\-/])(\d\d?)([./-])(\d\d?)\2(\d{4}|\d\d)(?!\d)")


def is_day_first(times: Sequence[str]) -> bool | None:
    """Whether dates such as 01/10/2025 start with the day, or None if nothing in them says."""
    dates = [found for time in times if (found := _NUMERIC_DATE.search(time))]
    orders = {True for date in dates if int(date[1]) > 12 or date[2] == "."}
    orders |= {False for date in dates if int(date[3]) > 12}
    return orders.pop() if len(orders) == 1 else None


def microseconds(time: str, zone: str = "", day_first: bool | None = None) -> int:
    """Since 1970. `zone` is for a time without its own. A ValueError ends "the time ..."."""
    if re.fullmatch(r"\d{1,19}([.,]\d+)?", time):
        number = Decimal(time.replace(",", "."))
        while number >= _MOST_SECONDS:  # Milliseconds, microseconds or nanoseconds.
            number /= 1000
        return int(number * 10**6)
    parts = _CLOCK_AND_ZONE.fullmatch(" ".join(time[:100].replace("\u2212", "-").split()))
    local = parts and _local(parts["local"] + (parts["year"] or ""), day_first)
    if not parts or not local:
        raise ValueError(f"is not a date with a time, such as {EXAMPLE}, nor seconds since 1970")
    if not (zone := parts["zone"] or zone):
        raise ValueError(
            f"has no time zone; add its offset from UTC, as in {EXAMPLE}, or a column `zone` "
            "that holds UTC, +02:00, Europe/Rome or the like"
        )
    moment = local.replace(tzinfo=_zone(zone))
    if moment.utcoffset() != moment.replace(fold=1).utcoffset():
        raise ValueError(f"is in the hour when clocks change in {zone}; give its offset from UTC")
    return (moment - _EPOCH) // timedelta(microseconds=1)


def spelt(time_us: int) -> str:
    """A time for a message."""
    return f"{_EPOCH + timedelta(microseconds=time_us):%Y-%m-%d %H:%M:%S} UTC"


def _local(text: str, day_first: bool | None) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    if date := _NUMERIC_DATE.search(text):
        if len(date[4]) == 2:
            raise ValueError(f"has a year of two digits; write it like {EXAMPLE}")
        if day_first is None and int(date[1]) != int(date[3]):
            raise ValueError(f"could start with the day or with the month; write it like {EXAMPLE}")
    with suppress(ValueError, OverflowError):
        # What the text leaves out is taken from the default, so two defaults show it up.
        first, second = (
            parse(text, default=datetime(2000 + 4 * n, n, n), dayfirst=bool(date and day_first))
            for n in (1, 3)
        )
        return first if first == second else None
    return None


def _zone(name: str) -> tzinfo:
    name = name.strip("()[] ") if name.startswith(("(", "[")) else name
    if name.upper() in _HOURS_EAST:
        return timezone(timedelta(hours=_HOURS_EAST[name.upper()]))
    if (offset := _OFFSET.fullmatch(name.upper())) and int(offset[2]) <= 14:
        east = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(east if offset[1] == "+" else -east)
    with suppress(ZoneInfoNotFoundError, ValueError, OSError):
        return ZoneInfo(name)
    raise ValueError(
        f"has the zone {name[:40]!r}, which is unknown or stands for several; "
        f"give its offset from UTC, as in {EXAMPLE}"
    )
