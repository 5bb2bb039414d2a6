"""Configure hostapd and wpa_supplicant, and talk to a running supplicant."""

import asyncio
import socket
import time
from collections.abc import Callable
from functools import cache
from hashlib import pbkdf2_hmac
from pathlib import Path

from testbed.planning.plan import Bridge, Device, Plan, Wifi
from testbed.world.linux import run_tool
from testbed.world.networks.host import Host

_CONTROL = Path("/run/wpa_supplicant")
_START_S = 60
_WEAK_DB, _LOOK_S, _IDLE_LOOK_S = 17, 4, 600


def access_points(plan: Plan) -> list[Bridge]:
    """Those that run hostapd."""
    return [bridge for bridge in plan.access_points.values() if not bridge.is_mesh]


def stations(plan: Plan) -> list[Device]:
    """The devices that run wpa_supplicant."""
    return [device for device in plan.devices if device.wireless and not plan.in_mesh(device)]


@cache
def _key(ssid: str, passphrase: str) -> str:
    return pbkdf2_hmac("sha1", passphrase.encode(), ssid.encode(), 4096, 32).hex()


def _lines(settings: dict[str, object]) -> str:
    return "".join(f"{key}={value}\n" for key, value in settings.items())


def access_point_settings(wifi: Wifi) -> dict[str, object]:
    """What every access point of the grid tells hostapd."""
    return {
        "ssid": wifi.ssid,
        "ap_isolate": 1,
        "wpa": 2,
        "wpa_key_mgmt": "WPA-PSK",
        "rsn_pairwise": "CCMP",
        "wpa_psk": _key(wifi.ssid, wifi.passphrase),
        "ieee80211w": 2 * wifi.protect_management_frames,
        "wpa_group_rekey": 0,  # labelling learns keys only from the handshakes of joining
        # The longest that can be advertised. Once in each such period, wpa_supplicant sends an
        # IPv4 frame with no content as a keep-alive, which analysers report as malformed.
        "ap_max_inactivity": 67_000,
        "logger_stdout_level": 3,
    }


def hostapd_file(wifi: Wifi, bridge: Bridge, interface: str) -> str:
    """Write an access point's configuration, and return the file's name."""
    radio: dict[str, object] = {"interface": interface, "hw_mode": "g", "channel": bridge.channel}
    path = Path(f"/run/hostapd-{interface}.conf")
    path.write_text(_lines(radio | access_point_settings(wifi)))
    return str(path)


def start_access_point(wifi: Wifi, bridge: Bridge, interface: str) -> None:
    """Start hostapd, and return once it is beaconing."""
    run_tool("hostapd", "-B", hostapd_file(wifi, bridge, interface))


def _choice_settings(plan: Plan, device: Device) -> dict[str, object]:
    """Which access points a station takes. One that moves looks round when its signal is weak."""
    own = plan.may_join(device)
    channels = {bridge.frequency_mhz for bridge in own}
    others = [b.mac for b in access_points(plan) if b not in own and b.frequency_mhz in channels]
    settings: dict[str, object] = {"scan_freq": " ".join(map(str, sorted(channels)))}
    if len(own) > 1:
        weak_dbm = round(plan.air.noise_th + _WEAK_DB)
        settings["bgscan"] = f'"simple:{_LOOK_S}:{weak_dbm}:{_IDLE_LOOK_S}"'
    return settings | ({"bssid_blacklist": " ".join(others)} if others else {})


def station_settings(plan: Plan, device: Device) -> dict[str, object]:
    """A station's `network` block."""
    return {
        "ssid": f'"{plan.wifi.ssid}"',
        "psk": _key(plan.wifi.ssid, plan.wifi.passphrase),
        "key_mgmt": "WPA-PSK",
        "ieee80211w": 2 * plan.wifi.protect_management_frames,
    } | _choice_settings(plan, device)


def start_station(plan: Plan, device: Device, host: Host) -> None:
    """Start wpa_supplicant."""
    path = Path(f"/run/{host.interface}.conf")
    network = _lines(station_settings(plan, device))
    path.write_text(f"ctrl_interface={_CONTROL}\np2p_disabled=1\nnetwork={{\n{network}}}\n")
    host.start("wpa_supplicant", "-q", "-Dnl80211", "-i", host.interface, "-c", str(path))


class Supplicant:
    """A station's link, as its wpa_supplicant reports it."""

    def __init__(self, host: Host) -> None:
        self.associated = asyncio.Event()
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.bind(f"/run/{host.interface}.client")
        for _ in range(_START_S * 100):
            if (_CONTROL / host.interface).exists():
                break
            time.sleep(0.01)
        self._socket.connect(str(_CONTROL / host.interface))
        self._socket.send(b"ATTACH")

    def watch(self, on_change: Callable[[str | None], None]) -> None:
        """`on_change` gets the address of the access point joined, or None when it is lost."""
        self.associated = asyncio.Event()
        asyncio.get_running_loop().add_reader(self._socket.fileno(), self._hear, on_change)
        self._socket.send(b"STATUS")

    def _hear(self, on_change: Callable[[str | None], None]) -> None:
        message = self._socket.recv(4096).decode()
        if "CTRL-EVENT-DISCONNECTED" in message and self.associated.is_set():
            self.associated.clear()
            # It would shun the access point that it has lost, and take any other, however faint.
            self._socket.send(b"BLACKLIST clear")
            on_change(None)
        elif "CTRL-EVENT-CONNECTED" in message:
            self.associated.set()
            on_change(message.partition("Connection to ")[2][:17])
        elif "wpa_state=COMPLETED" in message:
            self.associated.set()
