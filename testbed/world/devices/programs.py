"""Users' own programs, each in its device's namespace. Their traffic has no mark: it is benign."""

import asyncio
import os
import shlex
import subprocess
from contextlib import suppress
from pathlib import Path

from capture.runs import PROGRAMS
from testbed.planning.plan import Plan, Program
from testbed.world import spool
from testbed.world.devices.site import Site
from testbed.world.linux import MS_BIND, mount

_MOST_LOG_BYTES = 16 << 20


def publish_names(plan: Plan) -> None:
    """Let programs call devices by name. Only the run's own mount namespace sees this."""
    lines = ["127.0.0.1 localhost", *(f"{d.ip} {d.name} {d.name}.grid" for d in plan.devices)]
    Path("/run/hosts").write_text("\n".join(lines) + "\n")
    with suppress(FileNotFoundError):  # a system with no such file still runs scenarios
        mount("/run/hosts", "/etc/hosts", "", MS_BIND)


async def run_program(program: Program, site: Site) -> None:
    """Start a program at its time, log what it prints, and note how it ends."""
    await site.clock.until(program.start_s)
    await site.fabric.joined(program.device)
    words, name = shlex.join(program.command), program.device
    site.journal.note("program", name, command=words)
    with site.fabric.hosts[name].entered():
        process = subprocess.Popen(
            ["sh", "-c", 'cd "$0" && exec "$@"', program.folder, *program.command],
            env=os.environ | {"TMPDIR": "/run", "HOME": "/run", "PYTHONUNBUFFERED": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
    output = asyncio.StreamReader()
    loop = asyncio.get_running_loop()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(output), process.stdout)
    with (spool.INSIDE / PROGRAMS).open("ab", buffering=0) as log:
        while printed := await output.read(1 << 16):
            if log.tell() < _MOST_LOG_BYTES:
                prefix = f"{site.clock.now():.3f} {name}: ".encode()
                log.write(b"".join(prefix + line + b"\n" for line in printed.splitlines()))
    while process.poll() is None:
        await asyncio.sleep(0.5)
    site.journal.note("program-ended", name, command=words, status=process.returncode)
