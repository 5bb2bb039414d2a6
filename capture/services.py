"""Service names: NSL-KDD's own, plus the grid's, which would otherwise all read as `private`."""

from typing import Final

# fmt: off
TCP_SERVICES: Final = {
    5: "rje", 7: "echo", 9: "discard", 11: "systat", 13: "daytime", 15: "netstat", 20: "ftp_data",
    21: "ftp", 22: "ssh", 23: "telnet", 25: "smtp", 37: "time", 42: "name", 43: "whois",
    53: "domain", 57: "mtp", 70: "gopher", 71: "remote_job", 79: "finger", 80: "http", 84: "ctf",
    87: "link", 95: "supdup", 101: "hostnames", 102: "iso_tsap", 105: "csnet_ns", 109: "pop_2",
    110: "pop_3", 111: "sunrpc", 113: "auth", 117: "uucp_path", 119: "nntp", 137: "netbios_ns",
    138: "netbios_dgm", 139: "netbios_ssn", 143: "imap4", 150: "sql_net", 175: "vmnet", 179: "bgp",
    194: "IRC", 210: "Z39_50", 389: "ldap", 433: "nnsp", 443: "http_443", 512: "exec",
    513: "login", 514: "shell", 515: "printer", 520: "efs", 530: "courier", 540: "uucp",
    543: "klogin", 544: "kshell", 2784: "http_2784", 5190: "aol", 6000: "X11", 6667: "IRC",
    8001: "http_8001", 8080: "http",
    502: "modbus", 1883: "mqtt", 2404: "iec104", 4712: "c37118", 4713: "c37118", 8883: "mqtt_tls",
    20000: "dnp3",
}
UDP_SERVICES: Final = {
    53: "domain_u", 67: "dhcp", 68: "dhcp", 69: "tftp_u", 123: "ntp_u", 546: "dhcp", 547: "dhcp",
    502: "modbus", 4712: "c37118", 4713: "c37118", 20000: "dnp3",
}
# fmt: on
ICMP_SERVICES: Final = {0: "ecr_i", 3: "urp_i", 5: "red_i", 8: "eco_i", 13: "tim_i", 14: "tim_i"}
ICMPV6_SERVICES: Final = {1: "urp_i", 128: "eco_i", 129: "ecr_i", 137: "red_i"}

SERVICES: Final = tuple(
    dict.fromkeys(
        [
            *("other", "private", "oth_i", "urh_i", "arp", "eapol"),
            *("wifi_management", "wifi_control", "wifi_data"),
            *TCP_SERVICES.values(),
            *UDP_SERVICES.values(),
            *ICMP_SERVICES.values(),
        ]
    )
)
