"""One sample of every header and message that the engine parses."""

import struct

from scapy.contrib.erspan import ERSPAN_II, ERSPAN_III
from scapy.contrib.mpls import MPLS, EoMCW
from scapy.contrib.mqtt import MQTT, MQTTConnack, MQTTConnect, MQTTPublish
from scapy.layers import dot11, inet6
from scapy.layers.inet import IP, UDP, IPOption_NOP, fragment
from scapy.layers.l2 import GRE, LLC, SNAP, CookedLinux, CookedLinuxV2, Dot1AD, Dot1Q, Dot3, Ether
from scapy.layers.ppp import PPP, PPPoE
from scapy.layers.vxlan import VXLAN

from tests.capture.flows.traffic import BROADCAST, Talk, arp, ip, mac

DATAGRAM = UDP(sport=40000, dport=40001) / bytes(30)
V4, V6 = IP(src="10.0.0.1", dst="10.0.0.2"), inet6.IPv6(src="2001:db8::1", dst="2001:db8::2")
ETHER = Ether(src=mac(1), dst=mac(2))
WIFI = dot11.Dot11(type=2, FCfield=1, addr1=mac(9), addr2=mac(1), addr3=mac(2))
QOS = dot11.Dot11(type=2, subtype=8, FCfield=2, addr1=mac(2), addr2=mac(9), addr3=mac(1))
SNAPPED = LLC() / SNAP()
RADIO = dot11.RadioTap(present="TSFT+Flags+Rate+Channel+dBm_AntSignal", dBm_AntSignal=-61)
EXTENSIONS = (
    inet6.IPv6ExtHdrHopByHop() / inet6.IPv6ExtHdrRouting() / inet6.IPv6ExtHdrDestOpt()
) / inet6.IPv6ExtHdrFragment()
MIRROR = Ether(src=mac(7), dst=mac(8)) / IP(src="10.0.9.7", dst="10.0.9.8")
# Four addresses, and a mesh header that names the two ends outside the mesh.
MESH = bytes([0x88, 3, 0, 0]) + bytes(6 * [8] + 6 * [7] + 6 * [8] + [0, 0] + 6 * [7] + [0, 1])
MESH += bytes([2, 31, 0, 0, 0, 0]) + bytes(ETHER)[:12]
PPI = struct.pack("<BBHIHH8xH8xbb", 0, 0, 32, 105, 2, 20, 0, -61, -95)

# The same datagram in every wrapping, by name: its link type and its frame.
WRAPPINGS = {
    "ethernet": (1, ETHER / V4 / DATAGRAM),
    "ip options": (1, ETHER / IP(src=V4.src, dst=V4.dst, options=[IPOption_NOP()] * 8) / DATAGRAM),
    "offloaded": (1, ETHER / IP(src=V4.src, dst=V4.dst, len=0) / DATAGRAM),
    "offloaded ipv6": (1, ETHER / inet6.IPv6(src=V6.src, dst=V6.dst, plen=0) / DATAGRAM),
    "ipv6 extensions": (1, ETHER / V6 / EXTENSIONS / DATAGRAM),
    "vlan": (1, ETHER / Dot1Q(vlan=7) / V4 / DATAGRAM),
    "qinq": (1, ETHER / Dot1AD(vlan=7) / Dot1Q(vlan=8) / V6 / DATAGRAM),
    "snap": (1, Dot3(src=mac(1), dst=mac(2)) / SNAPPED / V4 / DATAGRAM),
    "mpls": (1, ETHER / MPLS(s=0) / MPLS() / V6 / DATAGRAM),
    "pseudowire": (1, ETHER / MPLS() / EoMCW() / ETHER / V4 / DATAGRAM),
    "pppoe": (1, ETHER / Dot1Q() / PPPoE() / PPP(b"\x00\x21" + bytes(V4 / DATAGRAM))),
    "cooked": (113, CookedLinux(lladdrlen=6) / V4 / DATAGRAM),
    "cooked v2": (276, CookedLinuxV2(lladdrlen=6) / V6 / DATAGRAM),
    "raw": (101, V4 / DATAGRAM),
    "raw ipv6": (229, V6 / DATAGRAM),
    "null": (0, b"\x1e\0\0\0" + bytes(V6 / DATAGRAM)),
    "null with a type": (0, b"\x0f\0\x08\0" + bytes(V4 / DATAGRAM)),
    "loop": (108, b"\0\0\0\x02" + bytes(V4 / DATAGRAM)),
    "802.11": (105, WIFI / SNAPPED / V4 / DATAGRAM),
    "ppi": (192, PPI + bytes(WIFI / SNAPPED / V4 / DATAGRAM)),
    "802.11s": (105, MESH + bytes(SNAPPED / V4 / DATAGRAM)),
    "gre": (1, MIRROR / GRE(key_present=1, proto=0x6558) / ETHER / V4 / DATAGRAM),
    "erspan 1": (1, MIRROR / GRE(proto=0x88BE) / bytes(ETHER / V4 / DATAGRAM)),
    "erspan 2": (1, MIRROR / GRE(seqnum_present=1) / ERSPAN_II() / ETHER / V4 / DATAGRAM),
    "erspan 3": (1, MIRROR / GRE(seqnum_present=1) / ERSPAN_III() / ETHER / V6 / DATAGRAM),
    "vxlan": (1, MIRROR / UDP(sport=50000, dport=4789) / VXLAN(flags=8) / ETHER / V4 / DATAGRAM),
    "radiotap": (127, RADIO / QOS / dot11.Dot11QoS() / SNAPPED / V4 / DATAGRAM),
}
FRAGMENTS = {
    4: [ETHER / part for part in fragment(V4 / DATAGRAM / bytes(3000), 1000)],
    6: [ETHER / part for part in inet6.fragment6(V6 / DATAGRAM / bytes(3000), 1000)],
}


