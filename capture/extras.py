"""The check for optional libraries, and the line that installs them here."""

import json
import shlex
import sys
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from capture.errors import UserError

Extra = Literal["train", "cluster"]
LIBRARIES: dict[Extra, tuple[str, ...]] = {
    "train": ("imblearn", "keras", "lightgbm", "sklearn", "skops", "tensorflow"),
    "cluster": ("distributed",),
}


def has_extra(extra: Extra) -> bool:
    """Whether every library of an extra is installed."""
    return all(find_spec(library) for library in LIBRARIES[extra])


def require_extra(extra: Extra, purpose: str) -> None:
    """Refuse, naming the install line, if a library of `extra` is absent."""
    if not has_extra(extra):
        raise UserError(f"{purpose} needs the {extra} extra: {install_line(extra)}")


def install_line(extra: Extra) -> str:
    """The command that adds an extra to this environment, whatever gridrange came from.

    pip keeps the installed gridrange and reads the extra from it. uv would look the name up on an
    index, so it is told where this copy came from.
    """
    if find_spec("pip"):
        pip = Path(sys.executable).with_name("pip")
        installer = [str(pip)] if pip.exists() else [sys.executable, "-m", "pip"]
        return shlex.join([*installer, "install", f"gridrange[{extra}]"])
    origin = json.loads(distribution("gridrange").read_text("direct_url.json") or "{}")
    url = origin.get("url")
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    editable = ["--editable"] if origin.get("dir_info", {}).get("editable") else []
    requirement = f"gridrange[{extra}]" + (f" @ {url}" if url else "")
    return shlex.join(["uv", "pip", "install", "--python", sys.executable, *editable, requirement])
