"""CICIDS2017 and CSE-CIC-IDS2018, and the tables of CICFlowMeter and of cicflowmeter."""

from typing import Final

import numpy as np
from numpy.typing import NDArray

from capture.columns import CIC, CICFLOWMETER
from capture.errors import UserError
from capture.features import FEATURES
from capture.tables.sheet import Sheet
from fusion_model.inputs.schema import NUMERIC_GROUPS
from fusion_model.inputs.table import Table
from fusion_model.sources.feature_columns import place_features, refuse_unplaced
from fusion_model.sources.label_columns import read_labels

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
_FEATURE_OF: Final = {
    header: name
    for header, name in (
        {each: each for each in FEATURES} | CICFLOWMETER | _OLDER_HEADERS | CIC
    ).items()
    if name != "label"
}
"""Every header of these tools and of our own, those that are not read too."""
_Numbers = dict[str, NDArray[np.float32]]
_USUAL: Final = set(CICFLOWMETER.values()) & set(NUMERIC_GROUPS["cic"])
"""What every release of either tool writes."""
_SMALLEST_FRAME: Final = 28
_FEWEST_FEATURES: Final = 30
_KINDS: Final = {
    "dos": (
        *("DDoS", "DoS GoldenEye", "DoS Hulk", "DoS Slowhttptest", "DoS Slowloris"),
        *(f"DoS attacks-{tool}" for tool in ("GoldenEye", "Hulk", "SlowHTTPTest", "Slowloris")),
        *("DDOS attack-HOIC", "DDOS attack-LOIC-UDP", "DDoS attacks-LOIC-HTTP"),
        *("DDoS-HOIC", "DDoS-LOIC-UDP", "DDoS-LOIC-HTTP"),
    ),
    "probe": ("Portscan", "Infiltration - Portscan", "Infiltration - NMAP Portscan"),
    "r2l": (
        *("Bot", "Botnet", "Botnet Ares", "Heartbleed", "Infiltration", "Infilteration"),
        *("Infiltration - Dropbox Download", "Infiltration - Communication Victim Attacker"),
        *("FTP-Patator", "SSH-Patator", "FTP-BruteForce", "SSH-Bruteforce", "Brute Force"),
        *("Web Attack", "Web Attack - Brute Force", "Web Attack - XSS", "Web Attack - SQL"),
        *("Web Attack - SQL Injection", "Brute Force -Web", "Brute Force -XSS", "SQL Injection"),
    ),
}
_LABEL_OF: Final[dict[str, str]] = {
    **{kind: label for label, kinds in _KINDS.items() for kind in kinds},
    # The corrected release marks thus an attacker's flows that carried no attack.
    **{f"{kind} - Attempted": "benign" for kinds in _KINDS.values() for kind in kinds},
}


def read_cic(sheet: Sheet) -> Table:
    """The flow statistics, in CICFlowMeter's units. Addresses, ports and times stay out."""
    if sheet.header is None:
        raise UserError(
            f"{sheet.path} has no header row, and {len(sheet.columns)} columns where NSL-KDD has "
            "41 to 43 and UNSW-NB15 49; files of flows come in several orders, "
            "so they need their header"
        )
    places, spare = place_features(sheet, _FEATURE_OF)
    places = {name: place for name, place in places.items() if name in NUMERIC_GROUPS["cic"]}
    if len(places) < _FEWEST_FEATURES:
        raise UserError(
            f"{sheet.path} has the header of neither NSL-KDD, UNSW-NB15, CICIDS2017 "
            "nor a CICFlowMeter"
        )
    lacking = [header for header, name in CIC.items() if name in _USUAL - set(places)]
    refuse_unplaced(sheet, spare, [*CIC, *_OLDER_HEADERS], lacking)
    numbers = _in_our_units(sheet, places, sheet.numbers(places))
    return Table.of_records(numbers, **read_labels(sheet, spare, _LABEL_OF), source="cic")


def _in_our_units(sheet: Sheet, places: dict[str, int], numbers: _Numbers) -> _Numbers:
    """The Java tool and the PyPI package have the same names, so their rows tell them apart.

    The package counts seconds, or in its early releases microseconds. It measures whole frames
    and IP headers, from which no payload size follows, and has its rates before its counts.
    """
    rates_first = places.get("packets_per_s", len(sheet.columns)) < places.get("fwd_packets", 0)
    in_seconds = _counts_seconds(sheet, numbers)
    if in_seconds is None:
        in_seconds = rates_first and "cwr_flag_count" in (sheet.header or ())
    smallest = numbers.get("payload_min_bytes", np.zeros(1))
    whole_frames = in_seconds or (rates_first and not (smallest < _SMALLEST_FRAME).any())
    return {
        name: values * np.float32(1e6) if in_seconds and FEATURES[name].unit == "us" else values
        for name, values in numbers.items()
        if not whole_frames or "bytes" not in FEATURES[name].unit or "window" in name
    }


def _counts_seconds(sheet: Sheet, numbers: _Numbers) -> bool | None:
    """By a rate times the duration, which is a count of packets. None if no row shows it."""
    if not {"duration_us", "fwd_packets_per_s", "fwd_packets"} <= set(numbers):
        return None
    with np.errstate(all="ignore"):
        ticks = numbers["duration_us"] * numbers["fwd_packets_per_s"] / numbers["fwd_packets"]
    seconds, microseconds = (np.isclose(ticks, per_s, rtol=0.2) for per_s in (1, 1e6))
    if seconds.any() and microseconds.any():
        rarer = min(seconds, microseconds, key=np.sum)
        if rarer.mean() > 0.01:
            sheet.fail(
                int(rarer.argmax()),
                "some rows count time in seconds and others in microseconds; "
                "keep each tool's rows in a file of their own",
            )
    if max(seconds.sum(), microseconds.sum()) * 2 <= (ticks > 0).sum() or not (ticks > 0).any():
        return None
    return bool(seconds.sum() > microseconds.sum())
