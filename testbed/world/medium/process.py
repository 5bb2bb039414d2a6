"""The medium's own process: it talks to the kernel, keeps time, and writes the air's capture."""

import math
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection

from capture.provenance.mesh import ethernet_in, is_mesh_data, mesh_ends
from testbed.planning.plan import Plan
from testbed.world.linux import Waiter
from testbed.world.medium import hwsim
from testbed.world.medium.medium import Medium
from testbed.world.medium.monitors import Monitors
from testbed.world.medium.space import Radio, Role, Space, Weather
from testbed.world.networks.attack_radio import planted_radios
from testbed.world.networks.netlink import Netlink

OVERHEARD = "overheard"
"""The link on which the sensor is shown what mesh points send each other, past any bridge."""
_STEP_S, _SETTLE_S = 0.25, 0.005
_BUFFER_BYTES = 1 << 24
_SO_RCVBUFFORCE = 33
_BATCH = 64


def register() -> Netlink:
    """Become the medium of the radios that this namespace goes on to make."""
    link = Netlink("MAC80211_HWSIM")
    link.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
    with suppress(PermissionError):  # only real root may pass the machine's limit
        link.socket.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, _BUFFER_BYTES)
    link.ask(hwsim.REGISTER)
    return link


def carry(plan: Plan, link: Netlink, parent: Connection) -> None:
    """The parent sends the scenario's start, and then anything to stop. It gets the counts."""
    space = Space(plan.air, plan.seed)
    radios, owners = _radios(plan, space)
    weather = Weather(plan, space, radios)
    zero_ns = time.time_ns() // 10**9 * 10**9
    with ExitStack() as stack:
        monitors = Monitors(plan, space, radios, zero_ns, stack)
        medium = Medium(space, owners, link.family, monitors.hear, _overhearing(plan))
        waiter = Waiter(link.socket.fileno(), parent.fileno(), zero_ns)
        sock, outbox = link.socket, medium.outbox
        start_s, step_s, due_s, overflows = math.inf, 0.0, math.inf, 0
        while True:
            ready, now_s = waiter.wait(min(due_s, step_s + _SETTLE_S))
            if ready & 2:
                if (word := parent.recv()) == "stop":
                    break
                start_s = word - zero_ns // 10**9
            if ready & 1:
                try:
                    medium.take(sock.recv(8192), now_s)
                except OSError:
                    overflows += 1
            due_s = medium.advance(now_s)
            while outbox:
                if batch := b"".join(outbox[:_BATCH]):
                    sock.send(batch)
                del outbox[:_BATCH]
            while now_s >= step_s + _SETTLE_S:
                if step_s % 1 == 0:
                    monitors.write(step_s)
                if step_s >= start_s:
                    weather.advance(step_s - start_s)
                step_s += _STEP_S if weather.is_restless else 1 - step_s % 1
        monitors.write(now_s, is_last=True)
    packets = {name: writer.packets for name, writer in monitors.writers.items()}
    parent.send({"packets": packets, "dropped": {"medium": overflows}})


def _radios(plan: Plan, space: Space) -> tuple[dict[str, Radio], dict[bytes, Radio]]:
    """The grid's radios by name, and those with the attackers' by hardware address."""
    radios, owners = {}, {}
    role: Role
    for name, bridge in plan.access_points.items():
        role = "mesh" if bridge.is_mesh else "access-point"
        radios[name] = owners[bridge.mac] = space.add(name, role, bridge.position, bridge.antenna)
    for each in (device for device in plan.devices if device.wireless):
        role = "mesh" if plan.in_mesh(each) else "station"
        radio = space.add(each.name, role, each.position, each.antenna, each.link)
        radios[each.name] = owners[each.mac] = owners[each.spare_mac] = radio
    for planted in planted_radios(plan):
        place = (planted.position, planted.antenna)
        owners[planted.injector] = space.add(planted.bssid, "injector", *place)
        owners[planted.bssid] = space.add(planted.bssid, "access-point", *place)
    return radios, {bytes.fromhex(mac.replace(":", "")): radio for mac, radio in owners.items()}


def _overhearing(plan: Plan) -> Callable[[bytes], None]:
    gateways = {bytes.fromhex(each.mac.replace(":", "")) for each in plan.access_points.values()}
    sock = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)

    def arrived(frame: bytes) -> None:
        if is_mesh_data(frame):
            target, source = mesh_ends(frame)
            if target == frame[4:10] and source not in gateways:
                sock.sendto(ethernet_in(frame), (OVERHEARD, 0))

    return arrived
