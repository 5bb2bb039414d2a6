"""UNSW-NB15 (Moustafa and Slay, 2015): its training and testing sets, and its four full files."""

from dataclasses import replace
from typing import Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from capture.errors import UserError
from capture.tables.sheet import Sheet, simplified
from fusion_model.inputs.table import Table
from fusion_model.sources.feature_columns import place_features
from fusion_model.sources.label_columns import read_labels

_COLUMNS: Final = (
    "srcip sport dstip dsport proto state dur sbytes dbytes sttl dttl sloss dloss service sload "
    "dload spkts dpkts swin dwin stcpb dtcpb smeansz dmeansz trans_depth res_bdy_len sjit djit "
    "stime ltime sintpkt dintpkt tcprtt synack ackdat is_sm_ips_ports ct_state_ttl "
    "ct_flw_http_mthd is_ftp_login ct_ftp_cmd ct_srv_src ct_srv_dst ct_dst_ltm ct_src_ltm "
    "ct_src_dport_ltm ct_dst_sport_ltm ct_dst_src_ltm attack_cat label"
)
"""Of the full files, which have no header."""
_HEADERS: Final = {name: name for name in _COLUMNS.split()[:-2]} | {
    "sinpkt": "sintpkt",
    "dinpkt": "dintpkt",
}
_WIDTH: Final = len(_COLUMNS.split())
_FEWEST_FEATURES: Final = 15
_NUMBERS: Final = (
    "dur", "spkts", "dpkts", "sbytes", "dbytes", "sintpkt", "dintpkt", "is_sm_ips_ports",
)  # fmt: skip
_ETHERNET_HEADER_BYTES: Final = 14
_PROTOCOLS: Final = ("tcp", "udp", "icmp", "arp")
_SERVICES: Final = {
    **{name: name for name in ("http", "ftp", "smtp", "ssh", "dhcp")},
    "ftpdata": "ftp_data",
    "pop3": "pop_3",
    "irc": "IRC",
    "dns": "domain",
}
_KINDS: Final = {
    "benign": "Normal",
    "dos": "DoS",
    "probe": "Reconnaissance Analysis Fuzzers",
    "r2l": "Exploits Generic Shellcode Backdoor Backdoors Worms",
}
_LABEL_OF: Final = {kind: label for label, kinds in _KINDS.items() for kind in kinds.split()}


def is_unsw(sheet: Sheet) -> bool:
    """Whether the sheet's header, or failing that its width and its first column, are these."""
    if sheet.header is not None:
        return len(place_features(sheet, _HEADERS)[0]) >= _FEWEST_FEATURES
    return len(sheet.columns) - _row_numbers(sheet) in (_WIDTH - 2, _WIDTH)


def read_unsw(sheet: Sheet) -> Table:
    """The features that mean what ours do. docs/models.md says why the others stay out."""
    if sheet.header is None:
        names = [*["id"] * _row_numbers(sheet), *_COLUMNS.split()]
        sheet = replace(sheet, header=names[: len(sheet.columns)])
    places, spare = place_features(sheet, _HEADERS)
    if lacking := [name for name in (*_NUMBERS, "proto", "service") if name not in places]:
        raise UserError(f"{sheet.path} lacks the UNSW-NB15 column {lacking[0]}")
    for name in ("proto", "service"):
        if sheet.is_numeric(places[name]):
            raise UserError(f"{sheet.path}: {name} holds numbers; put the names in their place")
    given = sheet.numbers({name: places[name] for name in _NUMBERS})
    numbers = {
        "duration": np.floor(given["dur"]),
        "duration_us": given["dur"] * np.float32(1e6),
        "land": given["is_sm_ips_ports"],
    }
    for way, side in (("fwd", "s"), ("bwd", "d")):
        packets = given[f"{side}pkts"]
        numbers[f"{way}_packets"] = packets
        # Its sizes start at the IP header, and its gaps are in milliseconds.
        numbers[f"{way}_frame_bytes"] = given[f"{side}bytes"] + _ETHERNET_HEADER_BYTES * packets
        numbers[f"{way}_gap_mean_us"] = given[f"{side}intpkt"] * np.float32(1e3)
    labels = read_labels(_with_normal(sheet, spare), spare, _LABEL_OF)
    return Table.of_records(numbers, **_categories(sheet, places), **labels, source="unsw-nb15")


def _categories(sheet: Sheet, places: dict[str, int]) -> dict[str, pa.Array]:
    """A service that we have no name for is left empty."""
    words, codes = sheet.spellings(places["proto"])
    known = [word.lower() if word.lower() in _PROTOCOLS else "other_ip" for word in words]
    protocols = pa.array(known).take(codes)
    words, codes = sheet.spellings(places["service"])
    services = pa.array([_SERVICES.get(simplified(word)) for word in words], pa.string()).take(
        codes
    )
    is_udp_dns = pc.and_(pc.equal(services, "domain"), pc.equal(protocols, "udp"))
    return {"protocol_type": protocols, "service": pc.if_else(is_udp_dns, "domain_u", services)}


def _with_normal(sheet: Sheet, spare: list[int]) -> Sheet:
    """The full files give normal records no category. `label` must then agree that they are."""
    columns = list(sheet.columns)
    names = {simplified((sheet.header or [])[place]): place for place in spare}
    if (place := names.get("attackcat")) is not None and "label" in names:
        text = pc.utf8_trim_whitespace(sheet.text(place))
        if not sheet.is_numeric(place):
            columns[place] = pc.if_else(pc.equal(text, ""), "Normal", text)
    return replace(sheet, columns=columns)


def _row_numbers(sheet: Sheet) -> int:
    """1 if a column comes before the source's address, as pandas' index does, and otherwise 0."""
    return int(sheet.is_numeric(0))
