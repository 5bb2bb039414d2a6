import os
import shutil
import subprocess
import sys

RUN_ONE_FUNCTION = """
import numpy as np
from capture.compiled.transpose import transpose
out = np.zeros((1, 2))
transpose(np.eye(2), 2, np.array([1]), out, 0)
assert out.tolist() == [[0, 1]]
print(sum(transpose.stats.cache_hits.values()))
"""


def hits_and_notice(cache, package):
    environment = os.environ | {"XDG_CACHE_HOME": str(cache)}
    environment.pop("NUMBA_CACHE_DIR", None)
    command = [sys.executable, "-c", RUN_ONE_FUNCTION]
    done = subprocess.run(command, env=environment, cwd=package, capture_output=True, check=True)
    return int(done.stdout), b"Compiling" in done.stderr


def test_a_copy_of_the_package_reuses_the_cache_until_a_source_changes(tmp_path):
    shutil.copytree("capture", tmp_path / "capture")
    assert hits_and_notice(tmp_path, ".") == (0, True)
    assert list(tmp_path.glob("gridrange/compiled/*/transpose.*"))
    assert hits_and_notice(tmp_path, tmp_path) == (1, False)
    with (tmp_path / "capture/compiled/tcp.py").open("a") as source:
        source.write("# changed\n")
    assert hits_and_notice(tmp_path, tmp_path) == (0, True)


def test_the_engine_runs_where_no_cache_can_be_made(tmp_path):
    (tmp_path / "a-file").touch()
    assert hits_and_notice(tmp_path / "a-file", ".") == (0, True)
