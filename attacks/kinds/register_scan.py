"""Map a Modbus device's points."""

import asyncio
from contextlib import suppress

from attacks.effects import answered
from attacks.frames import modbus_function, modbus_read
from attacks.interface import Attack, Device, Effect, Foothold, Observations, Rate

_READ_FUNCTIONS = (1, 2, 3, 4)
_EXCEPTION = 0x80


class RegisterScan(Attack):
    """Read one address after another in each table, and note which exist."""

    label = "probe"
    technique = "T0861"

    rate: Rate = 10

    @staticmethod
    def can_target(device: Device) -> bool:
        return device.protocol == "modbus"

    async def run(self, foothold: Foothold) -> None:
        foothold.notes["points_found"] = 0
        await asyncio.gather(*(self._scan(foothold, victim) for victim in foothold.victims))

    async def _scan(self, foothold: Foothold, victim: Device) -> None:
        unit = foothold.points(victim).unit
        with suppress(OSError):
            async with foothold.connect(victim, foothold.port(victim)) as stream:
                async for count in foothold.ticks(self.rate / len(foothold.victims)):
                    address, table = divmod(count % 65536, len(_READ_FUNCTIONS))
                    stream.write(modbus_read(count, _READ_FUNCTIONS[table], address, 1, unit))
                    reply = await stream.read()
                    foothold.notes["points_found"] += not modbus_function(reply) & _EXCEPTION

    def effect(self, seen: Observations) -> Effect:
        return answered(seen)
