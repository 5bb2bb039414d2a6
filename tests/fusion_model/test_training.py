import json
import shutil
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import gridrange
from capture.dataset.index import Index, Member
from capture.dataset.tables import write_split
from capture.errors import UserError
from capture.extras import install_line
from capture.runs import Manifest
from capture.stored import sha256
from fusion_model.inputs.table import Table
from fusion_model.inputs.windows import Inputs
from fusion_model.models.model import load_model
from fusion_model.models.settings import settings_for
from fusion_model.sources.parts import open_data
from fusion_model.training.balance import Examples, balance
from fusion_model.training.batches import batches
from fusion_model.training.preprocess import fit_preprocessing
from fusion_model.training.thinning import thin_slices

SMALL = {"arch": "lstm", "epochs": 2, "units": 4, "features": 8}


def test_an_interrupted_training_resumes_to_the_same_weights(kdd_train, tmp_path):
    def interrupt(line):
        if "epoch 1/" in line:
            raise KeyboardInterrupt

    whole = gridrange.train(kdd_train, tmp_path / "whole", **SMALL)
    with pytest.raises(KeyboardInterrupt):
        gridrange.train(kdd_train, tmp_path / "cut", progress=interrupt, **SMALL)
    with pytest.raises(UserError, match="not a finished model"):
        load_model(tmp_path / "cut")
    with pytest.raises(UserError, match="other data or settings"):
        gridrange.train(kdd_train, tmp_path / "cut", seed=1, **SMALL)
    lines = []
    resumed = gridrange.train(kdd_train, tmp_path / "cut", progress=lines.append, **SMALL)
    assert "resuming after epoch 1" in lines
    assert resumed.card.history == whole.card.history
    with np.load(whole.folder / "weights.npz") as a, np.load(resumed.folder / "weights.npz") as b:
        assert all(np.array_equal(a[name], b[name]) for name in a)
    with pytest.raises(UserError, match="already exists"):
        gridrange.train(kdd_train, tmp_path / "whole", **SMALL)


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"arch": "mcdnf"}, "did you mean mcdfn"),
        ({"epochs": 0}, "setting epochs"),
        ({"balance": "more"}, "setting balance"),
    ],
)
def test_bad_settings_are_named(choices, message, kdd_train, tmp_path):
    with pytest.raises(UserError, match=message):
        gridrange.train(kdd_train, tmp_path / "out", **choices)


