"""The one table of flow columns. The engine's records, the column sets and the docs derive from it.

It imports only the standard library, so a detector can read it without Numba.
"""

from typing import Final, Literal, NamedTuple

from capture.services import SERVICES

SCHEMA_VERSION: Final = 1
"""Stored in every Parquet file of flows. It goes up when a column changes its meaning."""

REPORT_NUMBERS: Final = 6

Group = Literal[
    "identity", "kdd", "cic", "link", "repetition", "host", "radio", "grid", "report", "truth"
]
Type = Literal["int32", "int64", "float32", "float64", "timestamp", "string", "category"]

GROUPS: Final[dict[Group, str]] = {
    "identity": "Who and when. These name a row and are never inputs to a model",
    "kdd": "The 28 NSL-KDD features that headers can give, for the connection so far",
    "cic": "CICFlowMeter's statistics, over the packets of the row",
    "link": "ARP, and the bindings between IP and MAC addresses",
    "repetition": "Packets and payloads that were seen before, and the health of TCP",
    "host": "Load on the two hosts, and how new they are to each other",
    "radio": "802.11 frames",
    "grid": "Messages of [the grid's protocols](readings.md), and HTTP",
    "report": (
        "The first numbers of the row's last report, in any protocol. They are never inputs, and "
        "`gridrange readings` gives them all"
    ),
    "truth": "Ground truth, present only when the frames' labels are given",
}

CATEGORIES: Final[dict[str, tuple[str, ...]]] = {
    "protocol_type": ("tcp", "udp", "icmp", "other_ip", "arp", "wifi", "other_link"),
    "service": SERVICES,
    "flag": ("SF", "S0", "S1", "S2", "S3", "SH", "REJ", "RSTO", "RSTR", "RSTOS0", "OTH"),
}
"""Every value of each categorical column, in the order of its Arrow dictionary."""


class Feature(NamedTuple):
    """One column of the `all` set."""

    name: str
    group: Group
    type: Type
    unit: str
    description: str


_Entry = tuple[str, Type, str, str]


def _count(name: str, description: str, unit: str = "packets") -> _Entry:
    return name, "int32", unit, description


def _share(name: str, description: str) -> _Entry:
    return name, "float32", "share", f"Share of {description}"


def _seconds(name: str, description: str) -> _Entry:
    return name, "float32", "s", description


def _spread(stem: str, unit: str, what: str, extremes: Type = "float64") -> list[_Entry]:
    return [
        (f"{stem}_min_{unit}", extremes, unit, f"Least {what}"),
        (f"{stem}_max_{unit}", extremes, unit, f"Greatest {what}"),
        (f"{stem}_mean_{unit}", "float64", unit, f"Mean {what}"),
        (f"{stem}_std_{unit}", "float64", unit, f"Standard deviation of the {what}"),
    ]


def _one_way(way: str, sender: str) -> list[_Entry]:
    sent = f"from the {sender}"
    entries: list[_Entry] = [
        _count("packets", f"Packets {sent}"),
        ("bytes", "int64", "bytes", f"Payload {sent}"),
        ("frame_bytes", "int64", "bytes", f"Whole frames {sent}, without padding"),
        ("packets_per_s", "float64", "1/s", f"Packet rate {sent}"),
        *_spread("payload", "bytes", f"payload size {sent}", "int32"),
        ("gap_total_us", "float64", "us", f"Time from the first packet {sent} to the last"),
        *_spread("gap", "us", f"gap between packets {sent}"),
        _count("psh_packets", f"Packets with PSH {sent}"),
        _count("urg_packets", f"Packets with URG {sent}"),
        _count("rst_packets", f"Resets {sent}"),
        ("header_bytes", "int64", "bytes", f"Transport headers {sent}"),
        _count("header_min_bytes", f"Smallest transport header {sent}", "bytes"),
        _count("data_packets", f"Packets with payload {sent}"),
        _count("initial_window_bytes", f"First TCP window {sent}, unscaled", "bytes"),
        _count("retransmissions", f"TCP retransmissions {sent}"),
        ("bulk_mean_bytes", "float64", "bytes", f"Mean size of a bulk {sent}"),
        ("bulk_mean_packets", "float64", "packets", f"Mean length of a bulk {sent}"),
        ("bulk_bytes_per_s", "float64", "bytes/s", f"Data rate within bulks {sent}"),
        ("subflow_packets", "float64", "packets", f"Packets per subflow {sent}"),
        ("subflow_bytes", "float64", "bytes", f"Payload per subflow {sent}"),
    ]
    return [(f"{way}_{name}", type_, unit, text) for name, type_, unit, text in entries]


