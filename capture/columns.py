"""The column sets: each maps its own header to the features of `capture.features`."""

from typing import Final, Literal, get_args

from capture.features import FEATURES, names

ColumnSet = Literal["all", "cic", "cicflowmeter", "kdd"]
COLUMN_SETS: Final[tuple[ColumnSet, ...]] = get_args(ColumnSet)

_WAYS = ("fwd", "bwd")


def _each_way(header: str, feature: str) -> dict[str, str]:
    """`{way}` in the header stands for fwd and bwd, and `{Way}` for Fwd and Bwd."""
    return {header.format(way=way, Way=way.title()): f"{way}_{feature}" for way in _WAYS}


def _spread(header: str, feature: str, order: str) -> dict[str, str]:
    return {header.format(part): feature.format(part.lower()) for part in order.split()}


def _flags(header: str, order: str) -> dict[str, str]:
    return _spread(header, "{}_packets", order)


CIC: Final[dict[str, str]] = {
    "Flow ID": "five_tuple",
    "Src IP": "src_ip",
    "Src Port": "src_port",
    "Dst IP": "dst_ip",
    "Dst Port": "dst_port",
    "Protocol": "protocol",
    "Timestamp": "first_seen",
    "Flow Duration": "duration_us",
    "Total Fwd Packet": "fwd_packets",
    "Total Bwd packets": "bwd_packets",
    **_each_way("Total Length of {Way} Packet", "bytes"),
    **_spread("Fwd Packet Length {}", "fwd_payload_{}_bytes", "Max Min Mean Std"),
    **_spread("Bwd Packet Length {}", "bwd_payload_{}_bytes", "Max Min Mean Std"),
    "Flow Bytes/s": "bytes_per_s",
    "Flow Packets/s": "packets_per_s",
    **_spread("Flow IAT {}", "gap_{}_us", "Mean Std Max Min"),
    **_spread("Fwd IAT {}", "fwd_gap_{}_us", "Total Mean Std Max Min"),
    **_spread("Bwd IAT {}", "bwd_gap_{}_us", "Total Mean Std Max Min"),
    **_each_way("{Way} PSH Flags", "psh_packets"),
    **_each_way("{Way} URG Flags", "urg_packets"),
    **_each_way("{Way} RST Flags", "rst_packets"),
    **_each_way("{Way} Header Length", "header_bytes"),
    **_each_way("{Way} Packets/s", "packets_per_s"),
    **_spread("Packet Length {}", "payload_{}_bytes", "Min Max Mean Std"),
    "Packet Length Variance": "payload_variance",
    **_flags("{} Flag Count", "FIN SYN RST PSH ACK URG CWR ECE"),
    "Down/Up Ratio": "down_up_ratio",
    "Average Packet Size": "payload_mean_bytes",
    **_each_way("{Way} Segment Size Avg", "payload_mean_bytes"),
    "Fwd Bytes/Bulk Avg": "fwd_bulk_mean_bytes",
    "Fwd Packet/Bulk Avg": "fwd_bulk_mean_packets",
    "Fwd Bulk Rate Avg": "fwd_bulk_bytes_per_s",
    "Bwd Bytes/Bulk Avg": "bwd_bulk_mean_bytes",
    "Bwd Packet/Bulk Avg": "bwd_bulk_mean_packets",
    "Bwd Bulk Rate Avg": "bwd_bulk_bytes_per_s",
    **_spread("Subflow Fwd {}", "fwd_subflow_{}", "Packets Bytes"),
    **_spread("Subflow Bwd {}", "bwd_subflow_{}", "Packets Bytes"),
    "FWD Init Win Bytes": "fwd_initial_window_bytes",
    "Bwd Init Win Bytes": "bwd_initial_window_bytes",
    **_each_way("{Way} Act Data Pkts", "data_packets"),
    **_each_way("{Way} Seg Size Min", "header_min_bytes"),
    **_spread("Active {}", "active_{}_us", "Mean Std Max Min"),
    **_spread("Idle {}", "idle_{}_us", "Mean Std Max Min"),
    "ICMP Code": "icmp_code",
    "ICMP Type": "icmp_type",
    **_each_way("{Way} TCP Retrans. Count", "retransmissions"),
    "Total TCP Retrans. Count": "retransmissions",
    "Total Connection Flow Time": "connection_age_us",
    "Label": "label",
}
"""The corrected Java CICFlowMeter. Only `five_tuple` is not a column of `all`."""

CICFLOWMETER: Final[dict[str, str]] = {
    **{name: name for name in ("src_ip", "dst_ip", "src_port", "dst_port", "protocol")},
    "timestamp": "first_seen",
    "flow_duration": "duration_us",
    "flow_byts_s": "bytes_per_s",
    "flow_pkts_s": "packets_per_s",
    **_each_way("{way}_pkts_s", "packets_per_s"),
    **_each_way("tot_{way}_pkts", "packets"),
    **_each_way("totlen_{way}_pkts", "bytes"),
    **_spread("fwd_pkt_len_{}", "fwd_payload_{}_bytes", "max min mean std"),
    **_spread("bwd_pkt_len_{}", "bwd_payload_{}_bytes", "max min mean std"),
    **_spread("pkt_len_{}", "payload_{}_bytes", "max min mean std"),
    "pkt_len_var": "payload_variance",
    **_each_way("{way}_header_len", "header_bytes"),
    "fwd_seg_size_min": "fwd_header_min_bytes",
    "fwd_act_data_pkts": "fwd_data_packets",
    **_spread("flow_iat_{}", "gap_{}_us", "mean max min std"),
    "fwd_iat_tot": "fwd_gap_total_us",
    **_spread("fwd_iat_{}", "fwd_gap_{}_us", "max min mean std"),
    "bwd_iat_tot": "bwd_gap_total_us",
    **_spread("bwd_iat_{}", "bwd_gap_{}_us", "max min mean std"),
    **_each_way("{way}_psh_flags", "psh_packets"),
    **_each_way("{way}_urg_flags", "urg_packets"),
    **_flags("{}_flag_cnt", "fin syn rst psh ack urg ece"),
    "down_up_ratio": "down_up_ratio",
    "pkt_size_avg": "payload_mean_bytes",
    **_each_way("init_{way}_win_byts", "initial_window_bytes"),
    **_spread("active_{}", "active_{}_us", "max min mean std"),
    **_spread("idle_{}", "idle_{}_us", "max min mean std"),
    "fwd_byts_b_avg": "fwd_bulk_mean_bytes",
    "fwd_pkts_b_avg": "fwd_bulk_mean_packets",
    "bwd_byts_b_avg": "bwd_bulk_mean_bytes",
    "bwd_pkts_b_avg": "bwd_bulk_mean_packets",
    **_each_way("{way}_blk_rate_avg", "bulk_bytes_per_s"),
    **_each_way("{way}_seg_size_avg", "payload_mean_bytes"),
    "cwr_flag_count": "cwr_packets",
    **_each_way("subflow_{way}_pkts", "subflow_packets"),
    **_each_way("subflow_{way}_byts", "subflow_bytes"),
}
"""The PyPI package: seconds, whole frames, IP header lengths and population deviations."""


def headers(columns: ColumnSet, *, labelled: bool = False) -> dict[str, str]:
    """Each header of a column set, in order, with the feature behind it."""
    if columns == "cic":
        return CIC
    if columns == "cicflowmeter":
        return CICFLOWMETER | ({"label": "label"} if labelled else {})
    if columns == "kdd":
        return {name: name for name in names("kdd") + (["label"] if labelled else [])}
    return {name: name for name in FEATURES if labelled or FEATURES[name].group != "truth"}
