"""Scripted attacks on the devices of an emulated grid.

Each module under `kinds` holds one `Attack`, and scenario files know it by the module's name.
"""

from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType

from attacks import kinds
from attacks.interface import Attack


def attack_in(module: ModuleType) -> type[Attack]:
    """The attack that a module defines."""
    found = [
        value
        for value in vars(module).values()
        if isinstance(value, type)
        and issubclass(value, Attack)
        and value.__module__ == module.__name__
    ]
    if len(found) != 1:
        raise ValueError(f"{module.__name__} must define one subclass of Attack, not {len(found)}")
    return found[0]


ATTACKS: dict[str, type[Attack]] = {
    module.name.replace("_", "-"): attack_in(import_module(f"{kinds.__name__}.{module.name}"))
    for module in iter_modules(kinds.__path__)
}