def test_data_without_attacks_is_refused(fresh_runs, tmp_path):
    with pytest.raises(UserError, match="needs benign rows and attacks"):
        gridrange.train(fresh_runs["benign"], tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_datasets_splits_stand(training_runs, fresh_runs, tmp_path):
    runs, dataset = sorted(training_runs.iterdir()), tmp_path / "dataset"
    splits = {"train": runs[:4] + runs[5:8], "validation": [runs[4], runs[8]]}
    members = []
    for split, folders in (splits | {"test": list(fresh_runs.values())}).items():
        for folder in folders:
            shutil.copytree(folder, dataset / "runs" / folder.name)
            known = Manifest.read(folder).model_dump(include=set(Member.model_fields))
            members.append(Member(id=folder.name, split=split, **known))
    write_split(dataset, "test", members, as_csv=False)
    with pytest.raises(UserError, match="not a finished dataset"):
        open_data(dataset)
    Index(campaign="", description="", runs=members, rows={}, retries={}).write(dataset)
    model = gridrange.train(dataset, tmp_path / "model", arch="lightgbm")
    assert model.card.training_data == [run.name for run in splits["train"]]
    assert model.card.validation_data == [run.name for run in splits["validation"]]
    evaluation = gridrange.evaluate(model.folder, dataset, predictions=tmp_path / "rows.csv")
    assert [attack.caught for attack in evaluation.detection.attacks] == [True, True]
    labels = pd.read_parquet(dataset / "test.parquet")["label"]
    assert pd.read_csv(tmp_path / "rows.csv")["label"].tolist() == labels.tolist()
    assert gridrange.evaluate(model.folder, dataset / "test.parquet") == evaluation


def test_cleaning_follows_the_paper():
    rising = np.arange(100.0)
    training = {
        "duration_us": rising,
        "fwd_packets": np.where(rising < 3, np.nan, rising),
        "bwd_packets": np.where(rising < 10, np.nan, rising),
        "bytes_per_s": np.where(rising < 3, np.inf, rising),
        "fwd_bytes": rising,
        "bwd_bytes": np.ones(100),
    }
    table = Table.of_records(training, source="cic")
    preprocessing = fit_preprocessing(table, settings_for("lightgbm"))
    assert set(preprocessing.names) == {"duration_us", "fwd_packets", "bytes_per_s", "fwd_bytes"}
    scaled = dict(zip(preprocessing.names, preprocessing(table).T, strict=True))
    assert scaled["duration_us"][[0, -1]] == pytest.approx([0, 1])
    assert scaled["bytes_per_s"][0] == pytest.approx(1)
    assert scaled["fwd_packets"][0] == pytest.approx(scaled["fwd_packets"][3:].mean(), abs=1e-5)


def test_groups_that_a_source_lacks_are_masked(trained, kdd_test, fresh_runs):
    preprocessing = trained("mcdfn").card.preprocessing
    record, slice_ = (
        dict(zip(preprocessing.names, preprocessing(part.load())[0], strict=True))
        for part in open_data([kdd_test, fresh_runs["benign"]])
    )
    assert (record["cic"], record["sensor"], record["fwd_packets"], record["mac_age_s"]) == (0,) * 4
    assert (slice_["cic"], slice_["sensor"]) == (1, 1)


@pytest.mark.parametrize("selection", ["mutual-information", "recursive"])
def test_selection_keeps_what_tells_classes_apart(selection, kdd_train):
    settings = settings_for("cnn", selection=selection, features=4)
    kept = fit_preprocessing(open_data(kdd_train)[0].load(), settings).names
    assert len(kept) == 4
    assert set(kept) <= {"src_bytes", "count", "serror_rate", "protocol_type", "service", "flag"}


def test_batches_are_balanced_by_source_and_embed_each_flow_once(training_runs, make_kdd):
    from fusion_model.training.split import split_data

    settings = settings_for("cnn-lstm", balance="none")
    data = split_data(open_data([training_runs, make_kdd(200, 7)]), settings, print)
    preprocessing = fit_preprocessing(data.training, settings)
    examples = Examples.of(data.training, preprocessing, data.classes, settings)
    ((batch, _),) = batches(examples, 4, 128, 1, np.random.default_rng(0))
    assert batch["record"][:, preprocessing.names.index("cic")].sum() == 64
    assert batch["index"].shape == (128, 10)
    assert len(batch["items"]) <= 128 + 2 * 2 * 9
    np.testing.assert_array_equal(batch["items"][batch["index"][:, -1]], batch["record"])


def test_undersampling_cuts_the_large_classes(make_kdd):
    table, settings = (
        open_data(make_kdd(2000, 8))[0].load(),
        settings_for("knn", balance="undersample"),
    )
    preprocessing = fit_preprocessing(table, settings)
    examples = Examples.of(table, preprocessing, ["benign", "dos", "probe"], settings)
    kept = balance(examples, preprocessing, settings).rows["nsl-kdd"]
    assert np.bincount(examples.targets[kept]).tolist() == [500, 500, (examples.targets == 2).sum()]


def test_windows_are_not_stored():
    rows, features = 100_000, np.zeros((100_000, 40), np.float32)
    table = Table.of_records({"count": np.zeros(rows)}, source="nsl-kdd")
    tracemalloc.start()
    inputs = Inputs.of(table, features, "flows")
    inputs.batch(np.arange(64))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < features.nbytes / 2


def test_thinning_a_flood_keeps_the_rare_rows(make_run, tmp_path):
    table = open_data(make_run(tmp_path / "run", "dos", 9, flood_per_s=500))[0].load()
    labels = thin_slices(table, 600, "series", np.random.default_rng(0)).text("label")
    assert (table.text("label") == "benign").mean() < 0.06
    assert len(labels) == 600
    assert (labels == "benign").mean() > 0.3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 9}, "format version 9"),
        ({"feature_schema": 0}, "train it again"),
        ({"classes": 1}, "damaged"),
    ],
)
def test_a_foreign_card_is_refused(change, message, trained, tmp_path):
    folder = shutil.copytree(trained("edge").folder, tmp_path / "model")
    card = json.loads((folder / "card.json").read_text())
    (folder / "card.json").write_text(json.dumps(card | change))
    with pytest.raises(UserError, match=message):
        load_model(folder)