def management(subtype, sender, receiver=BROADCAST, body=bytes(2), *, number=0, flags=0):
    header = dot11.Dot11(
        subtype=subtype, FCfield=flags, addr1=mac(receiver), addr2=mac(sender), SC=number << 4
    )
    return bytes(RADIO / header) + body


def beacon(sender, ssid=b"grid", *, channel=1, secure=True, number=0):
    body = struct.pack("<QHH", number, 100, 0x11 if secure else 0x01)
    body += bytes([0, len(ssid)]) + ssid + bytes([3, 1, channel])
    return management(8, sender, body=body + (b"\x30\x02\x01\x00" * secure), number=number)


def modbus(transaction, code, body=b"\0\0\0\2", unit=1):
    return struct.pack("!HHHBB", transaction, 0, 2 + len(body), unit, code) + body


def registers(transaction, *values):
    return modbus(transaction, 4, struct.pack(f"!B{len(values)}H", 2 * len(values), *values))


def iec104(number, type_id, cause):
    return struct.pack("<BBHHBBBBH4x", 0x68, 14, number << 1, 0, type_id, 1, cause, 0, 1)


def dnp3(number, code, body=bytes(2)):
    data = bytes([0xC0, 0xC0 | number, code]) + body
    blocks = b"".join(data[at : at + 16] + bytes(2) for at in range(0, len(data), 16))
    return bytes([5, 0x64, 5 + len(data), 0xC4, 1, 0, 2, 0, 0, 0]) + blocks


def c37118(kind, second, word):
    return struct.pack("!BBHHIIHH", 0xAA, kind << 4 | 1, 18, 1, second, 0, word, 0)


def publish(topic, text):
    return bytes(MQTT(QOS=1) / MQTTPublish(topic=topic, msgid=1, value=text))


def connect(client):
    return bytes(MQTT() / MQTTConnect(protoname="MQTT", protolevel=4, clientId=client))


def talk(port, *messages, **ends):
    """A connection's frames. Each message is (0 from the client or 1 from the server, bytes)."""
    connection = Talk(port=port, **ends)
    return connection.open() + [connection.send(*message) for message in messages]


NUMBERS = (1000, 2, 40000)
_FLOATS = b"".join(struct.pack("<3xfx", number) for number in NUMBERS)
_ANALOGUES = b"".join(struct.pack("<Bi", 1, number) for number in NUMBERS)
REPORTS = {
    502: [(0, modbus(1, 4)), (1, registers(1, *NUMBERS))],
    1883: [(0, publish("m", '{"id":"m1","a":1000,"b":2.0,"c": 40000}'))],
    2404: [(1, struct.pack("<BBHHBBBBH", 0x68, 34, 0, 0, 13, 3, 1, 0, 1) + _FLOATS)],
    20000: [(1, dnp3(0, 129, bytes([0, 0, 30, 1, 0, 0, 2]) + _ANALOGUES))],
}
DIALOGUES = {
    502: [
        (0, modbus(1, 4) + modbus(2, 6)),
        (1, registers(1, 10, 20) + modbus(2, 0x86, b"\2")),
        (0, modbus(3, 4)),
        (1, registers(3, 10, 20)),
        (0, modbus(1, 8)),
    ],
    1883: [
        (0, connect("meter")),
        (1, bytes(MQTT() / MQTTConnack(retcode=5))),
        (0, publish("meters/1", '{"v": -1.5,"pad":"' + "x" * 200 + '"}') + b"\xc0\0"),
        (0, b"\x82\x06\0\1\0\1#\0"),
    ],
    2404: [
        (0, b"\x68\x04\x07\0\0\0" + iec104(0, 100, 6) + iec104(1, 45, 6)),
        (1, iec104(0, 45, 0x47) + iec104(5, 13, 3)),
    ],
    20000: [(0, dnp3(0, 1) + dnp3(1, 5, bytes(30)) + dnp3(2, 13)), (1, dnp3(2, 129, b"\0\1"))],
    4712: [(0, c37118(4, 9, 2) + c37118(4, 9, 5)), (1, c37118(0, 9, 0) + c37118(0, 8, 0x8000))],
    80: [
        (way, text)
        for status in (b"401", b"403", b"404", b"200")
        for way, text in enumerate([b"POST /login HTTP/1.1", b"HTTP/1.1 " + status + b" X"])
    ],
}


def everything():
    """Lists of frames that belong together, each with its link type."""
    groups = [(link_type, [frame]) for link_type, frame in WRAPPINGS.values()]
    groups += [(1, frames[::-1] + frames) for frames in FRAGMENTS.values()]
    groups += [
        (1, talk(port, *messages)) for port, messages in (*DIALOGUES.items(), *REPORTS.items())
    ]
    groups += [(1, [arp(1, 1, 2), arp(2, 2, 1), ip(1, 2, 1, b"\x08" + bytes(9))])]
    groups += [(127, [beacon(9), management(12, 9, 1), bytes(RADIO) + b"\xd4" + bytes(9)])]
    return [(link_type, [bytes(frame) for frame in frames]) for link_type, frames in groups]
