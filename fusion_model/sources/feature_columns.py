"""Match a table's headers to features, however their words are shortened, joined or ordered."""

import re
from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from typing import Final

from capture.errors import UserError
from capture.tables.sheet import Sheet, simplified
from fusion_model.sources.label_columns import is_label_name

_SPELLINGS: Final = {
    "fwd": "forward",
    "bwd": "backward",
    "src": "source",
    "dst": "dest destination",
    "srv": "service",
    "packet": "packets pkt pkts",
    "byte": "bytes byts",
    "length": "len",
    "total": "tot",
    "total length": "totlen",
    "count": "cnt counts",
    "flag": "flags",
    "mean": "avg average",
    "std": "stdev stddev",
    "variance": "var",
    "max": "maximum",
    "min": "minimum",
    "segment": "seg",
    "bulk": "b blk",
    "init": "initial",
    "window": "win",
    "header": "hdr",
    "act": "actual",
    "cwr": "cwe",
    "s": "sec second",
    "": "of per",
}
_WORDS: Final = {each: word for word, others in _SPELLINGS.items() for each in others.split()}
_BOOKKEEPING: Final = re.compile(
    r"(unnamed\d*|x|index|level0|row(id|number)?|id|fold|split|weight|(src|source|dst|dest(ination)?)"
    r"(ip|port|mac|addr(ess)?)|flowid|protocol|timestamp|difficulty.*|level|lastflag|successpred|"
    r"score|simillarhttp|inbound)?\d?"
)
"""Columns that the public tables, pandas and R add, and that are no features."""
_VAGUE: Final = {"s", "id", "is", "in", "type", "time", "total", "src", "dst", "data", "num", "up"}


def words_of(name: str) -> tuple[str, ...]:
    """A header's words in one spelling and one order."""
    split = re.findall(r"[A-Z]{2,}s?(?![a-z])|[A-Z]?[a-z]+|[A-Z]|\d+", name)
    words = " ".join(_WORDS.get(word.lower(), word.lower()) for word in split)
    return tuple(sorted(words.split()))


def place_features(sheet: Sheet, features: Mapping[str, str]) -> tuple[dict[str, int], list[int]]:
    """The place of each feature that a header of `features` gives, and the places left over.

    Some tools write one feature twice, and pandas then calls the second `name.1`.
    """
    by_words = {words_of(header): feature for header, feature in features.items()}
    by_letters = {simplified(header): feature for header, feature in features.items()}
    places: dict[str, int] = {}
    spare = []
    for place, header in enumerate(sheet.header or ()):
        name = re.sub(r"\.\d$", "", header)
        if feature := by_letters.get(simplified(name)) or by_words.get(words_of(name)):
            places.setdefault(feature, place)
        else:
            spare.append(place)
    return places, spare


def refuse_unplaced(
    sheet: Sheet, spare: Iterable[int], known: Collection[str], lacking: Collection[str]
) -> None:
    """Refuse a column that looks like a feature: by its words, or as numbers in another's stead."""
    vocabulary = {word for header in known for word in words_of(header)} - _VAGUE
    for place in spare:
        name = (sheet.header or [])[place]
        if is_label_name(name) or not sheet.is_numeric(place):
            continue
        if name.isascii() and _BOOKKEEPING.fullmatch(simplified(name)):
            continue
        if lacking or vocabulary & set(words_of(name)):
            nearest = get_close_matches(name, lacking or known, n=1)
            fix = f"if it is {nearest[0]!r}, call it that" if nearest else "give it its usual name"
            raise UserError(
                f"{sheet.path}: the column {name!r} looks like a feature, and is none that "
                f"gridrange knows; {fix}, or remove it"
            )
