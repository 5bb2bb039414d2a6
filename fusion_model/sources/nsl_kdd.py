"""NSL-KDD (Tavallaee et al., 2009), as text or ARFF."""

from typing import Final

from capture.errors import UserError
from capture.features import CATEGORIES, names
from capture.tables.sheet import Sheet
from fusion_model.inputs.schema import NUMERIC_GROUPS
from fusion_model.inputs.table import Table
from fusion_model.sources.feature_columns import place_features, refuse_unplaced
from fusion_model.sources.label_columns import read_labels

_HEADER_FEATURES: Final = names("kdd")
_CONTENT_FEATURES: Final = (
    "hot num_failed_logins logged_in num_compromised root_shell su_attempted num_root "
    "num_file_creations num_shells num_access_files num_outbound_cmds is_host_login is_guest_login"
)
_CONTENT_AT: Final = _HEADER_FEATURES.index("count")
_COLUMNS: Final = (
    *_HEADER_FEATURES[:_CONTENT_AT], *_CONTENT_FEATURES.split(), *_HEADER_FEATURES[_CONTENT_AT:],
)  # fmt: skip
_HEADERS: Final = {name: name for name in _COLUMNS} | {
    "protocol": "protocol_type",
    "is_hot_login": "is_host_login",
}
_FEWEST_FEATURES: Final = 15
_KINDS: Final = {
    "benign": "normal",
    "dos": "apache2 back land mailbomb neptune pod processtable smurf teardrop udpstorm",
    "probe": "ipsweep mscan nmap portsweep saint satan",
    "r2l": "ftp_write guess_passwd httptunnel imap multihop named phf sendmail snmpgetattack "
    "snmpguess spy warezclient warezmaster worm xlock xsnoop",
    "u2r": "buffer_overflow loadmodule perl ps rootkit sqlattack xterm",
}
_LABEL_OF: Final = {kind: label for label, kinds in _KINDS.items() for kind in kinds.split()}
_RARE_SERVICES: Final = ("harvest", "pm_dump")


def is_nsl_kdd(sheet: Sheet) -> bool:
    """Whether the sheet's header, or failing that its width, is NSL-KDD's."""
    if sheet.header is not None:
        return len(place_features(sheet, _HEADERS)[0]) >= _FEWEST_FEATURES
    return len(_COLUMNS) <= len(sheet.columns) - _row_numbers(sheet) <= len(_COLUMNS) + 2


def read_nsl_kdd(sheet: Sheet) -> Table:
    """The 28 features that headers can give. The content features and the difficulty stay out."""
    places, spare = _places(sheet)
    numbers = sheet.numbers({name: places[name] for name in NUMERIC_GROUPS["kdd"]})
    known = CATEGORIES | {"service": (*CATEGORIES["service"], *_RARE_SERVICES)}
    columns = {
        name: sheet.mapped(places[name], {each: each for each in values}, name)
        for name, values in known.items()
    }
    labels = read_labels(sheet, spare, _LABEL_OF)
    return Table.of_records(numbers, **columns, **labels, source="nsl-kdd")


def _places(sheet: Sheet) -> tuple[dict[str, int], list[int]]:
    if sheet.header is None:
        if not is_nsl_kdd(sheet):
            raise UserError(f"{sheet.path} has {len(sheet.columns)} columns, and NSL-KDD 41 to 43")
        first = _row_numbers(sheet)
        places = {name: place for place, name in enumerate(_COLUMNS, first)}
        return places, [*range(first + len(_COLUMNS), len(sheet.columns))][:1]
    places, spare = place_features(sheet, _HEADERS)
    lacking = [name for name in _HEADER_FEATURES if name not in places]
    refuse_unplaced(sheet, spare, _HEADERS, lacking)
    if lacking:
        raise UserError(f"{sheet.path} lacks the NSL-KDD column {lacking[0]}")
    return places, spare


def _row_numbers(sheet: Sheet) -> int:
    """1 if a column comes before the duration, as pandas' index does, and otherwise 0."""
    return int(len(sheet.columns) > 2 and sheet.is_numeric(1) and not sheet.is_numeric(2))
