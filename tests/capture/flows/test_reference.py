"""The engine against the plain reference, on generated traffic."""

import random
from math import isclose

from hypothesis import given, settings
from hypothesis import strategies as st

from capture.features import names
from tests.capture.flows.reference import SECOND, TIMEOUT, Packet, reference_rows
from tests.capture.flows.traffic import ACK, EPOCH, FIN, PSH, RST, SYN, rows_of, tcp, udp

PATHS = [
    (4, 6, (1, 40000), (2, 502)),
    (4, 17, (1, 40000), (2, 502)),
    (6, 6, (1, 40000), (2, 502)),
    (4, 6, (3, 50000), (2, 80)),
    (4, 6, (1, 40000), (3, 7000)),
]
FLAGS = [ACK, PSH | ACK, SYN, SYN | ACK, FIN | ACK, RST, RST | ACK, 0xF0]
# Each side of every threshold in the definitions.
GAPS = [0, 1, 400, 300_000] * 5 + [
    edge + extra
    for edge in (SECOND, 2 * SECOND, 5 * SECOND, TIMEOUT // 2, TIMEOUT)
    for extra in (0, 1)
]


@st.composite
def traffic(draw):
    paths = draw(st.lists(st.sampled_from(PATHS), min_size=1, max_size=3))
    step = st.tuples(
        st.sampled_from(paths),
        st.booleans(),
        st.sampled_from(FLAGS),
        st.sampled_from([0, 1, 100, 1400]),
        st.integers(0, 3),
        st.lists(st.sampled_from(GAPS), min_size=1, max_size=5),
    )
    packets, time = [], EPOCH * SECOND
    for (version, protocol, *ends), back, flags, size, seq, gaps in draw(
        st.lists(step, max_size=25)
    ):
        for gap in gaps:
            time += gap
            fields = (flags, size, len(packets), 100 * seq) if protocol == 6 else (0, size, 0, 0)
            packets.append(Packet(time, version, protocol, *ends[:: -1 if back else 1], *fields))
    return packets


def frame(p):
    ends = p.src[0], p.dst[0], (p.src[1], p.dst[1])
    if p.protocol == 17:
        return udp(*ends, bytes(p.size), version=p.version)
    # Sequence numbers straddle the point where they wrap.
    return tcp(*ends, p.flags, p.seq - 150, 0, bytes(p.size), window=p.window, version=p.version)


def check(packets, slice_us):
    timed = [((p.time - EPOCH * SECOND) / SECOND, frame(p)) for p in packets]
    rows = rows_of(timed, slice_s=slice_us and slice_us / SECOND)
    rows.sort(key=lambda row: (row["flow_id"], row["first_seen"]))
    for row, expected in zip(rows, reference_rows(packets, slice_us), strict=True):
        assert expected.keys() >= {*names("kdd", "cic")}
        wrong = {
            name: (row[name], right)
            for name, right in expected.items()
            if row[name] != right and not isclose(row[name], right, rel_tol=1e-6)
        }
        assert not wrong
    return rows


@settings(max_examples=250, derandomize=True, deadline=None, database=None)
@given(traffic(), st.sampled_from([None, None, SECOND, 7 * SECOND, 300 * SECOND]))
def test_rows_follow_the_definitions(packets, slice_us):
    check(packets, slice_us)


def test_windows_in_a_flood():
    rng, packets = random.Random(1), []
    for number in range(650):
        client, server = (1, 2000 + rng.randrange(5000)), (rng.choice([2] * 9 + [3]), 502)
        time = EPOCH * SECOND + 3000 * number
        packets.append(Packet(time, 4, 6, client, server, SYN, 0, 0, 0))
        if rng.random() < 0.3:
            late = time + rng.randrange(SECOND)
            packets.append(Packet(late, 4, 6, server, client, RST | ACK, 0, 0, 0))
    rows = check(sorted(packets, key=lambda packet: packet.time), SECOND)
    assert max(row["count"] for row in rows) == 511
    assert max(row["dst_host_srv_count"] for row in rows) == 255
