"""The running network: addresses and impairments on any driver's layout, and changes to them."""

import array
import asyncio
import fcntl
import socket
import struct
from collections.abc import Callable
from functools import partial

from capture.errors import UserError
from testbed.planning.plan import PREFIX_LENGTH, Device, Link, Plan
from testbed.world.linux import run_tool
from testbed.world.networks.host import Host
from testbed.world.networks.layout import Layout
from testbed.world.networks.shaping import Shaper, available_impairments, queue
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
        self._numbers = {device.name: number for number, device in enumerate(plan.devices)}
        self._supplicants = {
            name: Supplicant(host) for name, host in self.hosts.items() if name not in layout.cables
        }
        script = []
        for device in plan.devices:
            self._configure(device)
            if port := layout.cables.get(device.name):
                script += self._shaper.one_way(port, device.link)
        for name, interface in layout.radios.items():
            stations = {
                self._numbers[device.name]: ([device.mac, device.spare_mac], device.link)
                for device in plan.devices
                if name in self._reachable(device)
            }
            script += self._shaper.stations(interface, stations)
            # A little below the most that a radio can do, which leaves a rogue one room to win.
            run_tool("iw", "dev", interface, "set", "txpower", "fixed", "1000")
            # This names a traffic class that is never used. It also turns off mac80211's fast
            # path, which in Linux 7.3 drops bridged frames that have no headroom for encryption.
            run_tool("iw", "dev", interface, "set", "noack_map", "0x8000")
        run_tool("tc", "-batch", "-", script="\n".join(script))

    def watch(self, on_change: Callable[[str, str | None], None]) -> None:
        """On the running loop, report each station that joins an access point or loses it."""
        for name, supplicant in self._supplicants.items():
            supplicant.watch(partial(on_change, name))

    async def associate(self) -> None:
        """Wait for every station to join."""
        self.watch(lambda _name, _bssid: None)
        try:
            async with asyncio.timeout(_ASSOCIATION_S):
                for name in self._supplicants:
                    await self.joined(name)
        except TimeoutError:
            late = [
                name for name, link in self._supplicants.items() if not link.associated.is_set()
            ]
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
        host = self.hosts[device.name]
        script = f"link set {host.interface} address {mac}\nlink set {host.interface} up"
        host.run("ip", "-batch", "-", script=script)

    def impair(self, device: Device, link: Link) -> None:
        """Change a device's link, in both directions."""
        host = self.hosts[device.name]
        host.run("tc", "-batch", "-", script="\n".join(self._shaper.one_way(host.interface, link)))
        if port := self.layout.cables.get(device.name):
            script = self._shaper.one_way(port, link)
        else:
            parent = f"parent {queue(self._numbers[device.name])}"
            radios = (self.layout.radios[name] for name in self._reachable(device))
            script = [line for r in radios for line in self._shaper.one_way(r, link, parent)]
        run_tool("tc", "-batch", "-", script="\n".join(script))

    def roam(self, device: Device, access_point: str) -> None:
        """Move a station to another access point."""
        if port := self.layout.cables.get(device.name):
            run_tool("ip", "link", "set", port, "master", self.layout.bridges[access_point])
        else:
            self._supplicants[device.name].roam(self.plan, access_point)

    def _reachable(self, device: Device) -> list[str]:
        return list(self.plan.access_points) if device.kind == "laptop" else [device.uplink]

    def _configure(self, device: Device) -> None:
        host = self.hosts[device.name]
        interface = host.interface
        host.sysctl(_HOST_SETTINGS | (_EMBEDDED_SETTINGS if device.protocol else {}))
        script = ["link set lo up", f"address flush dev {interface}"]
        if device.name in self.layout.cables:
            script.append(f"link set {interface} address {device.mac} up")
            _finish_frames_in_software(host)
        else:
            power = str(100 * device.link.power_dbm)
            host.run("iw", "dev", interface, "set", "txpower", "fixed", power)
        script.append(f"address add {device.ip}/{PREFIX_LENGTH} dev {interface}")
        host.run("ip", "-batch", "-", script="\n".join(script))
        host.run(
            "tc", "-batch", "-", script="\n".join(self._shaper.one_way(interface, device.link))
        )


def _finish_frames_in_software(host: Host) -> None:
    """Turn off checksum offload, and with it segmentation offload.

    Otherwise a veth carries 64 kB frames with unfinished checksums, which no real tap would see.
    """
    setting = array.array("I", [_SET_TX_CHECKSUM, 0])
    request = struct.pack("16sP16x", host.interface.encode(), setting.buffer_info()[0])
    with host.open(socket.SOCK_DGRAM) as sock:
        fcntl.ioctl(sock, _SIOCETHTOOL, request)
