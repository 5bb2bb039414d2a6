"""Guess the password of a maintenance page."""

from contextlib import suppress

from attacks.effects import caused, names
from attacks.interface import Attack, Device, Effect, Foothold, Observations, Rate

_WORDS = ("admin", "password", "service", "operator", "grid", "scada", "root", "default", "123456")
_ENDINGS = ("", "1", "123", "2020", "!")


class GuessPassword(Attack):
    """Try common passwords until one works. Some devices have a strong one."""

    label = "r2l"
    technique = "T1694.001"

    rate: Rate = 3

    @staticmethod
    def can_target(device: Device) -> bool:
        return device.has_page

    async def run(self, foothold: Foothold) -> None:
        guesses = [word + ending for word in _WORDS for ending in _ENDINGS]
        foothold.rng.shuffle(guesses)
        attempts = [(victim, guess) for guess in guesses for victim in foothold.victims]
        async for _ in foothold.ticks(self.rate):
            victim, guess = attempts.pop(0)
            with suppress(OSError):
                if await foothold.log_in(victim, guess):
                    attempts = [attempt for attempt in attempts if attempt[0] is not victim]
            if not attempts:
                return

    def effect(self, seen: Observations) -> Effect:
        logins = caused(seen, "login")
        accepted = sum(login["accepted"] for login in logins)
        summary = f"{names(seen.victims)} accepted {accepted} of {len(logins)} guessed passwords"
        return Effect(accepted > 0, summary, {"attempts": len(logins), "accepted": accepted})
