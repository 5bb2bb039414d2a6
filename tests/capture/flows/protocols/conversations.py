"""A conversation in each protocol, and what it says. The contract suite runs them all."""

import struct
from typing import NamedTuple

from tests.capture.flows.protocols.wire import (
    at,
    ber,
    c37118,
    c37118_configuration,
    dnp3,
    frames_of,
    goose,
    iec104,
    login,
    mms,
    modbus,
    mqtt,
    publish,
    sampled_values,
    single,
    variables,
)


class Conversation(NamedTuple):
    """Each turn is (0 from the client or 1 from the server, a message). Without IP, a frame."""

    port: int | None
    turns: list
    counts: dict
    readings: list

    def frames(self):
        return frames_of(self.port, self.turns) if self.port else self.turns


def reports(unit, **values):
    return [(unit, point, value, "report") for point, value in values.items()]


def numbered(unit, prefix, first, *values):
    return reports(unit, **{f"{prefix}{first + n}": value for n, value in enumerate(values)})


def commands(readings):
    return [(*reading[:3], "command") for reading in readings]


_CROB = bytes([12, 1, 0x17, 1, 3, 0x41, 1]) + bytes(8)
_ANALOGUES = bytes([30, 1, 0, 0, 59]) + b"".join(struct.pack("<Bi", 1, -n) for n in range(60))
_REPORT = [
    *(ber(0x8A, "rcb"), ber(0x84, b"\6\x40\0"), ber(0x86, b"\5"), ber(0x84, b"\4\x50")),
    *(single(1.5), ber(0xA2, ber(0x83, b"\xff"), ber(0x91, bytes(8)))),
]

