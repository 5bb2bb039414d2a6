"""The running network: addresses and impairments on any driver's layout, and changes to them."""

import array
import asyncio
import fcntl
import os
import socket
import struct
from collections.abc import Callable
from functools import partial
from ipaddress import IPv4Interface

from capture.errors import UserError
from testbed.planning.plan import PREFIX_LENGTH, Device, Link, Plan
from testbed.world.linux import run_tool
from testbed.world.networks import mesh
from testbed.world.networks.host import Host
from testbed.world.networks.layout import Layout
from testbed.world.networks.routing import routes, start_router
from testbed.world.networks.shaping import Shaper, available_impairments
from testbed.world.networks.wpa import Supplicant

_ASSOCIATION_S = 60
_SIOCETHTOOL, _SET_TX_CHECKSUM = 0x8946, 0x17
_HOST_SETTINGS = {
    "ipv6/conf/all/disable_ipv6": 1,
    "ipv4/ip_forward": 0,  # a new namespace would inherit the machine's
    "ipv4/conf/all/rp_filter": 0,
    # Industrial stacks give up on a vanished peer in well under a minute, not after two hours.
    "ipv4/tcp_keepalive_time": 30,
    "ipv4/tcp_keepalive_intvl": 5,
    "ipv4/tcp_keepalive_probes": 3,
}
_EMBEDDED_SETTINGS = {"ipv4/tcp_syncookies": 0}


class Fabric:
    """Configures a layout, and moves its links while the scenario runs."""

    def __init__(self, plan: Plan, layout: Layout) -> None:
        self.plan = plan
        self.layout = layout
        self.hosts = layout.hosts
        self.impairments = available_impairments()
        self._shaper = Shaper(self.impairments)
        on_air = [device for device in plan.devices if device.name not in layout.cables]
        self._meshed = {device.name for device in on_air if plan.in_mesh(device)}
        self._supplicants = {
            each.name: Supplicant(self.hosts[each.name])
            for each in on_air
            if each.name not in self._meshed
        }
        for name, interface in layout.radios.items():
            if plan.access_points[name].is_mesh:
                gateway = Host(os.getpid(), interface)
                mesh.join(plan, plan.access_points[name], gateway, as_gateway=True)
            else:
                # This names a traffic class that is never used. It also turns off mac80211's fast
                # path, which in Linux 7.3 drops bridged frames with no headroom for encryption.
                run_tool("iw", "dev", interface, "set", "noack_map", "0x8000")
        script = []
        for device in plan.devices:
            self._configure(device)
            if port := layout.cables.get(device.name):
                script += self._shaper.one_way(port, device.link)
        run_tool("tc", "-batch", "-", script="\n".join(script))
        for router in plan.routers:
            host = layout.routers[router.name]
            host.sysctl(_HOST_SETTINGS)
            _finish_frames_in_software(host)
            start_router(plan, router, host)

    def watch(self, on_change: Callable[[str, str | None], None]) -> None:
        """On the running loop, report each station that joins an access point or loses it."""
        for name, supplicant in self._supplicants.items():
            supplicant.watch(partial(on_change, name))

    async def associate(self) -> None:
        """Wait for every station that is in range to join."""
        self.watch(lambda _name, _bssid: None)
        plan = self.plan
        near = [name for name in self._supplicants if plan.starts_in_range(plan.by_name[name])]
        await asyncio.sleep(mesh.PEERING_S if self._meshed else 0)
        try:
            async with asyncio.timeout(_ASSOCIATION_S):
                for name in near:
                    await self.joined(name)
        except TimeoutError:
            late = [name for name in near if not self._supplicants[name].associated.is_set()]
            raise UserError(f"{', '.join(late)} did not join the Wi-Fi network") from None

    async def joined(self, name: str) -> None:
        """Wait until a device has a link."""
        if name in self._supplicants:
            await self._supplicants[name].associated.wait()

    def unplug(self, device: Device) -> None:
        """Take a device's interface down."""
        host = self.hosts[device.name]
        host.run("ip", "link", "set", host.interface, "down")

    def plug(self, device: Device, mac: str) -> None:
        """Bring a device's interface up again, with this hardware address."""
        self._bring_up(device, mac)

    def impair(self, device: Device, link: Link) -> None:
        """Change a cable, in both directions. The medium sees to a radio's link."""
        if port := self.layout.cables.get(device.name):
            host = self.hosts[device.name]
            for run, interface in ((host.run, host.interface), (run_tool, port)):
                run("tc", "-batch", "-", script="\n".join(self._shaper.one_way(interface, link)))

    def roam(self, device: Device, access_point: str) -> None:
        """Move a cable to another access point. The medium moves a radio."""
        if port := self.layout.cables.get(device.name):
            run_tool("ip", "link", "set", port, "master", self.layout.bridges[access_point])

    def _configure(self, device: Device) -> None:
        host = self.hosts[device.name]
        interface = host.interface
        host.sysctl(_HOST_SETTINGS | (_EMBEDDED_SETTINGS if device.protocol else {}))
        if is_cabled := device.name in self.layout.cables:
            _finish_frames_in_software(host)
            shaping = self._shaper.one_way(interface, device.link)
            host.run("tc", "-batch", "-", script="\n".join(shaping))
        self._bring_up(device, device.mac if is_cabled else None)

    def _bring_up(self, device: Device, mac: str | None) -> None:
        """An interface that goes down loses its routes, and its place in a mesh."""
        host = self.hosts[device.name]
        host.bring_up(IPv4Interface(f"{device.ip}/{PREFIX_LENGTH}"), mac)
        if script := routes(self.plan.segments[device.zone].gateways):
            host.run("ip", "-batch", "-", script="\n".join(script))
        if device.name in self._meshed:
            mesh.join(self.plan, self.plan.access_points[device.uplink], host)


def _finish_frames_in_software(host: Host) -> None:
    """Turn off checksum offload, and with it segmentation offload.

    Otherwise a veth carries 64 kB frames with unfinished checksums, which no real tap would see.
    """
    setting = array.array("I", [_SET_TX_CHECKSUM, 0])
    with host.open(socket.SOCK_DGRAM) as sock:
        for interface in host.interfaces:
            request = struct.pack("16sP16x", interface.encode(), setting.buffer_info()[0])
            fcntl.ioctl(sock, _SIOCETHTOOL, request)
