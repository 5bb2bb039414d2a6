#!/usr/bin/env python3
"""Run a scenario: the same as `gridrange run`, with no environment to activate."""

import os
import sys
from pathlib import Path

if __name__ == "__main__":
    checkout = Path(__file__).resolve().parents[1]
    environment = Path(os.environ.get("GRIDRANGE_VENV") or checkout / ".venv")
    command = environment / "bin" / "gridrange"
    if not command.exists():
        sys.exit(f"error: gridrange is not installed yet; run {checkout / 'install.sh'}")
    os.execv(command, [str(command), "run", *sys.argv[1:]])