CONVERSATIONS = {
    "modbus": Conversation(
        502,
        [
            (0, modbus(900, 3, struct.pack("!HH", 10, 2))),
            (0, modbus(5, 1, struct.pack("!HH", 0, 3), unit=2)),
            (0, modbus(77, 4, struct.pack("!HH", 9, 1))),
            (1, modbus(5, 1, b"\1\5", unit=2)),
            (1, modbus(77, 0x84, b"\2")),
            (1, modbus(900, 3, struct.pack("!B2H", 4, 65535, 7))),
            (0, modbus(6, 16, struct.pack("!HHB2H", 4, 2, 4, 1, 2))),
            (0, modbus(7, 15, struct.pack("!HHBB", 8, 2, 1, 2))),
            (0, modbus(9, 5, struct.pack("!HH", 1, 0xFF00))),
            (1, modbus(9, 5, struct.pack("!HH", 1, 0xFF00))),
        ],
        {"messages": 10, "reads": 3, "writes": 3, "exceptions": 1},
        numbered("2", "coil:", 0, 1, 0, 1)
        + numbered("1", "holding:", 10, 65535, 7)
        + commands(numbered("1", "holding:", 4, 1, 2) + numbered("1", "coil:", 8, 0, 1))
        + commands(numbered("1", "coil:", 1, 1)),
    ),
    "iec104": Conversation(
        2404,
        [
            (0, b"\x68\x04\x07\0\0\0"),
            (1, b"\x68\x04\x0b\0\0\0"),
            (0, iec104(0, 100, 6, at(0, b"\x14"))),
            (1, iec104(0, 11, 20, at(70000, struct.pack("<hxhx", -5, 6)), count=0x82)),
            (1, iec104(1, 36, 3, at(1, struct.pack("<f8x", 2.5)) + at(9, bytes(12)), count=2)),
            (0, iec104(1, 46, 6, at(5, b"\x82"))),
            (1, iec104(2, 46, 0x47, at(5, b"\x82"))),
        ],
        {"messages": 7, "reads": 1, "writes": 1, "management": 1, "exceptions": 1},
        numbered("7", "", 70000, -5, 6)
        + reports("7", **{"1": 2.5, "9": 0})
        + commands(numbered("7", "", 5, 2)),
    ),
    "dnp3": Conversation(
        20000,
        [
            (0, *dnp3(0, 1, bytes([60, 1, 6]))),
            *((1, frame) for frame in dnp3(0, 129, bytes([1, 1, 0, 4, 6, 5]) + _ANALOGUES)),
            (0, *dnp3(9, 5, _CROB + b"\0", outstation=11)),
            (1, *dnp3(9, 129, _CROB + b"\4", outstation=11)),
            (0, *dnp3(1, 13)),
        ],
        {"messages": 6, "reads": 1, "writes": 1, "management": 1, "exceptions": 1},
        numbered("10", "BI:", 4, 1, 0, 1)
        + numbered("10", "AI:", 0, *range(0, -60, -1))
        + commands(numbered("11", "BO:", 3, 0x41)),
    ),
    "mqtt": Conversation(
        1883,
        [
            (0, login(5)),
            (1, mqtt(0x20, bytes(3))),
            (
                0,
                publish(
                    "a/b", '{"t":"12:00:05","e":{"v":-2.5e2,"on":true},"i":[1,2]}', b"\x23\0\1"
                ),
            ),
            (0, publish("", '{"pad":"' + "x" * 200 + '","v":3}', b"\x23\0\1")),
            (0, mqtt(0xC0, b"")),
            (0, publish("c", " 21.5\n", b"")),
        ],
        {"messages": 6},
        reports("a/b", **{"e.v": -250, "e.on": 1, "i.0": 1, "i.1": 2, "v": 3})
        + reports("c", value=21.5),
    ),
    "c37118": Conversation(
        4712,
        [
            (0, c37118(4, b"\0\5")),
            (1, c37118_configuration(1)),
            (0, c37118(4, b"\0\2")),
            (1, c37118(0, struct.pack("!HHh3hH", 0, 460, -5000, 25, 50, -3, 9))),
        ],
        {"messages": 4, "reads": 1, "management": 1},
        reports("9", **{"VA.magnitude": 230, "VA.angle": -0.5}, frequency=50.025, rocof=0.5, P=-3)
        + numbered("9", "digital:", 0, 9),
    ),
    "mms": Conversation(
        102,
        [
            (0, mms(ber(0xA0, b"\2\1\1", ber(0xA4, ber(0xA1, variables("A$f", "B", "C")))))),
            (
                1,
                mms(
                    ber(
                        0xA1,
                        b"\2\1\1",
                        ber(0xA4, ber(0xA1, single(50), b"\x80\1\x0a", ber(0xA2, b"\x85\1\xfe"))),
                    ),
                    piece=20,
                ),
            ),
            (0, mms(ber(0xA0, b"\2\1\2", ber(0xA5, variables("D"), ber(0xA0, b"\x83\1\1"))))),
            (1, mms(ber(0xA3, ber(0xA0, ber(0xA1, ber(0x80, "RPT")), ber(0xA0, *_REPORT))))),
        ],
        {"messages": 4, "reads": 1, "writes": 1, "exceptions": 1},
        reports("IED", **{"A$f": 50, "C.0": -2})
        + commands(reports("IED", D=1))
        + reports("rcb", **{"1": 1.5, "3.0": 1}),
    ),
    "goose": Conversation(
        None,
        [
            goose(1, 7, b"\x83\1\0", ber(0xA2, single(2), b"\x84\2\6\x80")),
            goose(2, 0, b"\x83\1\xff"),
            goose(1, 8, b"\x86\2\0\xff"),
            goose(9, 0),
        ],
        {"messages": 4, "sequence_regressions": 1, "sequence_jumps": 1},
        reports("IED/LLN0$GO$a", **{"0": 0, "1.0": 2, "1.1": 2})
        + reports("IED/LLN0$GO$a", **{"0": 1})
        + reports("IED/LLN0$GO$a", **{"0": 255}),
    ),
    "sampled_values": Conversation(
        None,
        [sampled_values(count) for count in (3996, 3997, 3998, 3999, 0, 1, 2, 3, 50)],
        {"messages": 9, "sequence_jumps": 1},
        [],
    ),
}
