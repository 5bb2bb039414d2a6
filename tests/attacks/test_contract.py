"""What every attack must do.

A new one needs a built-in scenario that uses it alone, and its lines in conftest.py.
"""

import re
from collections import Counter

import pandas as pd
import pytest

import gridrange
from attacks import ATTACKS
from capture.labels import LABELS
from gridrange.production import produce
from testbed.engines.readiness import Choice
from testbed.planning.planner import make_plan
from testbed.planning.scenario import load_scenario
from testbed.results.spool import Spool

SCENARIOS = {name: load_scenario(name) for name in gridrange.list()["scenarios"]}


def plainest_scenario(kind):
    alone = [name for name, s in SCENARIOS.items() if [a.kind for a in s.attacks] == [kind]]
    assert alone, f"no built-in scenario uses {kind} alone"
    return min(alone, key=len)


def run(name, folder, **options):
    options = {"seed": 1, "size": 18, "duration_s": 90} | options
    return produce(
        make_plan(SCENARIOS[name], name, **options), Choice("warp", "hwsim"), Spool(folder), folder
    )


@pytest.mark.parametrize("kind", ATTACKS)
def test_an_attack_has_its_effect_and_its_labels(warp, second_opinion, tmp_path, kind):
    manifest = run(plainest_scenario(kind), tmp_path)
    (attack,) = manifest.attacks
    assert attack.succeeded, attack.evidence
    assert attack.label in LABELS[1:]
    assert re.fullmatch(r"T\d{4}(\.\d{3})?", attack.technique)
    assert manifest.dropped == 0

    frames = pd.concat([pd.read_parquet(path) for path in tmp_path.glob("*labels.parquet")])
    involved = frames[frames["role"] != "normal"]
    assert Counter(involved["role"]) == attack.frames
    assert set(involved["label"]) == {attack.label}
    assert set(involved["attack_id"]) == {attack.id}
    assert set(frames[frames["role"] == "normal"]["label"]) == {"benign"}

    flows = pd.read_parquet(tmp_path / "flows.parquet")
    seconds = flows["first_seen"].astype("int64") / 1e9
    own = flows["label"] != "benign"
    sent = seconds[flows["role"] == "attack"]
    assert attack.start - 1 <= sent.min() <= attack.start + 3
    # What is still queued at the end, and the last retries of a connection, may come later.
    assert seconds[own].max() <= attack.end + 15
    for period in (
        seconds < attack.start,
        seconds.between(attack.start, attack.end),
        seconds > attack.end,
    ):
        assert (period & ~own).sum() > 20

    second_opinion(tmp_path, manifest.model_dump())


def test_deauthentication_fails_against_protected_management_frames(warp, tmp_path):
    (attack,) = run("dos-deauth-protected", tmp_path).attacks
    assert not attack.succeeded
    assert attack.evidence["disconnections"] == 0
    assert attack.frames["attack"] > 50
    flows = pd.read_parquet(tmp_path / "flows.parquet")
    assert set(flows[flows["label"] == "dos"]["protocol_type"]) == {"wifi"}


@pytest.mark.parametrize("name", ["injection-identity", "replay-readings", "dos-deauth"])
def test_every_victim_is_attacked(warp, tmp_path, name):
    scenario = load_scenario(name)
    scenario.attacks[0].victims = 3
    plan = make_plan(scenario, name, seed=1, size=30, duration_s=90)
    (attack,) = produce(plan, Choice("warp", "hwsim"), Spool(tmp_path), tmp_path).attacks
    journal = pd.read_json(tmp_path / "journal.jsonl", lines=True, dtype=False)
    during = journal[journal["time"].between(attack.start, attack.end)]
    states = pd.read_parquet(tmp_path / "grid.parquet")
    harmed = {
        "injection-identity": states.query("reported_power_kw < 0.051 and power_kw > 0.1"),
        "replay-readings": during.query("event == 'older-reading'"),
        "dos-deauth": during.query("event == 'left'"),
    }[name]
    assert set(harmed["device"]) >= set(attack.victims)


def test_the_chain_of_attacks_ends_in_an_outage(warp, tmp_path):
    manifest = run("blackout", tmp_path, duration_s=200)
    command, obstruction = manifest.attacks[-2:]
    assert command.succeeded
    assert command.start < obstruction.start < command.start + 3  # it waited for the breaker
    states = pd.read_parquet(tmp_path / "grid.parquet").query("device == 'breaker-1'")
    assert (states["voltage_pu"].iloc[-40:] == 0).all()
    assert command.evidence["outage_s"] == (states["voltage_pu"] == 0).sum()
