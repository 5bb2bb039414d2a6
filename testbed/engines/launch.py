"""Start a run's world from the outside, and be sure that it ends."""

import os
import random
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Literal

from testbed.engines.kernel import cached_kernel
from testbed.world import spool
from testbed.world.networks import NetworkName
from testbed.world.networks.upstream import find_mininet_wifi

EngineName = Literal["warp", "host"]


def tool_path() -> str:
    """PATH with the folders of system daemons, which an ordinary user's lacks."""
    return os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/sbin", "/sbin"])


def environment() -> dict[str, str]:
    """All that a world is told of the user's own."""
    return {
        "PATH": tool_path(),
        "PYTHONPATH": str(Path(spool.__file__).parents[2]),
        "OPENBLAS_NUM_THREADS": "1",
        "LANG": "C.UTF-8",
    }


def in_fresh_namespaces(*command: str) -> list[str]:
    """Wrap a command so that it sees no network or process of the machine, and dies with us.

    Root needs no user namespace, and in one would lose access to other users' files.
    """
    user = ["--user", "--map-root-user"] if os.geteuid() else []
    unshare = ["unshare", *user, "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
    return ["setpriv", "--pdeathsig", "KILL", *unshare, *command]


@contextmanager
def _one_core() -> Iterator[int]:
    """Choose a core that no other run holds. The guest is four times slower if it can migrate."""
    cores = sorted(os.sched_getaffinity(0), reverse=True)
    with socket.socket(socket.AF_UNIX) as claim:
        for core in cores:
            with suppress(OSError):
                claim.bind(f"\0gridrange-core-{core}")
                break
        else:
            core = random.choice(cores)
        yield core


@contextmanager
def launch(
    engine: EngineName,
    network: NetworkName | Literal["none"],
    folder: Path,
    start_s: int,
    kernel: Path | None = None,
    *,
    has_programs: bool = False,
) -> Iterator[subprocess.Popen[bytes]]:
    """Run the plan in the spool `folder`. A warp guest's clock starts at `start_s`."""
    command = [sys.executable, "-m", "testbed.engines.boot", engine, network]
    settings = environment()
    if network == "mininet-wifi":
        settings["MININET_WIFI"] = str(find_mininet_wifi())
    with ExitStack() as stack:
        if engine == "warp":
            core = stack.enter_context(_one_core())
            kernel = kernel or cached_kernel()
            mode = "time-travel" if has_programs else "time-travel=inf-cpu"
            command = ["taskset", "-c", str(core), *command, str(kernel), str(start_s), mode]
        world = subprocess.Popen(
            in_fresh_namespaces(*command),
            cwd=folder,
            env=settings,
            stdin=subprocess.DEVNULL,
            stdout=stack.enter_context((folder / spool.LOG).open("ab")),
            stderr=subprocess.STDOUT,
            start_new_session=True,  # Ctrl-C is for us to handle
        )
        try:
            yield world
        finally:
            world.kill()
            world.wait()
