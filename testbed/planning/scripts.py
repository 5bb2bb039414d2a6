"""The attack that a user's script defines."""

import re
import sys
from functools import cache
from types import ModuleType

from attacks import ATTACKS, attack_in
from attacks.interface import Attack
from capture.labels import LABELS
from testbed.planning.plan import PlannedAttack


@cache
def attack_from(kind: str, script: str) -> type[Attack]:
    """Run an attack's script, and check what it declares."""
    module = ModuleType(f"attack script {kind}")
    sys.modules[module.__name__] = module  # where Pydantic looks up the names in annotations
    exec(compile(script, f"{kind}.py", "exec"), vars(module))
    attack = attack_in(module)
    if missing := sorted(attack.__abstractmethods__):
        raise ValueError(f"{attack.__name__} needs the method {missing[0]!r}")
    if getattr(attack, "label", None) not in LABELS[1:]:
        raise ValueError(f"{attack.__name__} needs a `label`, one of {', '.join(LABELS[1:])}")
    if not re.fullmatch(r"T\d{4}(\.\d{3})?", getattr(attack, "technique", "")):
        raise ValueError(f"{attack.__name__} needs a `technique`, an ATT&CK id such as 'T0814'")
    return attack


def definition(attack: PlannedAttack) -> type[Attack]:
    """A planned attack's class. This runs its script, so it is never for a stored plan."""
    return attack_from(attack.kind, attack.script) if attack.script else ATTACKS[attack.kind]
