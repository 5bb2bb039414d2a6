import os
import subprocess
import sys

RUN_ONE_KERNEL = """
import numpy as np
from capture.kernel.transpose import transpose
out = np.zeros((1, 2))
transpose(np.eye(2), 2, np.array([1]), out, 0)
assert out.tolist() == [[0, 1]]
print(sum(transpose.stats.cache_hits.values()))
"""


def test_kernels_are_cached_outside_the_package(tmp_path):
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    environment.pop("NUMBA_CACHE_DIR", None)
    command = [sys.executable, "-c", RUN_ONE_KERNEL]
    assert [int(subprocess.check_output(command, env=environment)) for _ in range(2)] == [0, 1]
    assert list(tmp_path.glob("gridrange/kernels/*/*/transpose.*"))
