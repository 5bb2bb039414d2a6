"""Adapting to a site, and noticing that a site needs it."""

import subprocess
import sys

import pytest

import gridrange
from capture.errors import UserError
from capture.provenance.pcapng import read_blocks
from fusion_model.models.model import load_model


@pytest.fixture(scope="module")
def site(make_run, tmp_path_factory):
    """Captures of a site whose normal traffic looks like a flood."""
    folder = tmp_path_factory.mktemp("site")
    scenarios = {"first": "benign", "second": "benign", "attacked": "mitm"}
    return {
        name: make_run(folder / name, scenario, seed, habit=True) / "capture.pcapng"
        for seed, (name, scenario) in enumerate(scenarios.items(), start=200)
    }


def labels(capture, model, **options):
    return [alert.label for alert in gridrange.detect(capture, model=model, **options).alerts]


@pytest.mark.parametrize("arch", ["mcdfn", "cnn-lstm", "lightgbm"])
def test_a_habit_stops_raising_alerts_and_an_attack_still_does(arch, trained, site, tmp_path):
    base = trained(arch).folder
    assert labels(site["second"], base) == ["dos"]
    done = gridrange.adapt(site["first"], tmp_path / "new", model=base)
    assert (done.seconds, done.alerts_before, done.possible_attacks) == (50, 1, [])
    assert max(done.allowances["modbus"].items(), key=lambda each: each[1])[0] == "dos"
    for tier in ["both", "edge", "full"] if arch == "mcdfn" else ["both"]:
        assert labels(site["second"], tmp_path / "new", tier=tier) == []
        assert "mitm" in labels(site["attacked"], tmp_path / "new", tier=tier)
    assert not load_model(base).normal.allowances


def test_an_attack_in_the_capture_is_named_and_not_learnt(trained, site, cli, tmp_path):
    arguments = ("adapt", site["attacked"], "--model", trained("mcdfn").folder, "--out")
    done = cli(*arguments, tmp_path / "careful")
    assert "may hold an attack" in done.stderr
    assert " mitm (" in done.stderr
    assert "less often than every 17 s" in done.stdout
    assert "mitm" in labels(site["attacked"], tmp_path / "careful")
    assert labels(site["second"], tmp_path / "careful") == []
    cli(*arguments, tmp_path / "trusting", "--all-normal")
    assert labels(site["attacked"], tmp_path / "trusting") == []


def test_drift_is_reported_until_the_model_is_adapted(trained, site, fresh_runs, tmp_path):
    base = trained("mcdfn").folder
    for run in fresh_runs.values():
        assert gridrange.detect(run / "capture.pcapng", model=base).drift == []
    (message,) = gridrange.detect(site["second"], model=base).drift
    assert "mostly modbus" in message
    assert not load_model(base).card.altered_files(base)
    gridrange.adapt(site["first"], tmp_path / "new", model=base)
    assert gridrange.detect(site["second"], model=tmp_path / "new").drift == []


@pytest.mark.xdist_group("dataset")
@pytest.mark.parametrize("run", ["mitm-neighbourhood-100", "replay-microgrid-202"])
def test_a_capture_that_starts_midway_is_no_drift(run, smoke_dataset, tmp_path):
    blocks = list(read_blocks(smoke_dataset / "runs" / run / "capture.pcapng"))
    first = next(place for place, block in enumerate(blocks) if block.frame)
    kept = blocks[:first] + blocks[len(blocks) // 4 :]
    (tmp_path / "late.pcapng").write_bytes(b"".join(block.raw for block in kept))
    assert (gridrange.flows(tmp_path / "late.pcapng", slice_s=1)["flag"] == "OTH").mean() > 0.5
    assert gridrange.detect(tmp_path / "late.pcapng").drift == []


def test_bad_input_leaves_nothing_and_harms_nothing(trained, site, tmp_path):
    base, out = trained("edge").folder, tmp_path / "new"
    blocks = list(read_blocks(site["first"]))
    (tmp_path / "short.pcapng").write_bytes(b"".join(block.raw for block in blocks[:100]))
    for capture, folder, cause in (
        (tmp_path / "short.pcapng", out, "at least 10"),
        (tmp_path / "absent.pcap", out, "absent.pcap"),
        (site["first"], base, "never changed"),
        (site["first"], base / "inside", "never changed"),
        (site["first"], tmp_path, "already exists"),
    ):
        with pytest.raises(UserError, match=cause):
            gridrange.adapt(capture, folder, model=base)
    assert [path.name for path in tmp_path.iterdir()] == ["short.pcapng"]


def test_real_modbus_traffic_without_tensorflow(public_data, tshark, tmp_path):
    capture = public_data / "captures" / "modbus-big.pcap"
    middle = float(tshark(capture, "frame", "frame.time_relative")[-1][0]) / 2
    for name, side in (("first", "<"), ("second", ">=")):
        half = ["-Y", f"frame.time_relative {side} {middle}", "-w", tmp_path / name]
        subprocess.run(["tshark", "-r", capture, *half], check=True, capture_output=True)
    script = "import sys, gridrange; gridrange.adapt('first', 'new'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert not {"tensorflow", "keras", "sklearn"} & set(loaded.split())
    assert labels(tmp_path / "second", tmp_path / "new") == []
