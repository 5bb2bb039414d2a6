"""A sensor that sees both sides of a router."""

import pandas as pd
import pytest

import gridrange
from tests.capture.flows.samples import modbus, registers
from tests.capture.flows.traffic import Talk, arp, ethernet, mac, pcap, spaced, udp

MASTER, DEVICE, ROUTER_OUTSIDE, ROUTER_INSIDE, INTRUDER = 1, 2, 0x10, 0x11, 0x66
SIGNS = ["relayed_packets", "altered_packets", "src_mac_mismatches", "dst_mac_mismatches"]


def hop(frame, sender, receiver, lowered=0):
    packet = bytearray(frame[14:])
    packet[8] -= lowered
    return ethernet(sender, receiver, 0x0800, bytes(packet))


def polling(tampered_from=None):
    """The intruder stands between the device and its side of the router."""
    talk, frames = Talk(), []
    sent = list(zip((0, 1, 0), talk.open(), strict=True))
    for number in range(40):
        sent += [(0, talk.send(0, modbus(number, 4))), (1, talk.send(1, registers(number, 9, 9)))]
    for place, (way, frame) in enumerate(sent):
        if place == tampered_from:
            frames += [arp(2, 200, DEVICE, by=INTRUDER), arp(2, DEVICE, 200, by=INTRUDER)]
        if not way:
            frames += [hop(frame, MASTER, ROUTER_OUTSIDE), hop(frame, ROUTER_INSIDE, DEVICE, 1)]
        elif tampered_from is None or place < tampered_from:
            frames += [hop(frame, DEVICE, ROUTER_INSIDE), hop(frame, ROUTER_OUTSIDE, MASTER, 1)]
        else:
            false = frame[:-1] + b"\x63"
            frames += [hop(frame, DEVICE, INTRUDER), hop(false, INTRUDER, ROUTER_INSIDE)]
            frames += [hop(false, ROUTER_OUTSIDE, MASTER, 1)]
    return pcap(spaced(frames, step=0.1))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "both-sides.pcap"


def test_a_routers_copy_is_no_relay_and_counts_once(path):
    path.write_bytes(polling())
    rows = gridrange.flows(path)
    assert rows[SIGNS].sum().tolist() == [0] * len(SIGNS)
    assert rows["conflicting_mac"].isna().all()
    assert (rows["grid_messages"].sum(), rows.attrs["summary"]["skipped"]) == (
        80,
        {"routed_copy": 83},
    )
    assert gridrange.detect(path).alerts == []


def test_the_real_man_in_the_middle_is_named_and_not_the_router(path):
    path.write_bytes(polling(tampered_from=43))
    rows = gridrange.flows(path, slice_s=1).query("service == 'modbus'")
    assert rows["altered_packets"].sum() == 20
    assert set(rows["conflicting_mac"].dropna()) == {mac(INTRUDER)}
    values = pd.Series(gridrange.readings(path)["value"]).value_counts().to_dict()
    assert values[0x63] == 20


def over_mesh(frame, sender, retry=0):
    """An Ethernet frame as one hop of a mesh carries it."""
    addresses = bytes([2, 0, 0, 0, 0, 9, 2, 0, 0, 0, 0, sender]) + frame[:6] + b"\0\0" + frame[6:12]
    return (
        bytes([0x88, 3 | retry, 0, 0])
        + addresses
        + b"\0\1\0\x1f\0\0\0\0\xaa\xaa\3\0\0\0"
        + frame[12:]
    )


def test_a_meshs_hops_and_retries_count_once_and_a_replay_again(tmp_path):
    talk = Talk()
    frames = [*talk.open(), talk.send(0, modbus(1, 4))]
    frames.append(frames[-1])
    copies = [over_mesh(f, *how) for f in frames for how in ((1, 0), (1, 8), (5, 0), (6, 0))]
    (tmp_path / "mesh.pcap").write_bytes(pcap(spaced(copies), link_type=105))
    rows = gridrange.flows(tmp_path / "mesh.pcap")
    assert rows.attrs["summary"]["skipped"] == {"mesh_copy": 3 * len(frames)}
    assert rows["repeated_frames"].sum() == 1


def test_a_router_that_relays_dhcp_under_another_legs_address_is_no_liar(path):
    relayed = udp(200, 9, (67, 67), bytes(240), macs=(ROUTER_OUTSIDE, 9))
    path.write_bytes(pcap(spaced([relayed, arp(2, 200, DEVICE, by=ROUTER_INSIDE)])))
    assert gridrange.flows(path)["arp_conflicts"].sum() == 0