def test_damaged_weights_are_refused(trained, tmp_path):
    folder = shutil.copytree(trained("edge").folder, tmp_path / "model")
    (folder / "head.tflite").write_bytes(b"cut")
    with pytest.raises(UserError, match="missing or damaged"):
        load_model(folder)


def edit_card(folder, **changes):
    card = json.loads((folder / "card.json").read_text())
    (folder / "card.json").write_text(json.dumps(card | changes))
    return card


def test_a_card_cannot_name_a_file_outside_its_folder(trained, fresh_runs, tmp_path):
    folder = shutil.copytree(trained("edge").folder, tmp_path / "theirs/model")
    (tmp_path / "theirs/notes.txt").write_text("theirs")
    (tmp_path / "notes.txt").write_text("mine")
    files = edit_card(folder)["files"]
    edit_card(folder, files=files | {"../notes.txt": sha256(tmp_path / "theirs/notes.txt")})
    with pytest.raises(UserError, match=r"'\.\./notes.txt' is not the name"):
        gridrange.adapt(fresh_runs["benign"] / "capture.pcapng", tmp_path / "new", model=folder)
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["weights.npz", "memory.npz", "card.json", "edge"])
def test_a_link_out_of_a_model_is_refused(name, trained, tmp_path):
    folder = shutil.copytree(trained("mcdfn").folder, tmp_path / "model")
    (folder / name).symlink_to((folder / name).rename(tmp_path / name))
    with pytest.raises(UserError, match=f"{name} leads out of"):
        load_model(folder)


def test_parts_of_another_model_are_noticed(trained, training_runs, tmp_path):
    other = gridrange.train(
        sorted(training_runs.glob("dos-*")), tmp_path / "other", arch="edge", epochs=1
    )
    folder = shutil.copytree(trained("mcdfn").folder, tmp_path / "model")
    shutil.copytree(other.folder, folder / "edge", dirs_exist_ok=True)
    with pytest.raises(UserError, match="edge tier of another model"):
        load_model(folder)
    card = json.loads((trained("edge").folder / "card.json").read_text())
    edit_card(other.folder, **card | {"files": other.card.files})
    with pytest.raises(UserError, match="does not fit the files"):
        load_model(other.folder)
    edit_card(other.folder, files={})
    with pytest.raises(UserError, match=r"head.tflite is missing or damaged"):
        load_model(other.folder)


@pytest.mark.parametrize("command", ["train", "evaluate"])
def test_another_runs_flows_are_noticed(command, trained, fresh_runs, tmp_path):
    run = shutil.copytree(fresh_runs["dos"], tmp_path / "run")
    shutil.copy(fresh_runs["mitm"] / "flows.parquet", run)
    arguments = (run, tmp_path / "model") if command == "train" else (trained("edge"), run)
    with pytest.raises(UserError, match=r"flows.parquet is missing or damaged"):
        getattr(gridrange, command)(*arguments)


def test_a_baseline_that_names_other_code_is_not_loaded(trained, tmp_path):
    import skops.io

    folder = shutil.copytree(trained("knn").folder, tmp_path / "model")
    skops.io.dump(shutil.which, folder / "estimator.skops")
    trained("knn").card.model_copy().write(folder)
    with pytest.raises(UserError, match="more than a baseline"):
        load_model(folder)


def test_a_plain_install_detects_and_evaluates_and_names_the_extra(trained, fresh_runs, tmp_path):
    model, run = trained("mcdfn").folder, fresh_runs["dos"]
    script = f"""
import sys
sys.modules.update(dict.fromkeys("tensorflow keras sklearn lightgbm imblearn skops".split()))
import gridrange, gridrange.cli
print(gridrange.detect("{run}/capture.pcapng", model="{model}").alerts[0].label)
print(gridrange.evaluate("{model}", "{run}").detection.attacks[0].caught)
gridrange.cli.main(["train", "{run}", "--out", "{tmp_path}/out"])
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.split() == ["dos", "True"]
    assert result.stderr == f"error: training needs the train extra: {install_line('train')}\n"
