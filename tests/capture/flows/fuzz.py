"""Feed damaged captures of our own to an engine that checks its bounds.

NUMBA_BOUNDSCHECK=1 python -m tests.capture.flows.fuzz SEED ROUNDS
"""

import random
import sys

import numba
import numpy as np
import pyarrow as pa
import pytest
from scapy.utils import RawPcapReader

from capture.compiled.jit import be32, compiled
from capture.errors import UserError
from capture.features import names
from tests.capture.flows.protocols import wire
from tests.capture.flows.protocols.conversations import CONVERSATIONS
from tests.capture.flows.samples import everything
from tests.capture.flows.traffic import CASES, extract, packets_in, pcap, pcapng, spaced

TELLING_BYTES = [0, 1, 2, 4, 5, 6, 8, 0x0F, 0x11, 0x2C, 0x45, 0x60, 0x7F, 0x80, 0x81, 0x88, 0xFF]


@compiled
def _last_word(data):
    return be32(data, len(data) - 3)


def damage(rng, data):
    data = bytearray(data)
    for _ in range(rng.choice([0, 1, 1, 2, 6])):
        at = rng.randrange(min(len(data), rng.choice([40, 100, len(data)])))
        data[at] = rng.choice([rng.choice(TELLING_BYTES), rng.randrange(256)])
    return bytes(data[: rng.randrange(len(data))] if rng.random() < 0.2 else data)


def check(capture, rng):
    options = {"slice_s": rng.choice([None, 1]), "max_flows": rng.choice([1, 7, 1000])}
    table, summary = extract(capture, readings=bool(options["slice_s"]), **options)
    extract(capture, columns="readings")[0].validate(full=True)
    table.validate(full=True)
    assert packets_in(table) + sum(summary.skipped.values()) == summary.packets
    for name in table.column_names:
        if pa.types.is_floating(table.schema.field(name).type):
            values = table[name].to_numpy()
            signed = name in names("report")  # A generator's power is negative.
            assert np.all(np.isfinite(values) & (signed | (values >= 0))), name
    return summary.packets


def groups():
    """Lists of frames that belong together, each with its link type."""
    yield from everything()
    yield from ((1, each.frames()) for each in CONVERSATIONS.values() if not each.port)
    for name in ("wifi-amsdu", "mqtt5-topic-alias", "dnp3-binary-first"):
        with RawPcapReader(str(CASES / "messages" / f"{name}.pcap")) as capture:
            yield capture.linktype, [frame for frame, _ in capture][:8]


def streams(rng, rounds):
    """Damaged messages in sound segments, since TCP would pass over a damaged copy of a frame."""
    for talk in (each for each in CONVERSATIONS.values() if each.port):
        turns = [
            (way, data if rng.random() < 0.5 else resealed(talk.port, damage(rng, data)))
            for _ in range(100 * rounds)
            for way, data in talk.turns
        ]
        for start in range(0, len(turns), 500):
            frames = wire.frames_of(talk.port, turns[start : start + 500])
            for place in rng.sample(range(1, len(frames)), len(frames) // 50):
                frames[place - 1], frames[place] = frames[place], rng.choice(frames)
            yield frames


def resealed(port, data):
    """A checksum of zero counts as none, so the damage reaches what lies behind it."""
    data = bytearray(data)
    ends = {4712: [len(data)], 20000: [10, *range(28, len(data), 18), len(data)]}
    for end in ends.get(port, []):
        data[max(end - 2, 0) : end] = bytes(len(data[max(end - 2, 0) : end]))
    return bytes(data)


def main(seed, rounds):
    with pytest.raises(IndexError):  # The checks are on, and reach our own loads.
        numba.njit(lambda data: _last_word(data))(np.zeros(8, np.uint8))
    rng, packets, refused = random.Random(seed), 0, 0
    for link_type, frames in groups():
        cuts = [frame[:size] for size in range(150) for frame in frames]
        mutants = [damage(rng, frame) for _ in range(100 * rounds) for frame in frames]
        packets += check(
            pcap(spaced(cuts + mutants, step=rng.choice([1e-4, 0.1, 9])), link_type), rng
        )
        for _ in range(rounds):
            write = rng.choice([pcap, pcapng, pcapng])
            capture = write(spaced(frames * 3), link_type, order=rng.choice("<>"))
            try:
                packets += check(damage(rng, capture), rng)
            except UserError:
                refused += 1
    for frames in streams(rng, rounds):
        packets += check(pcap(spaced(frames), snap=rng.choice([None, None, 90])), rng)
    print(packets, "packets read;", refused, "files refused")


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
