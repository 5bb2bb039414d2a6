"""An emulated wireless smart grid with labelled attacks, flow datasets and intrusion detectors.

Each command is a function here. They load on first use, which keeps `gridrange --help` quick.
"""

from importlib import import_module
from importlib.util import find_spec
from pkgutil import iter_modules
from typing import Any

from capture.errors import UserError as UserError
from gridrange import workflows


def __getattr__(name: str) -> Any:
    module = f"gridrange.workflows.{name}"
    if find_spec(module) is None:
        raise AttributeError(f"module 'gridrange' has no attribute {name!r}")
    return getattr(import_module(module), name)


def __dir__() -> list[str]:
    return ["UserError", *(module.name for module in iter_modules(workflows.__path__))]
