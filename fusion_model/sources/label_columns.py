"""Find a table's labels, under the names and in the forms that people give them."""

import re
from collections.abc import Iterable
from typing import Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from capture.errors import UserError
from capture.labels import LABELS
from capture.tables.sheet import NUMBER, Sheet, simplified
from fusion_model.inputs.table import ANOMALY

_NAMED: Final = re.compile(
    "label|class|attack|target|outcome|categor|truth|malicious|anomal|intrusion|^(y|type|result)$"
)
_NOT_TRUTH: Final = re.compile("pred|prob|score|attempted")
_NO_LABELS: Final = {"", "nolabel", "needmanuallabel"}
_GENERAL: Final[dict[str, str]] = {
    **{label: label for label in (*LABELS, ANOMALY)},
    **dict.fromkeys(("normal", "false"), "benign"),
    **dict.fromkeys(("attack", "abnormal", "anomalous", "malicious", "true"), ANOMALY),
}


def is_label_name(name: str) -> bool:
    """Whether a header says that its column is about labels, true or predicted."""
    return bool(_NAMED.search(simplified(name)))


def read_labels(sheet: Sheet, spare: Iterable[int], kinds: dict[str, str]) -> dict[str, pa.Array]:
    """The columns `kind` and `label`, from the `spare` ones, or none if there are no labels.

    `kinds` gives the label of each of the source's own names. Of several columns of labels, the
    most detailed is read, and the others must agree with it.
    """
    label_of, header = _GENERAL | kinds, sheet.header
    spare = [place for place in spare if not (header and _NOT_TRUTH.search(header[place].lower()))]
    named = [place for place in spare if header is None or is_label_name(header[place])]
    named = [place for place in named if _has_labels(sheet, place)]
    if not named:
        _refuse_unnamed(sheet, spare, label_of)
        return {}
    words = [place for place in named if not _is_coded(sheet, place)]
    found = {place: _from_words(sheet, place, label_of) for place in words}
    found |= {place: truth for place in named if (truth := _from_flags(sheet, place))}
    if not found:
        raise UserError(
            f"{sheet.path}: {_title(sheet, named[0])} holds numbers other than 0 and 1, which do "
            "not say what they stand for; put the labels' names in their place"
        )
    best = max(found, key=lambda place: _detail(found[place]))
    for place in named:
        _check_agreement(sheet, best, found[best], place, found.get(place))
    return found[best]


def _title(sheet: Sheet, place: int) -> str:
    return f"the column {sheet.header[place]!r}" if sheet.header else f"column {place + 1}"


def _has_labels(sheet: Sheet, place: int) -> bool:
    cells = (cell for cell in sheet.spellings(place)[0] if any(map(str.isalnum, cell)))
    return any(simplified(cell) not in _NO_LABELS or not cell.isascii() for cell in cells)


def _is_coded(sheet: Sheet, place: int) -> bool:
    return all(
        re.match(NUMBER, cell.replace(",", ".")) for cell in sheet.spellings(place)[0] if cell
    )


def _from_words(sheet: Sheet, place: int, label_of: dict[str, str]) -> dict[str, pa.Array]:
    name = sheet.header[place] if sheet.header else "label"
    what = "label" if simplified(name) == "label" else f"label under {name!r}"
    return {
        "kind": sheet.mapped(place, {kind: kind for kind in label_of}, what),
        "label": sheet.mapped(place, label_of, what),
    }


def _from_flags(sheet: Sheet, place: int) -> dict[str, pa.Array]:
    """0 is benign and 1 an attack of no known class."""
    if not _is_coded(sheet, place):
        return {}
    flags = sheet.numbers({"label": place})["label"]
    if np.isnan(flags).any():
        sheet.fail(int(np.isnan(flags).argmax()), "no label")
    if not np.isin(flags, (0, 1)).all():
        return {}
    labels = pa.array(["benign", ANOMALY]).take(flags.astype(np.int8))
    return {"kind": labels, "label": labels}


def _detail(truth: dict[str, pa.Array]) -> tuple[bool, int, int]:
    labels, kinds = (set(truth[name].unique().to_pylist()) for name in ("label", "kind"))
    return ANOMALY not in labels, len(kinds), len(kinds - labels)


def _check_agreement(
    sheet: Sheet,
    best: int,
    truth: dict[str, pa.Array],
    place: int,
    other: dict[str, pa.Array] | None,
) -> None:
    """A column of other numbers must be a recoding: one number for each kind."""
    if other:
        first, second = (np.asarray(pc.equal(each["label"], "benign")) for each in (truth, other))
    else:
        first = np.asarray(sheet.spellings(place)[1])
        kinds = np.asarray(truth["kind"].dictionary_encode().indices)
        second = first[np.unique(kinds, return_index=True)[1]][kinds]
    if (differs := first != second).any():
        sheet.fail(
            int(differs.argmax()),
            f"{_title(sheet, place)} disagrees with {_title(sheet, best)}; "
            "remove the one that is not the label",
        )


def _refuse_unnamed(sheet: Sheet, spare: list[int], label_of: dict[str, str]) -> None:
    known = set(map(simplified, label_of)) - {"true", "false"}
    for place in spare:
        if known & {simplified(str(cell)) for cell in sheet.columns[place][:1000].to_pylist()}:
            raise UserError(
                f"{sheet.path}: {_title(sheet, place)} looks like labels; "
                "name it `label` if it is, and otherwise remove it"
            )
