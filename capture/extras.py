"""The check for optional libraries, and the line that installs them here."""

import shlex
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from capture.errors import UserError

Extra = Literal["train", "cluster", "federated"]
LIBRARIES: dict[Extra, tuple[str, ...]] = {
    "train": ("imblearn", "keras", "lightgbm", "sklearn", "skops", "tensorflow"),
    "cluster": ("distributed",),
}
LIBRARIES["federated"] = ("flwr", *LIBRARIES["train"])


def has_extra(extra: Extra) -> bool:
    """Whether every library of an extra is installed."""
    return all(find_spec(library) for library in LIBRARIES[extra])


def require_extra(extra: Extra, purpose: str) -> None:
    """Refuse, naming the install line, if a library of `extra` is absent."""
    if not has_extra(extra):
        raise UserError(f"{purpose} needs the {extra} extra: {install_line(extra)}")


def install_line(extra: Extra) -> str:
    """The command that adds an extra to this environment, whatever gridrange came from.

    gridrange is on no index, so the line must name the environment that already has it: pip and uv
    then keep that copy, and read the extra from it.
    """
    pip = Path(sys.executable).with_name("pip")
    if not find_spec("pip"):
        installer = ["uv", "pip", "install", "--python", sys.executable]
    else:
        installer = (
            [str(pip), "install"] if pip.exists() else [sys.executable, "-m", "pip", "install"]
        )
    return shlex.join([*installer, f"gridrange[{extra}]"])
