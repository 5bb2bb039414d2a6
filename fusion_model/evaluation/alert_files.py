"""Other tools' alerts: Zeek's notices and Snort 3's JSON, beside EVE."""

import json
import re
from pathlib import Path
from typing import Any, Final

from capture.errors import UserError
from capture.truth.times import microseconds, spelt
from capture.truth.words import label_of
from fusion_model.alerts import Alert, alert_of_eve, read_lines
from fusion_model.progress import Say, silently

_SNORT_TIME: Final = re.compile(r"(?:(\d\d)/)?(\d\d)/(\d\d)-(\d\d:\d\d:\d\d(?:\.\d+)?)")
_ZEEK_ADDRESSES: Final = ("src", "dst", "id.orig_h", "id.resp_h")
_SNORT_ADDRESSES: Final = ("src_addr", "dst_addr", "eth_src", "eth_dst")


def read_alerts(path: Path, near_s: float, zone: str = "", warn: Say = silently) -> list[Alert]:
    """The alerts in a file of any of these kinds.

    Snort's default times have neither zone nor year: they take `zone`, and the year that puts them
    nearest to `near_s`.
    """
    kind = "an EVE record, a Zeek notice or a Snort 3 JSON alert"
    return read_lines(path, _Reader(path, near_s, zone).alert_of, kind, warn)


class _Reader:
    """Zeek's TSV says at its top how its rows are to be read."""

    def __init__(self, path: Path, near_s: float, zone: str) -> None:
        self._path, self._near_us, self._zone = path, round(near_s * 1e6), zone
        self._separator, self._unset = "\t", "-"
        self._fields: list[str] = []

    def alert_of(self, line: str) -> Alert | None:
        line = line.rstrip(" \r\n")
        if line.startswith("#"):
            self._read_directive(line)
            return None
        if self._fields and not line.startswith("{"):
            cells = line.split(self._separator)
            if len(cells) != len(self._fields):
                raise ValueError(f"{len(cells)} fields where {len(self._fields)} are due")
            given = zip(self._fields, cells, strict=True)
            return _from_zeek({name: cell for name, cell in given if cell != self._unset})
        record = json.loads(line)
        if "event_type" not in record and "ts" in record:
            return _from_zeek(record) if record.get("_path", "notice") == "notice" else None
        if "event_type" not in record and {"rule", "sid", "msg", "src_ap"} & set(record):
            return self._from_snort(record)
        return alert_of_eve(record)

    def _read_directive(self, line: str) -> None:
        name, *values = line.split(self._separator)
        if line.startswith("#separator "):
            escaped = line.removeprefix("#separator ")
            self._separator = re.sub(r"\\x(..)", lambda code: chr(int(code[1], 16)), escaped)
        elif name == "#unset_field":
            self._unset = values[0]
        elif name == "#fields":
            if "note" not in values:
                raise UserError(f"{self._path} is a Zeek log, but not its notice.log")
            self._fields = values

    def _from_snort(self, record: dict[str, Any]) -> Alert:
        """An `_ap` field is an address, a colon and a port, also for IPv6."""
        addresses = [record.get(name) for name in _SNORT_ADDRESSES]
        addresses += [record.get(name, "").rpartition(":")[0] for name in ("src_ap", "dst_ap")]
        names = [record[name] for name in ("msg", "class") if name in record]
        return Alert(
            time=self._snort_time(record),
            label=_label(names),
            addresses=tuple(dict.fromkeys(each.strip("[]") for each in addresses if each)),
            reasons=tuple(names[:1]),
        )

    def _snort_time(self, record: dict[str, Any]) -> float:
        if "seconds" in record:
            fraction = re.search(r"\.\d+$", record.get("timestamp", ""))
            return int(record["seconds"]) + float(fraction[0] if fraction else 0)
        if not (parts := _SNORT_TIME.fullmatch(record["timestamp"])):
            raise ValueError(f"its timestamp is {record['timestamp'][:40]!r}")
        if not self._zone:
            raise UserError(
                f"{self._path}: Snort's timestamp {parts[0]!r} has no time zone; give that of the "
                "machine that ran it with --zone, such as UTC or Europe/Rome, or add `seconds` "
                "to the fields of alert_json"
            )
        year, (first, second, third, clock) = int(spelt(self._near_us)[:4]), parts.groups()
        dates = [f"{year + step}-{second}-{third}" for step in (-1, 0, 1)]
        if first:  # With -y, which put the year last in early releases.
            dates = [f"20{first}-{second}-{third}", f"20{third}-{first}-{second}"]
        times, fault = [], None
        for date in dates:
            try:
                times.append(microseconds(f"{date}T{clock}", self._zone))
            except ValueError as error:
                fault = error
        if not times:
            raise UserError(f"{self._path}: the time {parts[0]!r} {fault}")
        return min(times, key=lambda time: abs(time - self._near_us)) / 1e6


def _from_zeek(record: dict[str, Any]) -> Alert:
    if isinstance(ends := record.get("id"), dict):
        record |= {f"id.{name}": value for name, value in ends.items()}
    note = record["note"]
    try:
        time = microseconds(str(record["ts"])) / 1e6
    except ValueError as error:
        raise ValueError(f"its ts {error}") from None
    addresses = dict.fromkeys(record[name] for name in _ZEEK_ADDRESSES if name in record)
    return Alert(time, _label([note]), tuple(addresses), reasons=(record.get("msg", note),))


def _label(names: list[str]) -> str:
    """The first of our attacks' labels that the tool's own words point to."""
    return next((label for label in map(label_of, names) if label and label != "benign"), "")
