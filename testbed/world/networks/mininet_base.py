"""Mininet as PyPI has it, adapted to a private namespace and to quick start-up."""

import os
import subprocess
import sys
import termios
from pathlib import Path
from types import ModuleType
from typing import Any

from testbed.world.linux import enter_network, new_network

# Mininet wants distutils, which Python 3.12 dropped, only to compare versions of Open vSwitch.
for _name in ("distutils", "distutils.version"):
    sys.modules[_name] = ModuleType(_name)
vars(sys.modules["distutils.version"])["StrictVersion"] = None

from mininet.link import Intf, Link  # noqa: E402
from mininet.net import Mininet  # noqa: E402
from mininet.node import Node, Switch  # noqa: E402

__all__ = ["BareInterface", "Link", "Mininet", "Switch", "tame"]


def _popen(_node: Any, command: list[str], **options: Any) -> subprocess.Popen[Any]:
    """Do what `mnexec` would: PyPI's Mininet lacks it, and programs start slowly in warp."""
    _, flags, *rest = command
    home = os.open("/proc/self/ns/net", os.O_RDONLY)
    try:
        if flags == "-da":
            with Path(f"/proc/{rest.pop(0)}/ns/net").open("rb") as namespace:
                enter_network(namespace.fileno())
        else:  # a node's shell, as `env PS1=... bash ...`, which would then call `stty -echo`
            _, prompt, *rest = rest
            options["env"] = os.environ | {"PS1": prompt[4:], "BASH_FUNC_stty%%": "() { :; }"}
            modes = termios.tcgetattr(options["stdin"])
            modes[3] &= ~termios.ECHO
            termios.tcsetattr(options["stdin"], termios.TCSANOW, modes)
            if "n" in flags:
                new_network()
        return subprocess.Popen(rest, start_new_session=True, **options)
    finally:
        enter_network(home)
        os.close(home)


def tame(node_class: Any) -> None:
    """Stop a class of node from needing `mnexec` and `ifconfig`."""
    node_class.setup = classmethod(lambda cls: None)
    node_class._popen = _popen


class BareInterface(Intf):  # type: ignore[misc]
    """`Fabric` configures interfaces in one batch, where Mininet would run `ifconfig` for each."""

    def config(self, **_options: Any) -> dict[str, Any]:
        return {}


Mininet.inited = True  # or it would raise limits for the whole machine
tame(Node)
