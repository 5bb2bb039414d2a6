import hashlib
import json
import os
import platform
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

# A job started in the background ignores Ctrl-C, and would pass that on to the commands tested.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets and captures, which the project does not ship."""
    folder = os.environ.get("GRIDRANGE_TEST_DATA")
    if not folder:
        pytest.skip("GRIDRANGE_TEST_DATA does not name the folder of public test data")
    return Path(folder)


@pytest.fixture(scope="session")
def readiness():
    from testbed.engines.readiness import Readiness

    return Readiness()


@pytest.fixture(scope="session")
def warp(readiness):
    """Skips a test that needs simulated time and virtual radios. CI may not skip them."""
    if obstacle := readiness.obstacle("warp", "hwsim"):
        if os.environ.get("CI") and platform.machine() == "x86_64":
            pytest.fail(f"the warp engine must work in CI on x86-64: {obstacle}")
        pytest.skip(f"the warp engine cannot run here: {obstacle}")


@pytest.fixture(scope="session")
def cli():
    """Runs the `gridrange` command as a user would."""

    def call(*arguments, check=True, **options):
        command = [sys.executable, "-m", "gridrange", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, **options)
        assert "Traceback" not in done.stderr, done.stderr
        assert not (check and done.returncode), done.stderr
        return done

    return call


@pytest.fixture(scope="session")
def made_once(cli, tmp_path_factory):
    """Runs a command that takes `--out`, once for all tests in all processes."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def make(*arguments):
        folder = shared / hashlib.sha256(repr(arguments).encode()).hexdigest()[:12]
        printed = folder.with_suffix(".json")
        with FileLock(folder.with_suffix(".lock")):
            if not printed.exists():
                shutil.rmtree(folder, ignore_errors=True)
                done = cli(*arguments, "--out", folder)
                printed.write_text(json.dumps([done.stdout, done.stderr]))
        return folder, *json.loads(printed.read_text())

    return make


@pytest.fixture(scope="session")
def smoke_dataset(warp, made_once):
    return made_once("dataset", "smoke", "--jobs", 1, "--network", "hwsim")[0]


@pytest.fixture(scope="session")
def tshark():
    """The given fields of the frames that match a display filter, as rows of strings."""
    if not shutil.which("tshark"):
        pytest.skip("tshark is not installed")

    def read(capture, display_filter, *fields, options=()):
        command = ["tshark", "-n", "-r", capture, "-Y", display_filter, "-T", "fields", *options]
        command += [f"-e{field}" for field in fields or ["frame.number"]]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        return [line.split("\t") for line in output.splitlines()]

    return read


@pytest.fixture(scope="session")
def malformed(tshark):
    """The numbers of a capture's malformed frames.

    tshark also files under that name a retransmission that overlaps a message it has reassembled,
    which any lossy link causes.
    """

    def find(capture):
        rows = tshark(capture, "_ws.malformed && !_ws.malformed.reassembly")
        return {int(number) for (number,) in rows}

    return find
