"""Scripted attacks on the devices of an emulated grid.

Each module under `kinds` holds one `Attack`, and scenario files know it by the module's name.
"""

from importlib import import_module
from pkgutil import iter_modules

from attacks import kinds
from attacks.interface import Attack


def _attack_in(module: str) -> type[Attack]:
    (attack,) = (
        value
        for value in vars(import_module(module)).values()
        if isinstance(value, type) and issubclass(value, Attack) and value.__module__ == module
    )
    return attack


ATTACKS: dict[str, type[Attack]] = {
    module.name.replace("_", "-"): _attack_in(f"{kinds.__name__}.{module.name}")
    for module in iter_modules(kinds.__path__)
}
