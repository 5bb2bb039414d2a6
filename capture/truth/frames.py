"""Labels frame by frame: a run's own, and tables as people make them."""

import re
from dataclasses import dataclass, replace
from typing import Any, Final

import numpy as np

from capture.errors import UserError
from capture.labels import ROLES
from capture.tables.sheet import Sheet, simplified
from capture.truth.words import CHOICES, FRAME_LABELS, label_of

_HEADERS: Final = {
    "frame": r"(frame|packet|pkt)(no|nr|num|number|id|index)?|no|nr|number|index",
    "label": r"(attack)?(label|class|category|type)|(is)?(attack|malicious)",
    "role": r"role",
    "attack_id": r"attackid",
}
_PLAIN_TEXT: Final = re.compile(r'\w[^,"\r\n]*')  # Safe in CSV, and no formula in a spreadsheet.
_ATTACK: Final = ROLES.index("attack")
_MOST_FRAMES: Final = 2**31


@dataclass(frozen=True)
class FrameLabels:
    """The frames that are not benign, by their numbers from 0, with places in `FRAME_LABELS`,
    `ROLES` and `ids`. `count` is the capture's number of frames, if that is known."""

    numbers: Any
    labels: Any
    roles: Any
    attacks: Any
    ids: list[str | None]
    count: int | None

    @classmethod
    def none(cls) -> "FrameLabels":
        """For a capture that is all benign."""
        nothing = np.zeros(0, np.int64)
        return cls(nothing, nothing, nothing, nothing, [], None)

    def check_count(self, capture: str, packets: int, *, is_all: bool = True) -> None:
        """Refuse labels that belong to a capture of another length."""
        if self.count is None:
            if is_all and len(self.numbers) and self.numbers[-1] >= packets:
                raise UserError(
                    f"{capture} has {packets:,} frames, and its labels name frame "
                    f"{self.numbers[-1] + 1:,}, so they are not its labels"
                )
        elif packets > self.count or (is_all and packets < self.count):
            raise UserError(
                f"{capture} has {'more' if packets > self.count else 'fewer'} frames"
                f" than its {self.count:,} labels, so they are not its labels"
            )


def is_header(cells: list[str]) -> bool:
    """Whether a row heads a table of frames and their labels."""
    return {"frame", "label"} <= set(map(_column_of, cells))


def is_bare_start(cells: list[str]) -> bool:
    """Whether a row starts a table with no header, or one with only a column of labels."""
    filled = [cell for cell in cells if cell]
    if len(filled) == 2 and filled[0].isdecimal():
        return label_of(filled[1]) is not None
    return len(filled) == 1 and (_column_of(filled[0]) == "label" or filled[0] in ("0", "1"))


def frames_in(sheet: Sheet) -> FrameLabels:
    """Read a table that has every frame, or only frames of attacks."""
    places = _places(sheet)
    if not len(sheet.lines):
        return replace(FrameLabels.none(), count=0)
    labels = _labels(sheet, places["label"])
    roles = (labels > 0) * _ATTACK
    if "role" in places:
        words, codes = sheet.spellings(places["role"])
        for code, word in enumerate(words):
            if word.lower() not in ROLES:
                cause = f"the role is {word[:40]!r}; use one of {', '.join(ROLES)}"
                sheet.fail(int((np.asarray(codes) == code).argmax()), cause)
        roles = np.array([ROLES.index(word.lower()) for word in words])[np.asarray(codes)]
        if (differs := (labels > 0) != (roles > 0)).any():
            sheet.fail(int(differs.argmax()), "`benign` and `normal` must go together")
    ids, attacks = [""], np.zeros(len(labels), np.int64)
    if "attack_id" in places:
        ids, codes = sheet.spellings(places["attack_id"])
        attacks = np.asarray(codes)
        for code in np.unique(attacks[labels > 0]):
            if ids[code] and not _PLAIN_TEXT.fullmatch(ids[code]):
                sheet.fail(
                    int((attacks == code).argmax()),
                    f"the attack id is {ids[code][:40]!r}; an id starts with a letter or digit, "
                    "and has no comma, quote or line break",
                )
    numbers, count = _numbers(sheet, places.get("frame"), is_whole=bool((labels == 0).any()))
    rows = np.flatnonzero(labels)
    rows = rows[np.argsort(numbers[rows])]
    names = [each or None for each in ids]
    return FrameLabels(numbers[rows], labels[rows], roles[rows], attacks[rows], names, count)


def _column_of(header: str) -> str:
    name = simplified(header)
    return next((column for column, each in _HEADERS.items() if re.fullmatch(each, name)), "")


def _places(sheet: Sheet) -> dict[str, int]:
    if sheet.header is None:
        return {"label": 0} if len(sheet.columns) == 1 else {"frame": 0, "label": 1}
    places: dict[str, list[int]] = {}
    for place, title in enumerate(sheet.header):
        places.setdefault(_column_of(title), []).append(place)
    if "label" not in places:
        raise UserError(f"{sheet.path} has no column `label`")
    # Beside a column of 0 and 1, one of names says more.
    first, *others = sorted(places["label"], key=sheet.is_numeric)
    for other in others:
        if (differs := (_labels(sheet, first) > 0) != (_labels(sheet, other) > 0)).any():
            names = f"{sheet.header[first]!r} and {sheet.header[other]!r}"
            sheet.fail(int(differs.argmax()), f"{names} disagree; remove one of them")
    # `index` is pandas' own, if there is another.
    return {name: found[-1] for name, found in places.items()} | {"label": first}


def _labels(sheet: Sheet, place: int) -> Any:
    words, codes = sheet.spellings(place)
    places = []
    for code, word in enumerate(words):
        if not (label := label_of(word)):
            cause = f"the label is {word[:40]!r}; {CHOICES}" if word else "no label"
            sheet.fail(int((np.asarray(codes) == code).argmax()), cause)
        places.append(FRAME_LABELS.index(label))
    return np.array(places, np.int64)[np.asarray(codes)]


def _numbers(sheet: Sheet, place: int | None, *, is_whole: bool) -> tuple[Any, int | None]:
    """From 0. A table with benign frames has them all, and so shows where it starts counting."""
    rows = len(sheet.lines)
    if place is None:
        return np.arange(rows), rows
    given = sheet.numbers({"frame": place}, np.float64)["frame"]
    if (odd := ~((given >= 0) & (given < _MOST_FRAMES) & (given == given.round()))).any():
        sheet.fail(int(odd.argmax()), "the frame's number is not a plain whole number")
    numbers, order = given.astype(np.int64), np.argsort(given, kind="stable")
    steps = np.diff(numbers[order], prepend=min(numbers.min(), 1) - 1)
    if (steps == 0).any():
        row = order[(steps == 0).argmax()]
        sheet.fail(row, f"frame {numbers[row]} is listed twice")
    if (steps == 1).all() and (is_whole or not numbers.min()):
        return numbers - numbers.min(), rows
    if is_whole:
        row = order[(steps > 1).argmax()]
        sheet.fail(
            row,
            f"frame {numbers[row] - 1} is missing; have one row for each frame, from 1, "
            "or rows for the frames of attacks alone",
        )
    if not numbers.min():
        sheet.fail(int(numbers.argmin()), "frames are numbered from 1, as in Wireshark")
    return numbers - 1, None
