"""The first code inside a run's namespaces, and inside the warp guest.

    python -m testbed.engines.boot host|warp|guest NETWORK [KERNEL START MODE]

With the network `none` it only says that it got this far. It starts in the spool
folder. Everything that it makes is on a private tmpfs over /run, so even `kill -9` leaves nothing
behind.
"""

import gc
import os
import resource
import shlex
import shutil
import sys
from pathlib import Path
from typing import cast

from testbed.world.linux import MS_BIND, mount, new_network, power_off
from testbed.world.networks import NetworkName
from testbed.world.spool import INSIDE

READY = "the world is up"
_GUEST_MEMORY_MB = 1400
_PASSED_ON = ("PATH", "PYTHONPATH", "MININET_WIFI", "OPENBLAS_NUM_THREADS", "LANG")


def _fresh_run_folder() -> None:
    mount("tmpfs", "/run", "tmpfs")
    INSIDE.mkdir(parents=True)


def _emulate(network: str) -> None:
    mount("sysfs", "/sys", "sysfs")
    os.chdir("/run")
    if network == "none":
        print(READY, flush=True)
        return
    gc.set_threshold(50_000)  # imports make many objects, and no garbage
    from testbed.world.emulation import main

    gc.freeze()
    main(cast(NetworkName, network))


def _become_guest_kernel(network: str, kernel: str, start: str, mode: str) -> None:
    """The guest has the machine's files read-only, the spool read-write, and no network device.

    With `inf-cpu`, computing takes none of its time, so a busy machine slows a run without changing
    its traffic. But code that spins without a system call then hangs, and users' programs may.
    """
    environment = [f"{name}={os.environ[name]}" for name in _PASSED_ON if name in os.environ]
    command = ["env", *environment, sys.executable, "-m", __spec__.name, "guest", network]
    init = Path("/run/gridrange/init")
    init.write_text(f"#!/bin/sh\nexec {shlex.join(command)}\n")
    init.chmod(0o755)
    options = [
        f"mem={_GUEST_MEMORY_MB}M", "uml_dir=/run/gridrange", "root=none", "rootfstype=hostfs",
        "rootflags=/", "ro", f"init={init}", "con=null", "con0=null,fd:1", "quiet", "seccomp=auto",
        mode, f"time-travel-start={start}000000000", "mac80211_hwsim.radios=0",
    ]  # fmt: skip
    # The kernel and its memory, a file in TMPDIR, must both be where execution is allowed.
    kernel = shutil.copy(kernel, "/run/gridrange/linux")
    os.execve(kernel, [kernel, *options], {"TMPDIR": "/run/gridrange", "HOME": "/run"})


def _guest(network: str) -> None:
    try:
        mount("proc", "/proc", "proc")
        Path("/dev/pts").mkdir(exist_ok=True)
        mount("devpts", "/dev/pts", "devpts")
        _fresh_run_folder()
        mount("none", INSIDE, "hostfs", options=str(INSIDE))
        resource.setrlimit(resource.RLIMIT_NOFILE, (65536, 65536))
        for level in (1, 2, 3):  # the neighbour table is shared by all of the guest's namespaces
            Path(f"/proc/sys/net/ipv4/neigh/default/gc_thresh{level}").write_text(str(8192 * level))
        new_network()  # away from hwsim0, so that both engines start from nothing
        _emulate(network)
    except Exception:
        sys.excepthook(*sys.exc_info())
    power_off()


def main(stage: str, network: str, *warp: str) -> None:
    """Prepare the world, and run the emulation or the guest that will."""
    if stage == "guest":
        _guest(network)
    _fresh_run_folder()
    mount(".", INSIDE, "", MS_BIND)
    if stage == "warp":
        _become_guest_kernel(network, *warp)
    _emulate(network)
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
