"""Messages and values against tshark's: of public captures, and of every type that we list."""

import lzma
import math
import random
import re
import shutil
import struct
import subprocess
from collections import Counter
from xml.etree import ElementTree

import pytest

from capture.protocols import dnp3_objects, iec104
from tests.capture.flows.protocols import wire
from tests.capture.flows.protocols.conversations import CONVERSATIONS
from tests.capture.flows.traffic import extract, pcap, spaced

pytestmark = pytest.mark.skipif(not shutil.which("tshark"), reason="tshark is not installed")

LAYERS = "mbtcp modbus iec60870_104 iec60870_asdu dnp3 mqtt synphasor goose sv mms"
MESSAGES = {"mbtcp", "iec60870_104", "dnp3", "mqtt", "synphasor", "goose", "sv", "mms"}
NUMBER = r"-?\d+\.?\d*(?:e[-+]?\d+)?"


def attributes(field):
    """Since 4.2, tshark shows a flag as a word."""
    text = field.get("show")
    return field.attrib | {"show": {"True": "1", "False": "0"}.get(text, text)}


def layers(path):
    """Each of our protocols' layers, with its frame's source port and its fields in order."""
    command = ["tshark", "-n", "-r", path, "-T", "pdml", "-J", LAYERS]
    command += ["-d", "tcp.port==20001,dnp3", "-o", "tcp.reassemble_out_of_order:TRUE"]
    # Without the connection's opening, tshark cannot know that these contexts are MMS.
    command += ["-o", 'uat:pres_context_list:"3","1.0.9506.2.3"']
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as tshark:
        for _, element in ElementTree.iterparse(tshark.stdout):
            if element.tag == "packet":
                for layer in element.iter("proto"):
                    if layer.get("name") in LAYERS.split():
                        yield layer.get("name"), list(map(attributes, layer.iter("field")))
                element.clear()
    assert tshark.returncode == 0


def shown(fields, name):
    return [field["show"] for field in fields if field["name"] == name]


def pairs(fields, indices, values):
    """Each value, with the last index before it."""
    index = None
    for field in fields:
        if field["name"] in indices:
            index = int(field["show"])
        elif field["name"] in values:
            yield index, float(field["show"])


