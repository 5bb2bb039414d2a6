"""The attacks' process. It is apart from the devices, so a flood cannot stall their loop."""

import asyncio
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection

from testbed.planning.faults import fault_in
from testbed.planning.plan import Plan, PlannedAttack
from testbed.planning.scripts import definition
from testbed.world import loop, spool
from testbed.world.devices.plant import Plant
from testbed.world.devices.site import Site
from testbed.world.foothold import Foothold
from testbed.world.journal import Clock, Journal
from testbed.world.networks.attack_radio import AttackRadio
from testbed.world.networks.fabric import Fabric

GRACE_S = 4
"""How long past its time an attack may take to tidy up."""

Radios = dict[tuple[int, str], AttackRadio]
"""By the attack's number and the attacker's name."""


def run_attacks(
    plan: Plan, fabric: Fabric, plant: Plant, radios: Radios, start: int, faults: Connection
) -> None:
    """Run every attack of the plan, and write the ledger. A fault is sent, in words."""

    async def watched(site: Site, number: int) -> None:
        try:
            await _run_attack(site, number, radios)
        except Exception as error:
            traceback.print_exc()
            kind = plan.attacks[number].kind
            faults.send(f"attack {kind}{fault_in(f'{kind}.py', error)}")

    async def main() -> None:
        site = Site(plan, fabric, plant, Clock(start), Journal(spool.INSIDE / spool.LEDGER))
        await site.clock.until(0)
        async with asyncio.TaskGroup() as group:
            for number in range(len(plan.attacks)):
                group.create_task(watched(site, number))

    loop.run(main())


async def _run_attack(site: Site, number: int, radios: Radios) -> None:
    planned = site.plan.attacks[number]
    kind = definition(planned)
    # Each attacker has an instance of its own, for whatever it records while it listens.
    parts = [
        (kind(**planned.parameters), Foothold(site, number, name, radios.get((number, name))))
        for name in planned.attackers
    ]
    async with asyncio.TaskGroup() as group:
        listening = [group.create_task(attack.prepare(hold)) for attack, hold in parts]
        triggered = await _trigger(site, planned)
        for task in listening:
            task.cancel()
    if not triggered:
        return
    site.journal.note("start", planned.attackers[0], attack=number, label=kind.label)
    time_left_s = site.plan.duration_s - site.clock.now()
    with suppress(TimeoutError):
        async with (
            asyncio.timeout(min(planned.duration + GRACE_S, time_left_s)),
            asyncio.TaskGroup() as group,
        ):
            for attack, hold in parts:
                hold.begin()
                group.create_task(attack.run(hold))
            group.create_task(
                _inspect_victims(site, planned, min(planned.duration, time_left_s) / 2)
            )
    site.journal.note("end", planned.attackers[0], attack=number, notes=parts[0][1].notes)


async def _trigger(site: Site, planned: PlannedAttack) -> bool:
    """Wait for the attack's time, then for its condition, looking after each power flow."""
    await site.clock.until(planned.start)
    while (when := planned.when) is not None:
        reading = site.plant.true_reading(site.plan.by_name[when.device])
        if when.met_by(getattr(reading, when.quantity)):
            break
        if site.clock.now() + 2 > site.plan.duration_s:
            return False
        await site.clock.until(int(site.clock.now()) + 1.1)
    return True


async def _inspect_victims(site: Site, planned: PlannedAttack, after_s: float) -> None:
    """Look in each victim's own ARP cache for an address that is not its owner's."""
    await asyncio.sleep(after_s)
    owners = {device.ip: (device.mac, device.spare_mac) for device in site.plan.devices}
    for name in planned.victims:
        for ip, _, flags, mac, *_ in site.fabric.hosts[name].table("arp"):
            if int(flags, 16) and mac not in owners.get(ip, (mac,)):
                site.journal.note("poisoned", name, address=ip, mac=mac)
