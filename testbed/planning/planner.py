"""Turn a scenario, a grid and a seed into a plan. The same three always give the same plan."""

import ipaddress
import math
from dataclasses import asdict
from pathlib import Path
from random import Random

from capture.errors import UserError
from testbed.grid import MAX_RADIO_RANGE_M, Grid, Node
from testbed.planning.plan import BRIDGE_KINDS, PREFIX_LENGTH, Bridge, Device, Link, Plan, Wifi
from testbed.planning.scenario import MAX_DURATION_S, MIN_DURATION_S, Scenario
from testbed.planning.schedule import plan_attacks, plan_events
from testbed.topologies import load_grid

_FIRST_DAY_S = 1_767_225_600  # 2026-01-01
_CHANNELS = (1, 6, 11)
_SPARES = 24
_WEAK_PASSWORDS = ("admin", "password", "123456", "service", "grid2020", "operator")


def make_plan(
    scenario: Scenario,
    source: str,
    *,
    seed: int = 0,
    grid_name: str | None = None,
    size: int | None = None,
    duration_s: float | None = None,
) -> Plan:
    """Plan the scenario that was loaded from `source`, with any of its choices overridden."""
    duration_s = scenario.duration if duration_s is None else duration_s
    if not MIN_DURATION_S <= duration_s <= MAX_DURATION_S:
        raise UserError(f"the duration must be from {MIN_DURATION_S} to {MAX_DURATION_S} seconds")
    if not 0 <= seed < 2**32:
        raise UserError(f"the seed must be from 0 to {2**32 - 1}")
    grid_name = grid_name or scenario.grid
    try:
        grid = load_grid(grid_name, scenario.size if size is None else size)
        return _draw(scenario, grid, Path(source).stem, Path(grid_name).stem, seed, duration_s)
    except UserError as error:
        raise UserError(f"{source}: {error}") from error


def _draw(
    scenario: Scenario, grid: Grid, name: str, grid_name: str, seed: int, duration_s: float
) -> Plan:
    """Draw addresses, links, events and attacks.

    Each has a random stream of its own, so adding an attack changes nothing else but the random
    events that would have taken its devices away.
    """
    rng = Random(f"{seed} network")
    subnet = ipaddress.ip_network(
        f"10.{rng.randrange(16, 250)}.{4 * rng.randrange(64)}.0/{PREFIX_LENGTH}"
    )
    nodes = grid.nodes()
    ips = [str(subnet[number]) for number in rng.sample(range(1, 1023), len(nodes) + _SPARES)]
    day, hour = rng.randrange(365), rng.uniform(0, 24)
    bridges = [item for item in nodes.items() if item[1].kind in BRIDGE_KINDS]
    plan = Plan(
        scenario=name,
        grid=grid_name,
        seed=seed,
        duration_s=duration_s,
        clock_s=_FIRST_DAY_S
        + 86_400 * day
        + int(3600 * (hour if scenario.hour is None else scenario.hour)),
        feeder=grid.feeder,
        subnet=str(subnet),
        wifi=Wifi(
            ssid=f"grid-{rng.randrange(1000, 10_000)}",
            passphrase=rng.randbytes(10).hex(),
            protect_management_frames=scenario.protect_management_frames,
        ),
        bridges=[
            Bridge(
                name=bridge,
                position=node.position,
                mac=_mac(rng),
                channel=_CHANNELS[(number - 1) % 3] if node.kind == "access-point" else None,
            )
            for number, (bridge, node) in enumerate(bridges)
        ],
        devices=[
            _device(device, node, grid, ips.pop(), rng)
            for device, node in nodes.items()
            if node.kind not in BRIDGE_KINDS
        ],
        spare_ips=ips[:_SPARES],
        events=[],
        attacks=[],
    )
    stretch = duration_s / scenario.duration
    plan.attacks = plan_attacks(scenario, plan, stretch)
    plan.events = plan_events(scenario, plan, stretch)
    return plan


def _mac(rng: Random) -> str:
    return "02:" + rng.randbytes(5).hex(":")


def _device(name: str, node: Node, grid: Grid, ip: str, rng: Random) -> Device:
    uplink = grid.uplink(name)
    distance_m = math.dist(node.position, grid.graph.nodes[uplink]["node"].position)
    # A phasor unit's rate is a whole number of frames a second.
    period_s = node.period_s * (1 if node.protocol == "c37118" else rng.uniform(0.85, 1.1))
    return Device(
        **asdict(node) | {"period_s": round(period_s, 4)},
        name=name,
        uplink=uplink,
        link=_cable(node, rng) if uplink == "switch" else _radio(node, distance_m, rng),
        ip=ip,
        mac=_mac(rng),
        spare_mac=_mac(rng),
        response_ms=round(min(rng.lognormvariate(math.log(6), 0.6), 40), 1),
        password=rng.choice(_WEAK_PASSWORDS) if rng.random() < 0.7 else rng.randbytes(6).hex(),
    )


def _cable(node: Node, rng: Random) -> Link:
    delay_ms = round(rng.uniform(0.1, 0.6), 2)
    rate_kbit_s = 10_000 if node.protocol else 100_000
    return Link(rate_kbit_s=rate_kbit_s, delay_ms=delay_ms, jitter_ms=delay_ms / 4, loss_percent=0)


def _radio(node: Node, distance_m: float, rng: Random) -> Link:
    """Log-distance path loss with shadowing, mapped to what is left after 802.11's own retries."""
    path_db = 25 * math.log10(max(distance_m, 20) / 20) + rng.gauss(0, 2)
    weakness = min(max(path_db / (25 * math.log10(MAX_RADIO_RANGE_M / 20)), 0), 1)
    best_kbit_s = 4000 if node.protocol else 36_000  # embedded radios are slow
    rate_kbit_s = round(best_kbit_s * 0.25**weakness)
    delay_ms = round(1 + 4 * weakness, 2)
    return Link(
        rate_kbit_s=rate_kbit_s,
        delay_ms=delay_ms,
        jitter_ms=delay_ms / 2,
        loss_percent=round(0.02 + 0.6 * weakness**3, 3),
        overhead_bytes=round(rate_kbit_s * (0.8 if node.protocol else 0.15) / 8),
        power_dbm=round(18 - 17 * weakness),
    )
