"""Compile what runs need, ahead of the first one."""

from collections.abc import Callable
from pathlib import Path

from capture.errors import UserError
from capture.paths import File
from gridrange.progress import Report, silent
from gridrange.terminal import remark
from testbed.engines.checks import boot_fault, not_linux, slow_guest, unsuitable_for_warp
from testbed.engines.kernel import build_kernel, share


def setup(
    source: File | None = None,
    *,
    warp: bool = True,
    rebuild: bool = False,
    progress: Report = silent,
    on_remark: Callable[[str], None] = remark,
) -> Path | None:
    """Compile the flow engine and the warp kernel, unless cached, and return the kernel's path.

    `source` is a Linux source tree or tarball. Without one, the newest that builds and boots comes
    from apt, or else from kernel.org. `on_remark` is told which, and why any was passed over. There
    is no kernel if `warp` is false, or if this machine cannot run one.
    """
    obstacle = not_linux() or unsuitable_for_warp()
    if (source is not None or rebuild) and (obstacle or not warp):
        raise UserError(str(obstacle or "--source and --rebuild do not go with --no-warp"))
    kernel = None
    if obstacle:
        progress(f"Not building the warp kernel: {obstacle.cause}", None)
    elif warp:
        path = None if source is None else Path(source).expanduser()
        kernel = build_kernel(path, boot_fault, progress, on_remark, rebuild=rebuild)
        share(kernel)
        if slow := slow_guest():
            on_remark(f"Note: {slow}")
    progress("Compiling the flow engine", None)
    _compile_flow_engine()
    return kernel


def _compile_flow_engine() -> None:
    from capture.flows.engine import warm_up  # Numba is slow to import, so bad input fails first

    warm_up()
