"""Each test fails if one known way of inflating scores is put back."""

import numpy as np
import pytest

import gridrange
from capture.errors import UserError
from fusion_model.evaluation.folds import make_folds
from fusion_model.models.settings import settings_for
from fusion_model.progress import silently
from fusion_model.sources.parts import open_data
from fusion_model.training.balance import Examples, balance
from fusion_model.training.preprocess import fit_preprocessing
from fusion_model.training.split import split_data


def by_label(lines):
    return sorted(lines, key=lambda line: line.split(",")[-2])


def test_windows_do_not_show_the_label_of_sorted_or_resampled_rows(make_kdd):
    settings = settings_for("cnn-lstm")
    data = split_data(open_data(make_kdd(1000, 3, order=by_label)), settings, silently)
    preprocessing = fit_preprocessing(data.training, settings)
    real = Examples.of(data.training, preprocessing, data.classes, settings)
    balanced = balance(real, preprocessing, settings)
    rows, targets = balanced.rows["nsl-kdd"], balanced.targets
    assert len(set(np.bincount(targets[rows]))) == 1
    for some in (rows[rows < len(real.targets)], rows[rows >= len(real.targets)]):
        before = balanced.inputs.link[some]
        assert before.max() < len(real.targets)
        assert (targets[before] == targets[some]).mean() < 0.55


def test_files_of_one_class_are_not_windowed_alone(trained, kdd_test, tmp_path):
    lines = by_label(kdd_test.read_text().split())
    files = {"whole": lines, "first": lines[:60], "second": lines[60:]}
    for name, some in files.items():
        (tmp_path / name).write_text("\n".join(some))
    folder = trained("lstm").folder
    whole = gridrange.evaluate(folder, tmp_path / "whole")
    assert (
        gridrange.evaluate(folder, [tmp_path / "first", tmp_path / "second"]).scores == whole.scores
    )


def test_labels_that_the_features_do_not_hold_are_not_learnt(make_kdd, tmp_path):
    """SMOTE before the split, or the difficulty as a feature, would lift these far above chance."""
    noise = make_kdd(900, 4, learnable=False)
    archs = ["knn", "lightgbm"]
    results = gridrange.studies(noise, tmp_path / "out", only=["comparison"], archs=archs, folds=2)
    for line in results["comparison"]:
        assert line["macro_f1"] < 0.42


def test_validation_rows_are_real_and_apart_from_training(kdd_train):
    data = split_data(open_data(kdd_train), settings_for("knn"), silently)
    training, validation, original = (
        set(map(tuple, table.numbers.values.T))
        for table in (data.training, data.validation, open_data(kdd_train)[0].load())
    )
    assert len(validation) == pytest.approx(90, abs=2)
    assert validation == original - training


def test_the_train_and_test_files_cannot_be_pooled(make_kdd, tmp_path):
    files = [make_kdd(50, 5, "KDDTrain+.txt"), make_kdd(50, 6, "KDDTest+.txt")]
    for workflow in (gridrange.train, gridrange.studies):
        with pytest.raises(UserError, match="pooling"):
            workflow(files, tmp_path / "out")
    with pytest.raises(UserError, match="a test set"):
        open_data(files[1].parent)
    assert not (tmp_path / "out").exists()


def test_runs_are_never_split(training_runs):
    parts = open_data(training_runs)
    data = split_data(parts, settings_for("mcdfn"), silently)
    sides = [(data.training_parts, data.validation_runs), *make_folds(parts, 3, None, 0)]
    for training, held in sides:
        assert {"dos", "mitm"} <= {part.scenario for part in held}
        assert sorted(part.name for part in training + held) == [part.name for part in parts]


def test_no_address_port_or_time_is_an_input(trained):
    from capture.features import names

    assert not {*names("identity", "report", "truth")} & {
        *trained("mcdfn").card.preprocessing.features
    }
