"""What every protocol must do, however its bytes are cut, ordered, repeated or lost."""

import random
from itertools import groupby, pairwise

import pytest

from capture.protocols.registry import PROTOCOLS
from tests.capture.flows.protocols.conversations import CONVERSATIONS
from tests.capture.flows.protocols.wire import counts_of, frames_of, readings_of
from tests.capture.flows.traffic import ACK, Talk, udp

EVERY = pytest.mark.parametrize("name", [each.name for each in PROTOCOLS])
OVER_TCP = pytest.mark.parametrize("name", [each.name for each in PROTOCOLS if each.tcp_ports])
OTHER_PORT = 5555


def recut(conversation, port, rng, largest, disorder):
    talk = Talk(port=port)
    frames = talk.open()
    for way, turns in groupby(conversation.turns, lambda turn: turn[0]):
        data, cuts = b"".join(turn[1] for turn in turns), [0]
        while cuts[-1] < len(data):
            cuts.append(cuts[-1] + rng.randint(1, largest))
        start, segments = talk.next[way], []
        spans = list(pairwise(cuts))
        if disorder:  # Sent again, and not always in the same pieces.
            spans += [(a, b + rng.choice([0, 0, 3])) for a, b in spans if rng.random() < 0.3]
            rng.shuffle(spans)
        for a, b in spans:
            talk.next[way] = start + a
            segments.append(talk.send(way, data[a:b]))
        talk.next[way] = start + len(data)
        frames += [*segments, talk.send(1 - way, flags=ACK), *segments[: disorder * 2]]
    return frames


@EVERY
def test_the_conversation_is_understood(name):
    conversation = CONVERSATIONS[name]
    assert counts_of(conversation.frames()) == conversation.counts
    assert readings_of(conversation.frames()) == conversation.readings


@OVER_TCP
@pytest.mark.parametrize("disorder", [False, True])
@pytest.mark.parametrize("on_its_port", [True, False])
def test_any_segments_on_any_port_give_the_same_messages(name, on_its_port, disorder):
    conversation, rng = CONVERSATIONS[name], random.Random(0)
    for largest in (1, 2, 5, 20, 70, 5000):
        port = conversation.port if on_its_port else OTHER_PORT
        frames = recut(conversation, port, rng, largest, disorder)
        counts = counts_of(frames)
        if disorder:  # What is sent again after its acknowledgement looks like a replay.
            counts.pop("sequence_regressions", 0)
        assert counts == conversation.counts
        assert readings_of(frames) == conversation.readings


@OVER_TCP
def test_either_side_may_dial(name):
    conversation = CONVERSATIONS[name]
    frames = frames_of(conversation.port, [(1 - way, data) for way, data in conversation.turns])
    assert counts_of(frames) == conversation.counts
    assert readings_of(frames) == conversation.readings


@OVER_TCP
def test_after_a_lost_segment_or_a_midway_start_the_next_messages_are_found(name):
    conversation = CONVERSATIONS[name]
    pieces = [
        (way, data[start : start + 7])
        for way, data in conversation.turns
        for start in range(0, len(data), 7)
    ]
    frames = frames_of(conversation.port, pieces * 2)
    for place in range(3, 3 + len(pieces), 1 + len(pieces) // 12):
        for rest in (frames[:place] + frames[place + 1 :], frames[place:]):
            readings = readings_of(rest)
            assert readings[-len(conversation.readings) :] == conversation.readings
            assert set(readings) == set(conversation.readings)
            assert "malformed" not in counts_of(rest)


@OVER_TCP
def test_a_snap_length_costs_values_and_invents_none(name):
    conversation = CONVERSATIONS[name]
    for snap in range(66, 150, 5):
        assert set(readings_of(conversation.frames(), snap=snap)) <= set(conversation.readings)
        assert "malformed" not in counts_of(conversation.frames(), snap=snap)


@OVER_TCP
def test_junk_is_malformed_and_what_follows_it_is_read(name):
    conversation = CONVERSATIONS[name]
    turns = [*conversation.turns, (0, bytes([0, 1, 2, 3]) * 9), *conversation.turns]
    frames = frames_of(conversation.port, turns)
    assert counts_of(frames)["malformed"] == 1
    assert readings_of(frames) == conversation.readings * 2


@pytest.mark.parametrize("name", [each.name for each in PROTOCOLS if each.udp_ports])
@pytest.mark.parametrize("on_its_port", [True, False])
def test_datagrams(name, on_its_port):
    conversation = CONVERSATIONS[name]
    ports = (40000, conversation.port if on_its_port else OTHER_PORT)
    frames = [
        udp(2, 1, ports[::-1], data, ident=n) if way else udp(1, 2, ports, data, ident=n)
        for n, (way, data) in enumerate(conversation.turns)
    ]
    assert counts_of(frames) == conversation.counts
    assert readings_of(frames) == conversation.readings


def test_random_payloads_are_no_protocol():
    rng = random.Random(0)
    starts = [b"", b"\x68", b"\x05\x64", b"\xaa\x01", b"\x30", b"\x10", b"\3\0", bytes(5)]
    frames = []
    for port in range(3000):
        talk, data = Talk(port=OTHER_PORT, client_port=port), rng.choice(starts) + rng.randbytes(99)
        frames += [talk.send(0, data), udp(1, 2, (port + 5000, 6000), data)]
    assert counts_of(frames) == {}