def modbus(fields):
    (code,), is_answer = (
        map(int, shown(fields, "modbus.func_code")),
        shown(fields, "modbus.request_frame"),
    )
    first, data = shown(fields, "modbus.reference_num"), shown(fields, "modbus.data")
    if code in (5, 6, 15) and is_answer:
        return []
    if code in (5, 6, 15) and data:  # Newer versions show these as any other value.
        raw = bytes.fromhex(data[0].replace(":", ""))
        if code == 15:
            bits = range(int(*shown(fields, "modbus.bit_cnt")))
            return [(int(*first) + n, raw[n // 8] >> n % 8 & 1) for n in bits]
        return [(int(*first), raw[0] & 1 if code == 5 else int.from_bytes(raw))]
    if not is_answer and code not in (5, 6, 15, 16):
        return []  # tshark numbers the registers of an answer from 0 if it saw no request.
    names = ("modbus.regnum16", "modbus.bitnum"), ("modbus.regval_uint16", "modbus.bitval")
    return pairs(fields, *names)


def asdu(fields):
    heading = ("typeid", "causetx", "nega")
    number = {name: int(*shown(fields, f"iec60870_asdu.{name}")) for name in heading}
    if number["nega"] or (number["typeid"] >= 45 and number["causetx"] != 6):
        return []
    names = ["siq.spi", "diq.dpi", "vti.v", "sco.on", "dco.on", "rco.up", "bcr.count"]
    names += ["float", "normval", "scalval"]
    for field in fields:
        if field["name"] == "iec60870_asdu.bitstring":  # tshark shows the bytes in their order.
            field |= {
                "name": "iec60870_asdu.float",
                "show": int.from_bytes(bytes.fromhex(field["value"]), "little"),
            }
    return pairs(fields, ["iec60870_asdu.ioa"], [f"iec60870_asdu.{name}" for name in names])


def dnp3(fields):
    asks, index = shown(fields, "dnp3.al.func") not in (["129"], ["130"]), None
    group = 0
    for field in fields:
        name = field["name"].removeprefix("dnp3.al.")
        if name == "obj":
            group = int(field["show"], 16) >> 8
        elif name in ("index", "point_index"):
            index = int(field["show"])
        elif (group in (12, 41) and not asks) or group in (13, 34, 43, 80):
            continue
        elif name == "ctl.op" or field["name"] == "dnp3.ctl.op":
            yield index, int(field["unmaskedvalue"], 16)
        elif group in (3, 4) and name == "biq.b7":  # tshark has no field for both bits.
            yield index, int(field["unmaskedvalue"], 16) >> 6
        elif name in ("bit", "2bit", "biq.b7", "boq.b7", "cnt") or re.match(r"ana(out)?\.", name):
            yield index, float(field["show"])


def synphasor(fields):
    for field in fields:
        name, text = field["name"].removeprefix("synphasor."), field.get("showname", "")
        if name == "phasor":
            magnitude, degrees = re.findall(NUMBER, text.rsplit('"', 1)[1])[:2]
            yield from ((None, float(magnitude)), (None, math.radians(float(degrees))))
        elif name in ("actual_frequency_value", "rate_change_frequency"):
            yield None, float(field["show"])
        elif name == "frequency_deviation_from_nominal":
            yield None, float(re.findall(NUMBER, text)[-1])
        elif name == "analog_value":
            yield None, float(re.findall(NUMBER, text.rsplit('"', 1)[1])[0])
        elif name == "digital_status_word":
            yield None, int(field["value"], 16)


def data_set(fields):
    for field in fields:
        name, raw = (
            field["name"].split(".")[-1],
            bytes.fromhex(field.get("value", "")) if len(field.get("value", "")) % 2 == 0 else b"",
        )
        if name == "padding":
            padding = int(field["show"])
        elif name in ("boolean", "integer", "unsigned"):
            yield None, float(field["show"])
        elif name == "floating_point":
            yield None, struct.unpack("!f", raw[1:])[0]
        elif name in ("bit_string", "data_bit-string") and 0 < len(raw) <= 4:
            yield None, int.from_bytes(raw) >> padding


def mms(fields):
    """A report's header and its reasons are no readings, so only floats are compared."""
    return data_set([field for field in fields if field["name"] == "mms.floating_point"])


def mqtt(fields):
    texts = [
        bytes.fromhex(each.replace(":", "")).decode("latin-1") for each in shown(fields, "mqtt.msg")
    ]
    return [(None, float(text)) for text in texts if re.fullmatch(NUMBER, text)]


VALUES = {
    "modbus": ("modbus", modbus),
    "iec60870_asdu": ("iec104", asdu),
    "dnp3": ("dnp3", dnp3),
    "synphasor": ("c37118", synphasor),
    "goose": ("goose", data_set),
    "mms": ("mms", mms),
    "mqtt": ("mqtt", mqtt),
}


def compare(path):
    """Returns how many messages and values agreed."""
    messages, theirs = Counter(), {protocol: [] for protocol, _ in VALUES.values()}
    for name, fields in layers(path):
        messages[name] += name in MESSAGES
        if name in VALUES and fields:
            theirs[VALUES[name][0]] += VALUES[name][1](fields)
    assert sum(extract(path)[0]["grid_messages"].to_pylist()) == messages.total()
    table = extract(path, columns="readings")[0]
    columns = [table[name].to_pylist() for name in ("protocol", "point", "value")]
    for protocol, expected in theirs.items():
        ours = [
            (point, value) for name, point, value in zip(*columns, strict=True) if name == protocol
        ]
        values = [value for _, value in ours]
        if protocol == "mms":
            remaining = iter(values)
            assert all(value in remaining for _, value in expected)
            continue
        digits = 1e-3 if protocol == "c37118" else 0  # As tshark prints them.
        assert len(values) == len(expected), protocol
        wrong = [
            (place, value, right)
            for place, (value, (_, right)) in enumerate(zip(values, expected, strict=True))
            if not math.isclose(value, right, rel_tol=1e-5, abs_tol=digits)
        ]
        assert wrong[:5] == []
        if protocol in ("modbus", "iec104", "dnp3"):
            assert [int(point.split(":")[-1]) for point, _ in ours] == [n for n, _ in expected]
    return messages.total(), sum(map(len, theirs.values()))


def test_public_captures_of_grid_protocols(public_data, subtests):
    paths = sorted((public_data / "protocols").iterdir())
    paths += [public_data / "captures" / f"{name}.pcap" for name in ("c37118", "modbus-polling")]
    for path in paths:
        with subtests.test(path.name):
            assert compare(path)[0]


@pytest.mark.parametrize(
    ("name", "packets"),
    [("mod-sentinel/normal", 3000), ("mqttset/normal", 3000), ("qut-dnp3/injection", 5000)],
)
def test_other_peoples_sites(public_data, tmp_path, name, packets):
    """tshark reads no segment that it takes for a resent one, although the first may be missing."""
    whole, part = tmp_path / "whole", tmp_path / "part.pcap"
    whole.write_bytes(lzma.decompress((public_data / "outside" / f"{name}.pcap.xz").read_bytes()))
    read = ["tshark", "-n", "-r", whole, "-c", str(packets), "-Y"]
    resent = "tcp.analysis.retransmission || tcp.analysis.out_of_order"
    streams = subprocess.check_output(
        [*read, resent, "-Tfields", "-etcp.stream"], text=True
    ).split()
    subprocess.run(
        [*read, f"!(tcp.stream in {{{','.join([*streams, '99999'])}}})", "-w", part], check=True
    )
    assert min(compare(part)) > 500


def written(tmp_path, frames):
    (tmp_path / "a.pcap").write_bytes(pcap(spaced(frames)))
    return tmp_path / "a.pcap"


def noise(rng, size):
    """Any bytes but those that could make a float infinite."""
    return bytes(rng.choice([0x12, 0x41, 0x83, 0xC5, 0x06]) for _ in range(size))


def test_every_dnp3_variation(tmp_path):
    rng, turns = random.Random(0), []
    for group, (point, variations) in dnp3_objects._GROUPS.items():
        for variation, fields in enumerate(variations, 1):
            unknown_to_tshark = {4: [3], 31: range(1, 7), 33: range(1, 5)}.get(group, [])
            if not point or fields == "11x" or variation in unknown_to_tshark:
                continue
            if fields.isdigit():
                objects = bytes([group, variation, 0, 3, 11]) + noise(
                    rng, (9 * int(fields) + 7) // 8
                )
            else:
                size = struct.calcsize(f"<{fields}")
                objects = bytes([group, variation, 0x28, 2, 0]) + noise(rng, 2 * (2 + size))
            asks = group in (12, 41)
            # The second object shows whether the size of the first is right.
            frames = wire.dnp3(0, 5 if asks else 129, objects + bytes([40, 2, 0, 7, 7, 1, 9, 0]))
            turns.append((not asks, *frames))
    assert compare(written(tmp_path, wire.frames_of(20000, turns)))[1] > 200


def test_every_iec104_type(tmp_path):
    rng, turns = random.Random(0), []
    unknown_to_tshark = (17, 18, 19, 20, 38, 39, 40)
    for type_, (size, code, _) in enumerate(iec104._TYPES.tolist()):
        if code and type_ not in unknown_to_tshark:
            asks = type_ >= 45
            message = wire.iec104(0, type_, 6 if asks else 3, noise(rng, 2 * (3 + size)), count=2)
            turns.append((not asks, message))
    assert compare(written(tmp_path, wire.frames_of(2404, turns)))[1] > 80


@pytest.mark.parametrize("kind", [3, 5])
def test_every_c37118_format(tmp_path, kind):
    turns = []
    for form in range(16):
        fields = "ff" if form & 2 else "hh", "ff" if form & 8 else "hh", "f" if form & 4 else "h"
        body = struct.pack("!H{}{}{}H".format(*fields), 0, 460, 1, 50, 2, -3, 9)
        turns += [(1, wire.c37118_configuration(form, kind)), (1, wire.c37118(0, body))]
    assert compare(written(tmp_path, wire.frames_of(4712, turns))) == (32, 96)


@pytest.mark.parametrize("name", ["modbus", "iec104", "dnp3", "c37118", "mms", "goose"])
def test_the_contracts_conversations_are_real(tmp_path, name):
    assert min(compare(written(tmp_path, CONVERSATIONS[name].frames())))
