"""Prepare what the warp engine needs."""

import platform
from os import PathLike
from pathlib import Path

from capture.errors import UserError
from capture.flows.engine import warm_up
from gridrange.progress import Report, silent
from testbed.engines.kernel import build_kernel, share


def setup(source: str | PathLike[str] | None = None, *, progress: Report = silent) -> Path:
    """Compile the flow engine and the warp kernel, unless cached, and return the kernel's path.

    `source` is a Linux source tree or tarball. Without one, the source comes from apt.
    """
    progress("Compiling the flow engine", None)
    warm_up()
    if platform.machine() != "x86_64":
        raise UserError(
            f"the warp engine needs an x86-64 processor, and this one is {platform.machine()}; "
            "the host engine works without any set-up"
        )
    kernel = build_kernel(None if source is None else Path(source), progress)
    share(kernel)
    return kernel
