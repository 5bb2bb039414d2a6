"""Turn a scenario, a grid and a seed into a plan. The same three always give the same plan."""

import math
from pathlib import Path
from random import Random

from capture.errors import UserError
from testbed.grid import MAX_RADIO_RANGE_M, Grid, Node
from testbed.planning.addressing import Addresses, new_mac, switch_of
from testbed.planning.names import suggest
from testbed.planning.plan import BACKHAUL, EVERYWHERE, Bridge, Device, Link, Plan, Tap, Wifi
from testbed.planning.scenario import MAX_DURATION_S, MIN_DURATION_S, Scenario
from testbed.planning.schedule import plan_attacks, plan_events
from testbed.planning.zones import MAIN
from testbed.topologies import load_grid

_FIRST_DAY_S = 1_767_225_600  # 2026-01-01
_CHANNELS = (1, 6, 11)
_WEAK_PASSWORDS = ("admin", "password", "123456", "service", "grid2020", "operator")


def make_plan(
    scenario: Scenario,
    source: str,
    *,
    seed: int = 0,
    grid_name: str | None = None,
    size: int | None = None,
    duration_s: float | None = None,
    sensor: str | None = None,
    sensor_loss_percent: float | None = None,
) -> Plan:
    """Plan the scenario that was loaded from `source`, with any of its choices overridden."""
    duration_s = scenario.duration if duration_s is None else duration_s
    if not MIN_DURATION_S <= duration_s <= MAX_DURATION_S:
        raise UserError(f"the duration must be from {MIN_DURATION_S} to {MAX_DURATION_S} seconds")
    if not 0 <= seed < 2**32:
        raise UserError(f"the seed must be from 0 to {2**32 - 1}")
    loss = scenario.sensor_loss_percent if sensor_loss_percent is None else sensor_loss_percent
    if not 0 <= loss < 100:
        raise UserError("the sensor's loss must be a percentage from 0 to under 100")
    grid_name = grid_name or scenario.grid
    try:
        grid = load_grid(grid_name, scenario.size if size is None else size)
        plan = _draw(scenario, grid, Path(source).stem, Path(grid_name).stem, seed, duration_s)
        plan.sensor = Tap(place=_place(sensor or scenario.sensor, plan), loss_percent=loss)
    except UserError as error:
        raise UserError(f"{source}: {error}") from error
    return plan


def _place(word: str, plan: Plan) -> str:
    cabled = (device.name for device in plan.devices if not device.wireless)
    places = [EVERYWHERE, *([BACKHAUL] if plan.access_points else []), *plan.access_points, *cabled]
    if found := next((place for place in places if place.lower() == word.lower()), None):
        return found
    raise UserError(f"the sensor cannot stand at {word!r}; {suggest(word, places)}")


def _draw(
    scenario: Scenario, grid: Grid, name: str, grid_name: str, seed: int, duration_s: float
) -> Plan:
    """Draw addresses, links, events and attacks.

    Each has a random stream of its own, so adding an attack changes nothing else but the random
    events that would have taken its devices away.
    """
    rng = Random(f"{seed} network")
    addresses, nodes = Addresses(grid, rng), grid.nodes()
    day, hour = rng.randrange(365), rng.uniform(0, 24)
    plan = Plan(
        scenario=name,
        grid=grid_name,
        seed=seed,
        duration_s=duration_s,
        clock_s=_FIRST_DAY_S
        + 86_400 * day
        + int(3600 * (hour if scenario.hour is None else scenario.hour)),
        feeder=grid.feeder,
        subnet=addresses.subnet,
        wifi=Wifi(
            ssid=f"grid-{rng.randrange(1000, 10_000)}",
            passphrase=rng.randbytes(10).hex(),
            protect_management_frames=scenario.protect_management_frames,
        ),
        bridges=_bridges(grid, rng),
        devices=[_device(name, nodes[name], grid, ip, rng) for name, ip in addresses.ips.items()],
        spare_ips=addresses.spare_ips,
        air=grid.air,
        zones=addresses.zones,
        routers=addresses.routers,
        rules=addresses.rules,
        programs=grid.programs,
        events=[],
        attacks=[],
    )
    plan.remarks = grid.remarks + [
        f"{device.name} is at the edge of {device.uplink}'s range or beyond, and may never join"
        for device in plan.devices
        if device.wireless and not (device.movement or plan.in_mesh(device))
        if not plan.starts_in_range(device)
    ]
    for program in plan.programs:
        if program.start_s >= duration_s:
            raise UserError(f"the program on {program.device} starts after the end of the scenario")
    stretch = duration_s / scenario.duration
    plan.attacks = plan_attacks(scenario, plan, stretch)
    plan.events = plan_events(scenario, plan, stretch)
    return plan


def _bridges(grid: Grid, rng: Random) -> list[Bridge]:
    radios = [item for item in grid.nodes().items() if item[1].kind == "access-point"]
    return [
        Bridge(name=switch_of(zone), position=(0, 0), mac=new_mac(rng), channel=None, zone=zone)
        for zone in dict.fromkeys((MAIN, *grid.vlans))
    ] + [
        Bridge(
            name=name,
            position=node.position,
            mac=new_mac(rng),
            channel=node.channel or _CHANNELS[number % 3],
            antenna=node.antenna,
            is_mesh=node.is_mesh,
            zone=grid.zone_of(name),
        )
        for number, (name, node) in enumerate(radios)
    ]


def _device(name: str, node: Node, grid: Grid, ip: str, rng: Random) -> Device:
    uplink, zone = grid.uplink(name), grid.zone_of(name)
    distance_m = math.dist(node.position, grid.nodes()[uplink].position)
    # A phasor unit's rate is a whole number of frames a second.
    period_s = node.period_s * (1 if node.protocol == "c37118" else rng.uniform(0.85, 1.1))
    link = _cable(node, rng) if uplink == "switch" else _radio(node, distance_m, rng)
    return Device(
        **vars(node) | {"period_s": round(period_s, 4), "link": link.model_copy(update=node.link)},
        name=name,
        uplink=switch_of(zone) if uplink == "switch" else uplink,
        zone=zone,
        ip=ip,
        mac=new_mac(rng),
        spare_mac=new_mac(rng),
        response_ms=round(min(rng.lognormvariate(math.log(6), 0.6), 40), 1),
        password=rng.choice(_WEAK_PASSWORDS) if rng.random() < 0.7 else rng.randbytes(6).hex(),
    )


def _cable(node: Node, rng: Random) -> Link:
    delay_ms = round(rng.uniform(0.1, 0.6), 2)
    rate_kbit_s = 10_000 if node.protocol else 100_000
    return Link(rate_kbit_s=rate_kbit_s, delay_ms=delay_ms, jitter_ms=delay_ms / 4, loss_percent=0)


def _radio(node: Node, distance_m: float, rng: Random) -> Link:
    """An embedded radio hangs on a slow bus, and takes far less than the air could bring it."""
    slowness = min(max(rng.gauss(0.55, 0.2), 0), 1)
    rate_kbit_s = round((4000 if node.protocol else 36_000) * 0.25**slowness)
    delay_ms = round(1 + 3 * slowness, 2)
    return Link(
        rate_kbit_s=rate_kbit_s,
        delay_ms=delay_ms,
        jitter_ms=delay_ms / 2,
        loss_percent=round(0.02 + 0.6 * min(distance_m / MAX_RADIO_RANGE_M, 1), 3),
        overhead_bytes=round(rate_kbit_s * (0.8 if node.protocol else 0.15) / 8),
    )
