#!/usr/bin/env python3
"""Run a scenario: the same as `gridrange run`, with no environment to activate."""

import os
import sys
from contextlib import suppress
from pathlib import Path

if __name__ == "__main__":
    checkout = Path(__file__).resolve().parents[1]
    named = os.environ.get("GRIDRANGE_VENV")
    # The checkout's environment may belong to another machine, as in the VM, and then fails to run.
    commands = [f"{named}/bin/gridrange"] if named else [f"{checkout}/.venv/bin/gridrange"]
    commands += [str(Path(sys.executable).with_name("gridrange")), "gridrange"]
    for command in commands:
        with suppress(FileNotFoundError):
            os.execvp(command, [command, "run", *sys.argv[1:]])
    sys.exit(f"error: gridrange is not installed yet; run {checkout / 'install.sh'}")
