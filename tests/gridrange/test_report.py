"""The page, in a real browser."""

import json
import os
import shutil
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from contextlib import contextmanager

import pytest

import gridrange
from capture.runs import Manifest
from gridrange.pages import content, write_report
from gridrange.pages.story import MOST_POINTS, alerts_in, finished_story

pytestmark = pytest.mark.xdist_group("run")
HOSTILE = "</script><img src=x onerror=\"document.title='hacked'\">"


@pytest.fixture
def folder(warp, made_once):
    return made_once("run", "mitm", "--network", "hwsim")[0]


@pytest.fixture
def rendered(tmp_path):
    """The page's body as Chromium has it once the scripts have run."""
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")

    def render(url):
        command = ["chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run"]
        command += [
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
        ]
        command += ["--no-sandbox"] * (os.geteuid() == 0)
        command += [f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom", url]
        dom = subprocess.run(
            command, capture_output=True, text=True, check=True, timeout=120
        ).stdout
        assert "<title>gridrange: " in dom
        return dom[dom.rindex("<body>") : dom.rindex("<script>")]

    return render


@contextmanager
def served(folder):
    with gridrange.view(folder) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.url
        server.shutdown()


def fetch(url, **headers):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(urllib.request.Request(url, headers=headers)) as reply:
        return json.load(reply)


def test_the_report_draws_the_attack_and_its_alert(folder, rendered):
    attack = Manifest.read(folder).attacks[0]
    body = rendered((folder / "report.html").as_uri())
    assert body.count("js-plotly-plot") == 3
    for text in (
        "attack: mitm",
        "alert: mitm",
        f"reported at {attack.victims[0]}",
        "modbus",
        "caught after",
    ):
        assert text in body


def test_text_from_a_scenario_stays_text(folder, rendered, tmp_path):
    manifest = Manifest.read(folder)
    manifest.plan["scenario"] = manifest.plan["grid"] = HOSTILE
    manifest.attacks[0].evidence["summary"] = manifest.attacks[0].label = HOSTILE
    write_report(tmp_path, finished_story(folder, manifest, alerts_in(folder)))
    body = rendered((tmp_path / "report.html").as_uri())
    assert "&lt;img src=x" in body
    assert "<img" not in body


def test_a_long_run_makes_no_larger_a_page(folder):
    manifest = Manifest.read(folder)
    manifest.duration_s = manifest.plan["duration_s"] = 86_400
    traces = content(finished_story(folder, manifest, []))["figures"]["timeline"]["data"]
    assert max(len(trace["y"]) for trace in traces) == MOST_POINTS


def test_the_view_answers_only_to_its_own_name(folder):
    with served(folder) as url:
        assert not fetch(f"{url}content.json")["live"]
        with pytest.raises(urllib.error.HTTPError, match="403"):
            fetch(f"{url}content.json", Host="elsewhere.example")
        with pytest.raises(urllib.error.HTTPError, match="404"):
            fetch(f"{url}manifest.json")


def test_the_view_follows_a_run_to_its_end(warp, tmp_path):
    command = [
        sys.executable,
        "-m",
        "gridrange",
        "run",
        "mitm",
        "--size",
        "16",
        "--duration",
        "300",
    ]
    with subprocess.Popen([*command, "--out", tmp_path]) as run:
        while not (tmp_path / ".spool" / "emulation.log").exists():
            assert run.poll() is None
            time.sleep(0.1)
        with served(tmp_path) as url:
            seen = [fetch(f"{url}content.json")]
            while seen[-1]["live"]:
                assert not run.poll()
                time.sleep(0.3)
                seen.append(fetch(f"{url}content.json"))
    live = [json.dumps(state["figures"]["timeline"]) for state in seen[:-1]]
    assert "attack: mitm" not in live[0]
    assert "attack: mitm" in live[-1]
    assert "Succeeded" in seen[-1]["html"]["heading"]


def test_a_folder_that_is_no_run_is_refused(tmp_path):
    with pytest.raises(gridrange.UserError, match="not a finished run"):
        gridrange.view(tmp_path)
