"""The work of the broker, the server, and the computers that people use."""

import asyncio
import os
from contextlib import suppress
from http import HTTPStatus
from ipaddress import IPv4Network
from pathlib import Path

from testbed.planning.plan import Device
from testbed.planning.zones import PORTS
from testbed.world.devices.protocols import http
from testbed.world.devices.protocols.housekeeping import LEASE_S, Housekeeper, serve_time
from testbed.world.devices.site import Site
from testbed.world.devices.stream import FAULTS, listen

MAX_FILE_BYTES = 600_000


async def _daemon(device: Device, site: Site, *command: str) -> None:
    """Keep a program running until cancelled. Its ending by itself fails the run."""
    process = site.host(device).start(*command)
    loop, ended = asyncio.get_running_loop(), asyncio.Event()
    handle = os.pidfd_open(process.pid)
    loop.add_reader(handle, ended.set)
    try:
        await ended.wait()
        raise OSError(f"{command[0]} stopped with status {process.wait()}")
    finally:
        loop.remove_reader(handle)
        os.close(handle)
        process.kill()
        process.wait()


async def broker(device: Device, site: Site, housekeeper: Housekeeper) -> None:
    """Run mosquitto."""
    settings = Path("/run/mosquitto.conf")
    settings.write_text(
        f"user root\nlistener {PORTS['mqtt']} 0.0.0.0\nallow_anonymous true\n"
        "set_tcp_nodelay true\nsys_interval 0\nlog_type error\n"
    )
    await _daemon(device, site, "mosquitto", "-c", str(settings))


async def server(device: Device, site: Site, housekeeper: Housekeeper) -> None:
    """Run dnsmasq for DHCP and DNS, and serve the time and files."""
    settings = Path("/run/dnsmasq.conf")
    lines = ["no-resolv", "no-hosts", "no-ping", "leasefile-ro", "dhcp-authoritative", "quiet-dhcp"]
    lines.append("dhcp-option=option:router")
    for subnet in (IPv4Network(zone.subnet) for zone in site.plan.segments.values()):
        lines.append(f"dhcp-range={subnet.network_address},static,{subnet.netmask},{LEASE_S}")
    for other in site.plan.devices:
        lines.append(f"dhcp-host={other.mac},{other.spare_mac},{other.ip}")
        lines.append(f"host-record={other.name}.grid,{other.ip}")
    settings.write_text("\n".join(lines) + "\n")
    content = site.rng("files").randbytes(MAX_FILE_BYTES)

    def respond(target: str, _body: bytes) -> tuple[int, bytes]:
        size = target.rpartition("/")[2]
        return (
            (HTTPStatus.OK, content[: int(size)]) if size.isdigit() else (HTTPStatus.NOT_FOUND, b"")
        )

    async with asyncio.TaskGroup() as group:
        # In the foreground it keeps its user, which a user namespace would not let it change.
        group.create_task(
            _daemon(device, site, "dnsmasq", "--no-daemon", f"--conf-file={settings}")
        )
        group.create_task(serve_time(device, site))
        group.create_task(
            listen(site.host(device), http.PORT, lambda s: http.serve(s, respond, 0.002), 64)
        )


async def computer(device: Device, site: Site, housekeeper: Housekeeper) -> None:
    """Now and then, fetch a page from the server or from a field device."""
    rng, plan = site.rng(f"{device.name} browsing"), site.plan
    pages = [other for other in plan.field_devices if other.has_page]
    while True:
        await asyncio.sleep(rng.expovariate(1 / 40))
        source = rng.choice(pages) if pages and rng.random() < 0.3 else plan.by_name["server"]
        await housekeeper.look_up(source)
        with suppress(*FAULTS):
            await http.fetch(site.host(device), source, f"/page/{round(rng.lognormvariate(8, 1))}")