_HOST = "connections to this host in the last 2 s"
_SERVICE = "connections to this service in the last 2 s"
_PAST_HOST = "connections to this host among the last 255"
_PAST_SERVICE = "connections to this service among the last 255"

_TABLE: Final[dict[Group, list[_Entry]]] = {
    "identity": [
        ("slice_start", "timestamp", "UTC", "Start of the slice; without slices, `first_seen`"),
        ("first_seen", "timestamp", "UTC", "Time of the row's first packet"),
        ("last_seen", "timestamp", "UTC", "Time of the row's last packet"),
        ("flow_id", "int64", "", "Serial number of the connection, the same in all its rows"),
        ("community_id", "string", "", "Community ID, version 1 with seed 0; null without IP"),
        ("src_ip", "string", "", "Source: the first sender. For ARP, the sender's claimed address"),
        ("dst_ip", "string", "", "Destination. For ARP, the target address"),
        _count("src_port", "Source port; 0 where the protocol has none", ""),
        _count("dst_port", "Destination port; 0 where the protocol has none", ""),
        _count("protocol", "IP protocol number; -1 without IP", ""),
        _count("ether_type", "EtherType of the innermost link header; 0 where there is none", ""),
        _count("vlan_id", "Outermost VLAN of the first packet; 0 when untagged", ""),
        ("src_mac", "string", "", "MAC that the source used first in this row, or transmitter"),
        ("dst_mac", "string", "", "MAC that the destination used first in this row, or receiver"),
        ("conflicting_mac", "string", "", "MAC that stood in for an address bound to another"),
        _seconds("sensor_age_s", "Time since the first packet of the input, up to an hour"),
    ],
    "kdd": [
        _count("duration", "Age of the connection in whole seconds", "s"),
        ("protocol_type", "category", "", "Kind of traffic"),
        ("service", "category", "", "Service, by port or ICMP type"),
        ("flag", "category", "", "State of the connection"),
        ("src_bytes", "int64", "bytes", "Payload from the source since the connection began"),
        ("dst_bytes", "int64", "bytes", "Payload from the destination since the connection began"),
        _count("land", "Source and destination have the same address and port", "0/1"),
        _count("wrong_fragment", "IP fragments of an impossible size or offset"),
        _count("urgent", "Packets with URG since the connection began"),
        _count("count", f"New {_HOST}, up to 511", "connections"),
        _count("srv_count", f"New {_SERVICE}, up to 511", "connections"),
        _share("serror_rate", f"{_HOST} left half open"),
        _share("srv_serror_rate", f"{_SERVICE} left half open"),
        _share("rerror_rate", f"{_HOST} refused or reset"),
        _share("srv_rerror_rate", f"{_SERVICE} refused or reset"),
        _share("same_srv_rate", f"{_HOST} that use this service"),
        _share("diff_srv_rate", f"distinct services in {_HOST}; 0 for one"),
        _share("srv_diff_host_rate", f"distinct hosts in {_SERVICE}; 0 for one"),
        _count("dst_host_count", f"Number of {_PAST_HOST}", "connections"),
        _count("dst_host_srv_count", f"Number of {_PAST_SERVICE}", "connections"),
        _share("dst_host_same_srv_rate", f"{_PAST_HOST} that use this service"),
        _share("dst_host_diff_srv_rate", f"distinct services in {_PAST_HOST}; 0 for one"),
        _share("dst_host_same_src_port_rate", f"{_PAST_HOST} from this source port"),
        _share("dst_host_srv_diff_host_rate", f"distinct hosts in {_PAST_SERVICE}; 0 for one"),
        _share("dst_host_serror_rate", f"{_PAST_HOST} left half open"),
        _share("dst_host_srv_serror_rate", f"{_PAST_SERVICE} left half open"),
        _share("dst_host_rerror_rate", f"{_PAST_HOST} refused or reset"),
        _share("dst_host_srv_rerror_rate", f"{_PAST_SERVICE} refused or reset"),
    ],
    "cic": [
        ("duration_us", "float64", "us", "Time from the row's first packet to its last"),
        ("connection_age_us", "float64", "us", "Age of the connection at the row's last packet"),
        ("bytes_per_s", "float64", "bytes/s", "Payload rate, both ways"),
        ("packets_per_s", "float64", "1/s", "Packet rate, both ways"),
        ("down_up_ratio", "float64", "", "Packets from the destination per packet from the source"),
        *_spread("payload", "bytes", "payload size", "int32"),
        ("payload_variance", "float64", "bytes^2", "Variance of the payload size"),
        *_spread("gap", "us", "gap between packets"),
        *_spread("active", "us", "stretch of activity before a gap over 5 s"),
        *_spread("idle", "us", "gap over 5 s"),
        *(
            _count(f"{flag}_packets", f"Packets with {flag.upper()}")
            for flag in ("fin", "syn", "rst", "psh", "ack", "urg", "ece", "cwr")
        ),
        _count("retransmissions", "TCP retransmissions, both ways"),
        _count("icmp_type", "ICMP type of the row's first packet; -1 without ICMP", ""),
        _count("icmp_code", "ICMP code of the row's first packet; -1 without ICMP", ""),
        *_one_way("fwd", "source"),
        *_one_way("bwd", "destination"),
    ],
    "link": [
        _count("broadcast_packets", "Packets to a broadcast or multicast MAC"),
        _count("arp_requests", "ARP requests"),
        _count("arp_replies", "ARP replies"),
        _count("arp_unsolicited_replies", "ARP replies that nobody asked for"),
        _count("arp_gratuitous", "ARP announcements of the sender's own address"),
        _count("arp_sender_mismatches", "ARP packets that name a MAC other than their sender's"),
        _count("arp_conflicts", "ARP claims to an address that is bound to another MAC"),
        _count("binding_changes", "Times that an address moved to another MAC", "changes"),
        _count("mac_claimed_addresses", "Addresses one MAC claimed by ARP in 60 s, up to 4", ""),
        _count("src_mac_mismatches", "IP packets sent by a MAC that does not own their source"),
        _count("dst_mac_mismatches", "IP packets sent to a MAC that does not own their target"),
        _seconds("owner_silence_s", "How long the owner of a contested address had been silent"),
    ],
    "repetition": [
        _count("relayed_packets", "Packets seen again within 5 s from another MAC"),
        _count("altered_packets", "Packets seen again with a different payload"),
        _count("repeated_frames", "Frames identical to an earlier one, byte for byte"),
        _seconds("repeated_frame_age_s", "Longest time since a repeated frame was last seen"),
        _count("stale_segments", "TCP data that the receiver had already acknowledged"),
        _count("stale_timestamps", "Packets whose TCP timestamp is over 1000 ticks old"),
        _count("repeated_payloads", "Payloads that this connection has carried before"),
        _count("other_connection_payloads", "Payloads last seen on another connection"),
        _count("other_host_payloads", "Payloads that another host sent first"),
        _seconds("copied_payload_age_s", "Longest time since such a copied payload was last seen"),
        _count("sequence_gaps", "TCP segments that follow missing data"),
        _count("zero_windows", "Packets that say the receiver can take no more"),
        _count("unacknowledged_bytes", "Most TCP data in flight at the end of the row", "bytes"),
        _seconds("response_time_s", "Longest wait from the source's payload to the answer"),
    ],
    "host": [
        ("src_packets_per_s", "float32", "1/s", "Peak rate of all packets sent by the source"),
        ("dst_packets_per_s", "float32", "1/s", "Peak rate of all packets to the destination"),
        ("dst_bytes_per_s", "float32", "bytes/s", "Peak rate of all bytes to the destination"),
        ("src_flows_per_min", "float32", "1/min", "Connections that the source opened"),
        ("dst_flows_per_min", "float32", "1/min", "Connections opened to the destination"),
        ("src_new_pairs_per_min", "float32", "1/min", "Hosts and ports new to the source"),
        _count("dst_open_connections", "TCP connections open at the destination", "connections"),
        _count("new_pair", "The source uses this port of this host for the first time", "0/1"),
        _seconds("pair_age_s", "Time since the source first used this port of this host"),
        _seconds("src_ip_age_s", "Time since the source address first sent a packet"),
        _seconds("mac_age_s", "Time since the newest sending MAC in the row first appeared"),
        _seconds("silence_before_s", "Time since the connection's previous row"),
    ],
    "radio": [
        _count("wifi_beacons", "Beacons"),
        _count("wifi_probe_requests", "Probe requests"),
        _count("wifi_probe_responses", "Probe responses"),
        _count("wifi_authentications", "Authentication frames"),
        _count("wifi_associations", "Association and reassociation requests and responses"),
        _count("wifi_deauthentications", "Deauthentication frames"),
        _count("wifi_disassociations", "Disassociation frames"),
        _count("wifi_unprotected_disconnects", "Those of the last two that anyone could forge"),
        _count("wifi_actions", "Action frames"),
        _count("wifi_control_frames", "Control frames, such as acknowledgements"),
        _count("wifi_data_frames", "802.11 data frames"),
        _count("wifi_protected_frames", "Encrypted 802.11 frames"),
        _count("wifi_retries", "802.11 frames sent again"),
        _count("wifi_sequence_jumps", "Management frames out of step with their transmitter"),
        _count("wifi_new_bssid_frames", "Adverts for a known network from a new access point"),
        _count("wifi_advert_changes", "Adverts with a changed channel or security setting"),
        _count("wifi_ssid_access_points", "Access points that have advertised this network", ""),
        _count("wifi_signal_dbm", "Strongest signal; 0 when the capture gives none", "dBm"),
        _count("eapol_frames", "Frames of WPA and 802.1X handshakes"),
    ],
    "grid": [
        _count("grid_messages", "Messages of a grid protocol", "messages"),
        _count("grid_function_code", "Code of the last write, or else last request; or -1", ""),
        _count("grid_distinct_functions", "Different function codes or message types", ""),
        _count("grid_reads", "Requests to read or interrogate", "messages"),
        _count("grid_writes", "Requests to write, set or operate", "messages"),
        _count("grid_management", "Requests to start, stop, restart or diagnose", "messages"),
        _count("grid_exceptions", "Errors and refusals", "messages"),
        _count("grid_malformed", "Payloads that break the protocol of their connection"),
        _count("grid_sequence_regressions", "Message counters or clocks going back", "messages"),
        _count("grid_sequence_jumps", "Message counters that skip, or start late", "messages"),
        _count("grid_second_master", "The client is not this device's usual master", "0/1"),
        ("second_master_writes_per_min", "float32", "1/min", "Writes by such clients to it"),
        ("reading_jump", "float32", "", "Largest change in a reading, over its usual change"),
        _count("modbus_quantity", "Registers and coils asked for", ""),
        _count("modbus_new_targets", "Units and addresses new to this client", "messages"),
        _count("mqtt_connects", "MQTT logins", "messages"),
        _count("mqtt_publishes", "MQTT publications", "messages"),
        _count("mqtt_subscribes", "MQTT subscriptions", "messages"),
        _count("mqtt_borrowed_names", "Topics and client ids of another host", "messages"),
        _share("mqtt_reading_shift", "its level by which a reading has stepped and stayed"),
        _count("mqtt_other_words", "The names in a publication are not its topic's usual", "0/1"),
        _count("http_requests", "HTTP requests", "messages"),
        _count("http_auth_failures", "HTTP answers 401 and 403", "messages"),
        _count("http_errors", "Other HTTP answers from 400 up", "messages"),
    ],
    "report": [
        _count("report_numbers", "How many of the columns below are filled", ""),
        *((f"report_{n}", "float32", "", f"Number {n}") for n in range(1, REPORT_NUMBERS + 1)),
    ],
    "truth": [
        ("label", "string", "", "Label of the row's strongest packet"),
        ("role", "string", "", "Role of the row's strongest packet"),
        ("attack_id", "string", "", "Attack behind the row's strongest packet; null when normal"),
        ("attack_fraction", "float64", "share", "Share of packets whose role is not `normal`"),
    ],
}

FEATURES: Final[dict[str, Feature]] = {
    name: Feature(name, group, type_, unit, description)
    for group, entries in _TABLE.items()
    for name, type_, unit, description in entries
}
"""Every column of the `all` set by name, in order."""


def names(*groups: Group) -> list[str]:
    """The columns of the given groups, in order."""
    return [feature.name for feature in FEATURES.values() if feature.group in groups]


SIGNS: Final = names("link", "repetition", "host", "radio", "grid")
"""What this engine says of a row's traffic, and no public data set does."""
INPUTS: Final = [*names("kdd", "cic"), *SIGNS]
"""The columns that a model may read."""
