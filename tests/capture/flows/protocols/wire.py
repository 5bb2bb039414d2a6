"""Each protocol's messages, built from its standard. Nothing here is ever sent."""

import binascii
import struct

from tests.capture.flows.samples import modbus as modbus
from tests.capture.flows.traffic import Talk, ethernet, extract, pcap, spaced


def iec104(number, type_id, cause, objects, count=1, station=7):
    body = struct.pack("<HHBBBxH", number << 1, 0, type_id, count, cause, station) + objects
    return bytes([0x68, len(body)]) + body


def at(address, value):
    return address.to_bytes(3, "little") + value


def _with_dnp3_crc(block):
    crc = 0
    for byte in block:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0xA6BC if crc & 1 else 0)
    return block + (crc ^ 0xFFFF).to_bytes(2, "little")


def dnp3(number, code, objects=b"", outstation=10, piece=249):
    """The link frames of one fragment."""
    asks = code < 129
    fragment = bytes([0xC0 | number, code]) + (b"" if asks else bytes(2)) + objects
    ends = (outstation, 1) if asks else (1, outstation)
    frames = []
    for start in range(0, len(fragment), piece):
        header = 0x40 * (start == 0) | 0x80 * (start + piece >= len(fragment)) | len(frames) % 64
        data = bytes([header]) + fragment[start : start + piece]
        blocks = [struct.pack("<4BHH", 5, 0x64, 5 + len(data), 0xC4 if asks else 0x44, *ends)]
        blocks += [data[place : place + 16] for place in range(0, len(data), 16)]
        frames.append(b"".join(map(_with_dnp3_crc, blocks)))
    return frames


def mqtt(first, body):
    size, length = len(body), b""
    while size > 127:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return bytes([first]) + length + bytes([size]) + body


def string(text):
    data = text if isinstance(text, bytes) else text.encode()
    return len(data).to_bytes(2) + data


def login(level=4):
    return mqtt(
        0x10, string("MQTT") + bytes([level, 2, 0, 60]) + b"\0" * (level == 5) + string("m")
    )


def publish(topic, payload, properties=None):
    extra = b"" if properties is None else bytes([len(properties)]) + properties
    return mqtt(0x30, string(topic) + extra + payload.encode())


def c37118(kind, body, second=1, stream=7, version=1):
    frame = (
        struct.pack("!BBHHII", 0xAA, kind << 4 | version, 16 + len(body), stream, second, 0) + body
    )
    return frame + binascii.crc_hqx(frame, 0xFFFF).to_bytes(2)


def c37118_configuration(form, kind=3):
    """Unit 9 at 50 Hz, with a phasor at 0.5 V a step, an analogue channel and a digital word."""
    names = ["VA", "P", *(f"D{n}" for n in range(16))]
    counts = struct.pack("!4H", form, 1, 1, 1)
    if kind == 5:
        station, *rest = (bytes([len(name)]) + name.encode() for name in ["PMU", *names])
        scales = struct.pack("!I4fI3fc2i", 0, 0.5, 0, 1, 0, 0, 0, 0, 0, b"M", 0, 0)
        head = bytes(2) + struct.pack("!IH", 10**6, 1) + station + (9).to_bytes(2) + bytes(16)
    else:
        station, *rest = (name.ljust(16).encode() for name in ["PMU", *names])
        scales = struct.pack("!3I", 50_000, 1, 0)
        head = struct.pack("!IH", 10**6, 1) + station + (9).to_bytes(2)
    body = head + counts + b"".join(rest) + scales + struct.pack("!3H", 1, 0, 50)
    return c37118(kind, body, version=2 if kind == 5 else 1)


def ber(tag, *parts):
    body = b"".join(part.encode() if isinstance(part, str) else part for part in parts)
    length = bytes([len(body)]) if len(body) < 128 else b"\x82" + len(body).to_bytes(2)
    return bytes([tag]) + length + body


def single(value):
    return ber(0x87, b"\x08" + struct.pack("!f", value))


def mms(pdu, piece=10**4):
    """The TPKT packets of one message."""
    data = b"\1\0\1\0" + ber(0x61, ber(0x30, b"\2\1\3", ber(0xA0, pdu)))
    parts = [data[start : start + piece] for start in range(0, len(data), piece)]
    return b"".join(
        struct.pack("!HH3B", 0x300, 7 + len(part), 2, 0xF0, 0x80 * (place == len(parts))) + part
        for place, part in enumerate(parts, 1)
    )


def variables(*items):
    names = (ber(0xA1, ber(0x1A, "IED"), ber(0x1A, item)) for item in items)
    return ber(0xA0, *(ber(0x30, ber(0xA0, name)) for name in names))


def _on_the_bus(ether_type, pdu):
    return ethernet(1, 0xFF, ether_type, struct.pack("!HH4x", 1, 8 + len(pdu)) + pdu + bytes(6))


def goose(state, sequence, *values, block="IED/LLN0$GO$a"):
    head = [ber(0x80, block), b"\x81\1\x64", ber(0x82, "set"), ber(0x84, bytes(8))]
    numbers = [ber(0x85, state.to_bytes(2)), ber(0x86, sequence.to_bytes(2)), b"\x88\1\1"]
    data = [ber(0x8A, bytes([len(values)])), ber(0xAB, *values)]
    return _on_the_bus(0x88B8, ber(0x61, *head, *numbers, *data))


def sampled_values(count):
    fields = [ber(0x80, "MU1"), ber(0x82, count.to_bytes(2)), ber(0x83, bytes(4)), b"\x85\1\0"]
    unit = ber(0x30, *fields, ber(0x87, bytes(64)))
    return _on_the_bus(0x88BA, ber(0x60, b"\x80\1\1", ber(0xA2, unit)))


def frames_of(port, turns, *, midway=False):
    """A segment for each turn: (0 from the client or 1 from the server, bytes)."""
    talk = Talk(port=port)
    return ([] if midway else talk.open()) + [talk.send(*turn) for turn in turns]


def readings_of(frames, **options):
    table = extract(pcap(spaced(frames, step=1e-4), **options), columns="readings")[0]
    columns = (table[name].to_pylist() for name in ("unit", "point", "value", "kind"))
    return list(zip(*columns, strict=True))


def counts_of(frames, **options):
    """The totals of the `grid_` counts that are not zero."""
    table = extract(pcap(spaced(frames, step=1e-4), **options))[0]
    names = [n for n in table.column_names if n.startswith("grid_") and "function" not in n]
    totals = {name.removeprefix("grid_"): sum(table[name].to_pylist()) for name in names}
    return {name: total for name, total in totals.items() if total}
