"""Users' own Python: a script's faults in one line, and the attack that a script defines."""

import re
import sys
import traceback
from functools import cache
from types import ModuleType

from pydantic import ValidationError

from attacks import ATTACKS, attack_in
from attacks.interface import Attack
from capture.labels import LABELS
from testbed.planning.plan import PlannedAttack


def fault_in(file_name: str, error: BaseException) -> str:
    """The script's last line on the way to an error, and what went wrong, to follow its name."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    frames = traceback.extract_tb(error.__traceback__)
    lines = [f", line {frame.lineno}" for frame in frames if frame.filename == file_name]
    what = error if type(error) is ValueError else f"{type(error).__name__}: {error}"
    if isinstance(error, ValidationError):
        fault = error.errors()[0]
        what = f"{'.'.join(map(str, fault['loc']))} is {fault['input']!r}. {fault['msg']}"
    return f"{lines[-1] if lines else ''}: {what}"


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
