"""Tell a Mininet-WiFi script from one of ours, and have it recorded."""

import ast
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import testbed
from testbed.planning.mininet_scripts.record import Record

_PATIENCE_S = 30


def is_mininet_script(script: Path) -> bool:
    """Whether a script imports Mininet or Mininet-WiFi, and not gridrange's own `Grid`."""
    imported = set()
    for node in ast.walk(ast.parse(script.read_bytes(), str(script))):
        if isinstance(node, ast.Import):
            imported |= {each.name.partition(".")[0] for each in node.names}
        elif isinstance(node, ast.ImportFrom):
            imported.add((node.module or "").partition(".")[0])
    return "testbed" not in imported and not imported.isdisjoint(("mininet", "mn_wifi"))


def record_of(script: Path) -> Record:
    """What the script asks for when it is run with no arguments."""
    with tempfile.TemporaryDirectory() as folder:
        target = Path(folder, "record.json")
        recorder = [sys.executable, "-B", "-m", f"{__package__}.recorder"]
        try:
            done = subprocess.run(
                [*recorder, script.resolve(), target],
                cwd=script.parent,
                env=os.environ
                | {"PYTHONPATH": str(Path(testbed.__file__).parents[1]), "PYTHONSAFEPATH": "1"},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_PATIENCE_S,
            )
        except subprocess.TimeoutExpired:
            raise ValueError(f"it had not finished its network after {_PATIENCE_S} s") from None
        if not target.exists():
            raise ValueError(f"it ended with status {done.returncode} before it made a network")
        return Record(**json.loads(target.read_text()))
