"""Find the user's own Mininet-WiFi. It is on no package registry, and is never bundled."""

import importlib.util
import os
import re
from pathlib import Path

from capture.errors import UserError

TESTED_VERSION = "2.7"
# Where its install script puts it, which is outside any virtual environment.
_SYSTEM_WIDE = ("python3*/*-packages/mn_wifi", "python3*/*-packages/*.egg/mn_wifi")


def find_mininet_wifi() -> Path:
    """The folder that holds the `mn_wifi` package."""
    if named := os.environ.get("MININET_WIFI"):
        folder = Path(named).expanduser().absolute()
        if not (folder / "mn_wifi/net.py").is_file():
            raise UserError(f"MININET_WIFI is {named}, which has no mn_wifi/net.py")
        return folder
    if (spec := importlib.util.find_spec("mn_wifi")) and spec.origin:
        return Path(spec.origin).parents[1]
    for library in (Path("/usr/local/lib"), Path("/usr/lib")):
        for pattern in _SYSTEM_WIDE:
            for package in library.glob(pattern):
                return package.parent
    raise UserError("Mininet-WiFi is not installed, and MININET_WIFI names no checkout")


def version_of(folder: Path) -> str:
    """The version that a copy declares."""
    found = re.search(r"""^VERSION = ["'](.+)["']""", (folder / "mn_wifi/net.py").read_text(), re.M)
    return found[1] if found else "of unknown version"
