"""A coordinator and its sites, as separate processes on loopback."""

import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from queue import SimpleQueue

import numpy as np
import pytest

import gridrange
from capture.errors import UserError
from fusion_model.federation.link import linked
from fusion_model.federation.security import identity_for
from fusion_model.inputs.table import merge
from fusion_model.models.settings import settings_for
from fusion_model.progress import silently
from fusion_model.sources.parts import open_data
from fusion_model.training.preprocess import fit_preprocessing, pooled

pytestmark = pytest.mark.xdist_group("federation")


@pytest.fixture
def start():
    """Starts commands, and ends those that are left."""
    with ExitStack() as stack:

        def call(*arguments):
            command = [sys.executable, "-m", "gridrange", *map(str, arguments)]
            pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
            process = stack.enter_context(subprocess.Popen(command, text=True, **pipes))
            stack.callback(process.kill)
            return process

        yield call


def coordinator(start, sites, *options):
    process = start("coordinate", "--sites", sites, "--listen", "127.0.0.1:0", *options)
    return process, process.stderr.readline().removeprefix("listening on ").strip()


def in_threads(address, *works, identity=None):
    """Each of `works` as a site's whole part."""

    def site(work):
        with linked(address, identity, 20, silently) as link:
            result = work(link)
            link.finish()
            return result

    with ThreadPoolExecutor() as pool:
        futures = [pool.submit(site, work) for work in works]
    return [future.exception() or future.result() for future in futures]


def test_sites_learn_each_others_attacks_and_outlive_one(
    start, training_runs, fresh_runs, tmp_path
):
    options = ("--arch", "edge", "--epochs", 4, "--learning-rate", 0.01)
    server, address = coordinator(start, 3, *options)
    sites = {
        name: start(
            "federate", *training_runs.glob(f"{name}-*"),
            "--coordinator", address, "--out", tmp_path / name,
        )
        for name in ("dos", "mitm", "benign")
    }  # fmt: skip
    next(line for line in sites["benign"].stderr if "epoch 1/" in line)
    sites.pop("benign").kill()
    for site in sites.values():
        errors = site.communicate()[1]
        assert site.returncode == 0, errors
        assert "a site dropped out; 2 are left" in errors
    assert "2 of 3 sites have the model" in server.communicate()[0]
    assert len({(tmp_path / name / "head.tflite").read_bytes() for name in sites}) == 1
    assert gridrange.evaluate(tmp_path / "dos", list(fresh_runs.values())).scores.macro_f1 > 0.97
    assert not (tmp_path / "benign" / "card.json").exists()


def test_a_silent_site_and_one_that_sends_nan_are_dropped(start):
    server, address = coordinator(start, 4, "--patience", 2)
    finished = SimpleQueue()

    def honest(value, weight):
        def work(link):
            (mean,) = link.average([np.full(2, value)], weight)
            finished.put(True)
            return mean.tolist(), link.gather(str(weight))

        return work

    first, second, poisoned, _ = in_threads(
        address,
        honest(1.0, 1),
        honest(5.0, 3),
        lambda link: link.average([np.full(2, np.nan)], 1),
        lambda link: finished.get(timeout=20),
    )
    assert first == second
    assert (first[0], sorted(first[1])) == ([4, 4], ["1", "3"])
    assert isinstance(poisoned, UserError)
    assert "2 of 4 sites" in server.communicate()[0]


def test_only_the_manuals_certificates_get_in(start, tmp_path, request):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    manual = (request.config.rootpath / "docs/sites.md").read_text()
    (script,) = [each for each in re.findall(r"```sh\n(.*?)```", manual, re.S) if "openssl" in each]
    for name in ("ours", "theirs"):
        (tmp_path / name).mkdir()
        local = script.replace("hub.example", "localhost")
        subprocess.run(["sh", "-ec", local], cwd=tmp_path / name, check=True, capture_output=True)
    server, address = coordinator(start, 2, "--tls", tmp_path / "ours/localhost")
    address = address.replace("127.0.0.1", "localhost")
    member, stranger = (
        identity_for(address, tmp_path / each / "north") for each in ("ours", "theirs")
    )
    trusting = stranger._replace(authority=member.authority)
    for identity in (None, trusting, trusting._replace(key=None, certificate=None)):
        with pytest.raises(UserError, match="coordinator"), linked(address, identity, 1, silently):
            pass
    greetings = in_threads(address, *[lambda link: link.gather("hello")] * 2, identity=member)
    assert greetings == [["hello", "hello"]] * 2
    assert server.communicate()[1].count("have joined") == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"listen": "0.0.0.0:0"}, "needs --tls"),
        ({"listen": "[::]:0"}, "needs --tls"),
        ({"listen": "127.0.0.1"}, "not HOST:PORT"),
        ({"listen": "127.0.0.1:0", "tls": "absent"}, "must hold ca.pem"),
        ({"listen": "127.0.0.1:0", "arch": "lightgbm"}, "no weights to average"),
    ],
)
def test_what_the_coordinator_refuses(options, cause):
    with pytest.raises(UserError, match=cause):
        gridrange.coordinate(2, **options)


def test_flowers_telemetry_is_off_whatever_the_environment():
    script = """
import os; os.environ["FLWR_TELEMETRY_ENABLED"] = "1"
import fusion_model.federation.coordinator, flwr.supercore.telemetry as telemetry
print(telemetry.FLWR_TELEMETRY_ENABLED)"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "0\n"


def test_pooled_statistics_scale_every_sites_rows(fresh_runs):
    tables = [open_data(run)[0].load() for run in fresh_runs.values()]
    settings = settings_for("edge")
    together = pooled([fit_preprocessing(table, settings) for table in tables])
    whole = fit_preprocessing(merge(tables), settings)
    assert set(together.places) <= set(whole.places)
    assert len(together.places) > 0.95 * len(whole.places)
    assert together(merge(tables)).max() == pytest.approx(1, abs=1e-4)
