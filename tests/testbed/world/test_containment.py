import subprocess
import sys

import pytest

from capture.errors import UserError
from testbed.engines.launch import in_fresh_namespaces, tool_path
from testbed.world.containment import require_empty_world

PRELUDE = """
import os
from testbed.world.containment import require_closed_network, require_empty_world
from testbed.world.linux import mount, run_tool
from testbed.world.networks.host import Host
mount("sysfs", "/sys", "sysfs")
def ip(script): run_tool("ip", "-batch", "-", script=script)
"""
CABLE = r"ip('link add own up type veth peer name other\nlink set other up')"


@pytest.fixture
def in_a_new_world(readiness):
    if obstacle := readiness.engine_obstacle("host"):
        pytest.skip(str(obstacle))

    def run(code):
        command = in_fresh_namespaces(sys.executable, "-c", PRELUDE + code)
        return subprocess.run(command, env={"PATH": tool_path()}, capture_output=True, text=True)

    return run


def test_the_emulation_refuses_the_machines_own_namespaces():
    with pytest.raises(UserError, match=r"refuses to start.*other processes"):
        require_empty_world()


def test_a_fresh_world_is_accepted(in_a_new_world):
    assert in_a_new_world("require_empty_world()").returncode == 0


def test_any_interface_is_refused(in_a_new_world):
    assert (
        "it can see interfaces other, own"
        in in_a_new_world(f"{CABLE}\nrequire_empty_world()").stderr
    )


def test_a_device_with_a_second_interface_or_route_is_refused(in_a_new_world):
    code = f"""{CABLE}
ip("address add 10.99.0.1/22 dev own\\nroute add default dev own")
require_closed_network({{"meter-1": Host(os.getpid(), "own")}}, "10.99.0.0/22")"""
    refusal = in_a_new_world(code).stderr
    assert "refuses to start, because meter-1 has" in refusal
    assert "'other'" in refusal
    assert "0.0.0.0/0" in refusal
