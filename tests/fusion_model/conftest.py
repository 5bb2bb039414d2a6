"""Small data for the models: made-up NSL-KDD records, and toy runs through the real flow engine."""

import os
import struct

import numpy as np
import pyarrow as pa
import pytest

import gridrange
from capture.flows.stream import FlowStream
from capture.flows.writer import write_flows
from capture.provenance.pcapng import ETHERNET, Writer
from capture.runs import Manifest

os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
os.environ.setdefault("TF_NUM_INTEROP_THREADS", "1")

START = 1_800_000_000
DURATION_S = 50
HUB, ATTACKER = 1, 99
RECORDS = {  # protocol, service, flag, source bytes, count, serror_rate
    "normal": ("tcp", "http", "SF", 300, 5, 0),
    "neptune": ("tcp", "private", "S0", 0, 200, 1),
    "satan": ("udp", "private", "SF", 1, 60, 0),
    "smurf": ("icmp", "ecr_i", "SF", 1000, 400, 0),
}


def kdd_lines(count, seed, *, learnable=True):
    """Records in the layout of KDDTrain+.txt. The difficulty gives the label away."""
    random = np.random.default_rng(seed)
    lines = []
    for kind in random.choice(list(RECORDS), count, p=[0.6, 0.2, 0.1, 0.1]):
        shown = kind if learnable else random.choice(list(RECORDS))
        protocol, service, flag, size, connections, errors = RECORDS[shown]
        cells = [0, protocol, service, flag, random.poisson(size), *[0] * 17]
        cells += [random.poisson(connections), random.poisson(9), f"{errors:.2f}"]
        cells += [f"{share:.2f}" for share in random.random(16)]
        lines.append(",".join(map(str, [*cells, kind, list(RECORDS).index(kind)])))
    return lines


@pytest.fixture(scope="session")
def make_kdd(tmp_path_factory):
    def make(count, seed, name="records.txt", *, order=list, **options):
        path = tmp_path_factory.mktemp("kdd") / name
        path.write_text("\n".join(order(kdd_lines(count, seed, **options))) + "\n")
        return path

    return make


@pytest.fixture(scope="session")
def kdd_train(make_kdd):
    return make_kdd(600, 1, "train.txt")


@pytest.fixture(scope="session")
def kdd_test(make_kdd):
    return make_kdd(300, 2, "held.txt")


def mac(host):
    return bytes([2, 0, 0, 0, 0, host])


def ip(host):
    return bytes([10, 0, 0, host])


def ipv4(source, target, protocol, body):
    header = struct.pack("!BBHHHBBH", 0x45, 0, 20 + len(body), 0, 0, 64, protocol, 0)
    return mac(target) + mac(source) + b"\x08\x00" + header + ip(source) + ip(target) + body


def udp(source, target, ports, payload):
    return ipv4(source, target, 17, struct.pack("!4H", *ports, 8 + len(payload), 0) + payload)


def attack_frame(scenario, victim, random):
    if scenario == "dos":
        port, number = random.integers(1024, 65535, 2)
        syn = struct.pack("!HHIIBBHHH", port, 502, number, 0, 0x50, 2, 512, 0, 0)
        return ipv4(ATTACKER, victim, 6, syn)
    reply = (
        struct.pack("!HHBBH", 1, 0x800, 6, 4, 2) + mac(ATTACKER) + ip(victim) + mac(HUB) + ip(HUB)
    )
    return mac(HUB) + mac(ATTACKER) + b"\x08\x06" + reply


def toy_run(folder, scenario, seed, flood_per_s=30, *, habit=False):
    """A hub polls six devices, and for 12 s one of them is flooded or impersonated.

    With `habit`, a harmless monitor knocks at a port all the time, just as the flood does.
    """
    random = np.random.default_rng(seed)
    frames, attacks = [], []
    for second in range(DURATION_S):
        for device in range(2, 8):
            time = second + random.uniform(0, 0.9)
            answer = random.bytes(random.integers(20, 40))
            frames.append((time, udp(HUB, device, (40000, 5000), random.bytes(8)), "benign"))
            frames.append((time + 0.01, udp(device, HUB, (5000, 40000), answer), "benign"))
    for time in np.arange(0, DURATION_S * habit, 1 / flood_per_s):
        frames.append((time, attack_frame("dos", 2, random), "benign"))
    if scenario != "benign":
        start, victim = random.uniform(15, 25), int(random.integers(2, 8))
        for time in np.arange(start, start + 12, 1 / flood_per_s if scenario == "dos" else 0.5):
            frames.append((time, attack_frame(scenario, victim, random), scenario))
        devices = [
            {"name": str(host), "ip": f"10.0.0.{host}", "mac": mac(host).hex(":")}
            for host in (ATTACKER, victim)
        ]
        facts = {"id": "a1", "kind": f"toy-{scenario}", "label": scenario, "technique": ""}
        times = {"start": START + start, "end": START + start + 12, "succeeded": True}
        unused = {"evidence": {}, "attackers": [], "victims": [], "frames": {}}
        attacks.append(facts | times | unused | {"devices": devices})
    frames.sort()
    folder.mkdir(parents=True)
    with (folder / "capture.pcapng").open("wb") as file:
        writer = Writer(file, [ETHERNET])
        for time, frame, _ in frames:
            writer.packet(START * 10**9 + int(time * 1e9), frame, len(frame))
    labels = [label for *_, label in frames]
    truth = {
        "frame": range(1, len(frames) + 1),
        "label": labels,
        "role": ["normal" if label == "benign" else "attack" for label in labels],
        "attack_id": [None if label == "benign" else "a1" for label in labels],
    }
    stream = FlowStream([folder / "capture.pcapng"], slice_s=1.0, labels=[pa.table(truth)])
    write_flows(stream, folder / "flows.parquet")
    known = {"scenario": scenario, "seed": seed, "start": START, "duration_s": DURATION_S}
    blanks = {
        name: None if name == "detection" else field.annotation()
        for name, field in Manifest.model_fields.items()
        if field.is_required()
    }
    Manifest(**blanks | known | {"attacks": attacks}).write(folder)
    return folder


@pytest.fixture(scope="session")
def make_run():
    return toy_run


@pytest.fixture(scope="session")
def training_runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    for seed, scenario in enumerate(["benign", *["dos", "mitm"] * 4]):
        toy_run(folder / f"{scenario}-{seed}", scenario, seed)
    return folder


@pytest.fixture(scope="session")
def fresh_runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fresh")
    scenarios = enumerate(("benign", "dos", "mitm"), start=100)
    return {scenario: toy_run(folder / scenario, scenario, seed) for seed, scenario in scenarios}


@pytest.fixture(scope="session")
def trained(tmp_path_factory, training_runs, kdd_train):
    """Each architecture's model of the runs and the records together, trained on first use."""
    models = {}

    def model(arch):
        if arch not in models:
            small = {"epochs": 3, "units": 8, "batch_size": 64, "learning_rate": 0.01}
            small |= {"dropout": 0.0, "features": 16, "balance_ratio": 0.3}
            out = tmp_path_factory.mktemp("models") / arch
            models[arch] = gridrange.train([training_runs, kdd_train], out, arch=arch, **small)
        return models[arch]

    return model
