"""NSL-KDD (Tavallaee et al., 2009), as text or ARFF."""

from typing import Final

from capture.errors import UserError
from capture.features import CATEGORIES, names
from capture.labels import LABELS
from fusion_model.inputs.schema import NUMERIC_GROUPS
from fusion_model.inputs.table import ANOMALY, Table
from fusion_model.sources.delimited import Sheet, simplified

_HEADER_FEATURES: Final = names("kdd")
_CONTENT_FEATURES: Final = 13
_FEATURES: Final = len(_HEADER_FEATURES) + _CONTENT_FEATURES
_LABEL_HEADERS: Final = ("label", "labels", "class", "attack", "attacktype", "outcome", "target")
_KINDS: Final = {
    "benign": "normal",
    "dos": "apache2 back land mailbomb neptune pod processtable smurf teardrop udpstorm",
    "probe": "ipsweep mscan nmap portsweep saint satan",
    "r2l": "ftp_write guess_passwd httptunnel imap multihop named phf sendmail snmpgetattack "
    "snmpguess spy warezclient warezmaster worm xlock xsnoop",
    "u2r": "buffer_overflow loadmodule perl ps rootkit sqlattack xterm",
    ANOMALY: "attack",
}
_LABEL_OF: Final = {
    kind: label for label in (*LABELS, ANOMALY) for kind in (label, *_KINDS.get(label, "").split())
}
_RARE_SERVICES: Final = ("harvest", "pm_dump")


def is_nsl_kdd(sheet: Sheet) -> bool:
    """Whether the sheet's header, or failing that its second column, is NSL-KDD's."""
    if sheet.header is not None:
        return "dsthostsrvcount" in map(simplified, sheet.header)
    return _FEATURES <= len(sheet.columns) <= _FEATURES + 2


def read_nsl_kdd(sheet: Sheet) -> Table:
    """The 28 features that headers can give. The content features and the difficulty stay out."""
    places, label_place = _places(sheet)
    numbers = sheet.numbers({name: places[name] for name in NUMERIC_GROUPS["kdd"]})
    known = CATEGORIES | {"service": (*CATEGORIES["service"], *_RARE_SERVICES)}
    columns = {
        name: sheet.mapped(places[name], {each: each for each in values}, name)
        for name, values in known.items()
    }
    return Table.of_records(
        numbers, **columns, **sheet.labels(label_place, _LABEL_OF), source="nsl-kdd"
    )


def _places(sheet: Sheet) -> tuple[dict[str, int], int | None]:
    if sheet.header is None:
        before = _HEADER_FEATURES.index("count")
        places = {
            name: place if place < before else place + _CONTENT_FEATURES
            for place, name in enumerate(_HEADER_FEATURES)
        }
        return places, _FEATURES if len(sheet.columns) > _FEATURES else None
    header = [simplified(name) for name in sheet.header]
    if lacking := [name for name in _HEADER_FEATURES if simplified(name) not in header]:
        raise UserError(f"{sheet.path} lacks the NSL-KDD column {lacking[0]}")
    label = next((header.index(name) for name in _LABEL_HEADERS if name in header), None)
    return {name: header.index(simplified(name)) for name in _HEADER_FEATURES}, label
