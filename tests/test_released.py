"""The promise: whatever a release stored opens whole, and its examples still run."""

import os
import shutil
import tarfile
from pathlib import Path

import pandas as pd
import pytest

import gridrange
from capture.runs import Manifest
from fusion_model.alerts import read_eve
from gridrange.summary import summary

pytestmark = pytest.mark.xdist_group("released")
MACRO_F1 = {"daf8ed5": {"lightgbm": 0.851, "mcdfn": 0.924, "adapted": 0.977}}
MODELS = ["lightgbm", "mcdfn", "adapted"]


@pytest.fixture(scope="module")
def archives():
    folder = os.environ.get("GRIDRANGE_RELEASED")
    if not folder:
        pytest.skip("GRIDRANGE_RELEASED does not name the folder of what releases stored")
    return {path.name.split(".")[0]: path for path in Path(folder).glob("*.tar.xz")}


@pytest.fixture(scope="module", params=MACRO_F1)
def release(request, archives, tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(archives[request.param]) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(folder)
    return folder / request.param


def test_every_release_is_tried(archives):
    assert set(archives) == set(MACRO_F1)


def test_the_run_opens(release):
    run = release / "run"
    manifest = Manifest.read(run)
    assert set(manifest.files) == {path.name for path in run.iterdir()} - {"manifest.json"}
    assert not manifest.altered_files(run)
    assert "caught after" in summary(manifest, run)
    assert gridrange.score(run).attacks[0].delay_s == manifest.detection["attacks"][0]["delay_s"]
    with gridrange.view(run) as view:
        assert view.story().attacks[0].label == "mitm"


@pytest.mark.parametrize("model", MODELS)
def test_a_model_detects_and_scores_as_it_did(release, model, tmp_path):
    run, folder = release / "run", release / f"model-{model}"
    gridrange.detect(run, model=folder, wiring=run, output=tmp_path / "now.jsonl")
    for alerts in (tmp_path / "now.jsonl", release / f"alerts-{model}.jsonl"):
        assert [alert.label for alert in read_eve(alerts) if alert.status == "new"] == ["mitm"]
        assert gridrange.score(run, alerts).attacks[0].caught
    found = gridrange.evaluate(folder, release / "dataset").scores.macro_f1
    assert found >= MACRO_F1[release.name][model] - 0.001


def test_its_flows_are_read_and_keep_their_columns(release):
    stored = pd.read_parquet(release / "flows.parquet")
    assert set(stored) <= set(gridrange.flows(release / "run")) | {
        "label",
        "role",
        "attack_id",
        "attack_fraction",
    }
    assert gridrange.evaluate(None, release / "run/flows.parquet").scores.macro_f1 > 0.9


def test_its_models_can_be_adapted_and_updated(release, tmp_path):
    run, model = release / "run", release / "model-mcdfn"
    adapted = gridrange.adapt(run, tmp_path / "adapted", model=model, wiring=run)
    updated = gridrange.update(run, out=tmp_path / "updated", model=adapted, epochs=1, max_rows=500)
    assert [alert.label for alert in gridrange.detect(run, model=updated, wiring=run).alerts] == [
        "mitm"
    ]


def test_the_dataset_passes_its_audit_and_is_built_again_without_emulating(release, tmp_path):
    assert gridrange.audit(release / "dataset").passed
    copy = shutil.copytree(release / "dataset", tmp_path / "dataset", copy_function=os.link)
    again = gridrange.dataset(release / "campaign.yaml", copy)
    assert (again.audit.passed, again.repairs) == (True, [])
    for capture in (release / "dataset").rglob("*.pcapng"):
        assert capture.samefile(copy / capture.relative_to(release / "dataset"))


@pytest.mark.parametrize("example", ["drift.yaml", "farm-attack.yaml"])
def test_its_examples_run(warp, release, example, tmp_path):
    run = gridrange.run(release / "examples" / example, out=tmp_path, network="wired")
    assert run.manifest.attacks[0].succeeded
