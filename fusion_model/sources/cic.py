"""CICIDS2017, original and corrected, and the CSVs of CICFlowMeter and of cicflowmeter."""

from typing import Final

import numpy as np
from numpy.typing import NDArray

from capture.columns import CIC, CICFLOWMETER
from capture.errors import UserError
from capture.features import FEATURES
from capture.labels import LABELS
from fusion_model.inputs.schema import NUMERIC_GROUPS
from fusion_model.inputs.table import Table
from fusion_model.sources.delimited import Sheet, simplified

_OLDER_HEADERS: Final = {
    "Total Fwd Packets": "fwd_packets",
    "Total Backward Packets": "bwd_packets",
    "Min Packet Length": "payload_min_bytes",
    "Max Packet Length": "payload_max_bytes",
    "CWE Flag Count": "cwr_packets",
    "Init_Win_bytes_forward": "fwd_initial_window_bytes",
    "Init_Win_bytes_backward": "bwd_initial_window_bytes",
    "act_data_pkt_fwd": "fwd_data_packets",
    "min_seg_size_forward": "fwd_header_min_bytes",
    "Total TCP Flow Time": "connection_age_us",
    **{
        header.format(way): f"{way.lower()}_{feature}"
        for way in ("Fwd", "Bwd")
        for header, feature in (
            ("Total Length of {} Packets", "bytes"),
            ("{} Avg Bytes/Bulk", "bulk_mean_bytes"),
            ("{} Avg Packets/Bulk", "bulk_mean_packets"),
            ("{} Avg Bulk Rate", "bulk_bytes_per_s"),
        )
    },
}
_JAVA: Final = {
    header: feature
    for header, feature in (CIC | _OLDER_HEADERS).items()
    if feature in NUMERIC_GROUPS["cic"]
}
# The PyPI package measures whole frames and IP headers, from which no payload size follows.
_PYPI: Final = {
    header: feature
    for header, feature in CICFLOWMETER.items()
    if feature in NUMERIC_GROUPS["cic"]
    and ("bytes" not in FEATURES[feature].unit or "window" in feature)
}
_FEWEST_FEATURES: Final = 30
_KINDS: Final = {
    "dos": ("DDoS", "DoS GoldenEye", "DoS Hulk", "DoS Slowhttptest", "DoS Slowloris"),
    "probe": ("Portscan", "Infiltration - Portscan"),
    "r2l": (
        *("Bot", "Botnet", "FTP-Patator", "SSH-Patator", "Heartbleed", "Infiltration"),
        *("Web Attack - Brute Force", "Web Attack - SQL Injection", "Web Attack - XSS"),
    ),
}
_LABEL_OF: Final[dict[str, str]] = {
    **{str(label): label for label in LABELS},
    **{kind: label for label, kinds in _KINDS.items() for kind in kinds},
    # The corrected release marks thus an attacker's flows that carried no attack.
    **{f"{kind} - Attempted": "benign" for kinds in _KINDS.values() for kind in kinds},
}


def read_cic(sheet: Sheet) -> Table:
    """The flow statistics, in CICFlowMeter's units. Addresses, ports and times stay out."""
    if sheet.header is None:
        raise UserError(
            f"{sheet.path} has no header row, and {len(sheet.columns)} columns where NSL-KDD has "
            "41 to 43; files of flows come in several orders, so they need their header"
        )
    header = [simplified(name) for name in sheet.header]
    if "slicestart" in header:
        raise UserError(f"{sheet.path} holds slices as CSV; give the Parquet file or the run")
    numbers = _numbers(sheet, header)
    label = header.index("label") if "label" in header else None
    return Table.of_records(numbers, **sheet.labels(label, _LABEL_OF), source="cic")


def _numbers(sheet: Sheet, header: list[str]) -> dict[str, NDArray[np.float32]]:
    in_seconds = "flowbytss" in header and "totlenfwdpkts" in header
    places: dict[str, int] = {}
    for name, feature in (_PYPI if in_seconds else _JAVA).items():
        if simplified(name) in header:
            places.setdefault(feature, header.index(simplified(name)))
    if len(places) < _FEWEST_FEATURES:
        raise UserError(
            f"{sheet.path} has the header of neither NSL-KDD, CICIDS2017 nor a CICFlowMeter"
        )
    numbers = sheet.numbers(places)
    for feature, values in numbers.items():
        if in_seconds and FEATURES[feature].unit == "us":
            values *= 1e6
    return numbers
