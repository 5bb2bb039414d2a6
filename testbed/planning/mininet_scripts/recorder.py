"""Run a Mininet-WiFi script against stand-ins, and write down what it asks for.

    python -m testbed.planning.mininet_scripts.recorder SCRIPT RECORD.json

Such a script expects to be root on a machine that it may rearrange, so it is not allowed to start
programs, signal processes or use the network here.
"""

import builtins
import json
import os
import runpy
import subprocess
import sys
import time
from contextlib import suppress
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from testbed.planning.faults import fault_in
from testbed.planning.mininet_scripts import stand_ins
from testbed.planning.mininet_scripts.stand_ins import RECORD, FinishedError, ignoring

_PACKAGES = ("mininet", "mn_wifi")
_LONGEST_S = 7 * 86_400
_REFUSED = (
    "socket.bind", "socket.connect", "socket.getaddrinfo", "socket.sendto", "subprocess.Popen",
    "os.exec", "os.fork", "os.kill", "os.posix_spawn", "os.spawn", "os.system",
)  # fmt: skip
_KNOWN: dict[str, Any] = {
    "Mininet": stand_ins.Network, "Mininet_wifi": stand_ins.Network, "Topo": stand_ins.Topo,
    "Topo_WiFi": stand_ins.Topo, "CLI": stand_ins.finish, "CLI_wifi": stand_ins.finish,
    "irange": lambda first, last: range(first, last + 1),
}  # fmt: skip
_KNOWN |= dict.fromkeys(
    ("setLogLevel", "info", "debug", "output", "warn", "error"), stand_ins.quiet
)


class _Module(ModuleType):
    """Has every name: a class that only notes being called."""

    __all__ = tuple(_KNOWN)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        note = ignoring(name)
        made = type(name, (), {"__init__": lambda _self, *a, **_: stand_ins.quiet(note(*a))})
        return _KNOWN.get(name, made)


class _Finder:
    """Comes before any Mininet that is installed."""

    def find_spec(self, name: str, *_where: Any) -> ModuleSpec | None:
        is_ours = name.partition(".")[0] in _PACKAGES
        return ModuleSpec(name, self, is_package=True) if is_ours else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _Module(spec.name)

    exec_module = staticmethod(stand_ins.quiet)


def _sleep(seconds: float) -> None:
    RECORD.slept_s += max(seconds, 0.01) * RECORD.is_built
    if RECORD.slept_s > _LONGEST_S or len(RECORD.jumps) > 50_000:
        raise FinishedError


def _refuse(event: str, _details: tuple[Any, ...]) -> None:
    if event in _REFUSED:
        raise PermissionError(f"a topology may not use {event} here")


def main(script: Path, target: Path) -> None:
    """Leave the record in `target`, whatever becomes of the script."""
    sys.meta_path.insert(0, _Finder())
    sys.argv = [str(script)]
    sys.path.insert(0, str(script.parent))
    vars(time)["sleep"], vars(builtins)["input"] = _sleep, stand_ins.finish
    vars(os)["system"] = ignoring("os.system")
    for name in ("call", "check_call", "check_output", "run", "getoutput"):
        vars(subprocess)[name] = ignoring(f"subprocess.{name}")
    sys.addaudithook(_refuse)
    try:
        with suppress(FinishedError):
            names = runpy.run_path(str(script), run_name="__main__")
            if not RECORD.nodes and names.get("topos"):  # as `mn --custom` takes it
                stand_ins.Network(next(iter(names["topos"].values()))())
    except (Exception, SystemExit) as error:
        is_done = isinstance(error, SystemExit) and not error.code
        RECORD.fault = "" if is_done else fault_in(str(script), error)
    target.write_text(json.dumps(vars(RECORD), default=_plain))


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else getattr(value, "__name__", str(value))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
    os._exit(0)  # without waiting for the script's threads
