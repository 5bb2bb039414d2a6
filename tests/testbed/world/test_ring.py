import subprocess
import sys

import pytest

from testbed.engines.launch import in_fresh_namespaces, tool_path

OVERFLOW = """
import socket
from testbed.world.linux import run_tool
from testbed.world.ring import PACKET_TYPE, Ring
run_tool("ip", "link", "set", "lo", "up")
ring = Ring(slots=32, slot_bytes=2048, require=[(PACKET_TYPE, socket.PACKET_HOST)])
sock = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
sock.bind(("127.0.0.1", 0))
for number in range(50):
    sock.sendto(bytes([number]), sock.getsockname())
print([frame[-1] for _, frame, *_ in ring.drain()] == list(range(32)), ring.dropped())
"""


def test_a_full_ring_counts_what_it_drops(readiness):
    if obstacle := readiness.engine_obstacle("host"):
        pytest.skip(str(obstacle))
    command = in_fresh_namespaces(sys.executable, "-c", OVERFLOW)
    assert subprocess.check_output(command, env={"PATH": tool_path()}, text=True) == "True 18\n"
