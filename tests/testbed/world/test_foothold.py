"""The bounds that the testbed puts on any attack's code. Nothing here opens a socket."""

from types import SimpleNamespace

import pytest

from attacks.frames import syn
from attacks.interface import MAX_RATE
from testbed.planning.planner import make_plan
from testbed.planning.scenario import load_scenario
from testbed.world.devices.site import Site
from testbed.world.foothold import Foothold


@pytest.fixture
def sent():
    return []


@pytest.fixture
def foothold(sent):
    plan = make_plan(load_scenario("dos"), "dos")
    host = SimpleNamespace(open_raw=lambda *_, **__: SimpleNamespace(send=sent.append))
    fabric = SimpleNamespace(hosts=dict.fromkeys(plan.by_name, host))
    site = Site(plan, fabric, None, SimpleNamespace(now=lambda: 50.0), None)
    return Foothold(site, 0, plan.attacks[0].attackers[0], None)


def request_to(foothold, ip):
    return syn(bytes(12), foothold.device.ip, ip, 502, bytes(12))


def test_nothing_is_sent_before_the_start(foothold, sent):
    with pytest.raises(RuntimeError, match="before it starts"):
        foothold.send(request_to(foothold, foothold.victims[0].ip))
    assert not sent


@pytest.mark.parametrize("relayed", [False, True])
def test_only_the_grids_own_hosts_can_be_addressed(foothold, sent, relayed):
    foothold.begin()
    foothold.send(request_to(foothold, foothold.victims[0].ip), relayed=relayed)
    with pytest.raises(RuntimeError, match="only the hosts of its own grid"):
        foothold.send(request_to(foothold, "127.0.0.1"), relayed=relayed)
    assert len(sent) == 1


def test_the_rate_is_bounded(foothold, sent):
    foothold.begin()
    frame = request_to(foothold, foothold.victims[0].ip)
    with pytest.raises(RuntimeError, match="at most 5000 packets a second"):
        for _ in range(2 * MAX_RATE):
            foothold.send(frame)
    assert len(sent) <= 1.1 * MAX_RATE
