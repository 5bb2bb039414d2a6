import os
import subprocess
import sys


def test_damaged_captures_never_read_out_of_bounds(pytestconfig):
    result = subprocess.run(
        [sys.executable, "-m", "tests.capture.flows.fuzz", "0", "12"],
        # Optimising would take longer than it saves.
        env=os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_OPT": "0"},
        cwd=pytestconfig.rootpath,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stderr
    assert int(result.stdout.split()[0]) > 100_000
