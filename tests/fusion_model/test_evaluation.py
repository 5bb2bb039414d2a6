import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from typer.testing import CliRunner

import gridrange
from capture.errors import UserError
from fusion_model.evaluation.folds import make_folds
from fusion_model.evaluation.metrics import row_scores
from fusion_model.evaluation.studies import STUDIES
from fusion_model.evaluation.trials import Size, Trials
from fusion_model.models.model import load_model
from fusion_model.models.settings import settings_for
from fusion_model.sources.parts import open_data
from gridrange.cli import app


def test_scores_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    truth = random.integers(0, 3, 500)
    predicted = np.where(random.random(500) < 0.7, truth, random.integers(0, 4, 500))
    scores = (random.random(500) * 0.8 + 0.2 * (truth > 0)).round(2).astype(np.float32)
    ours = row_scores(list("abcd"), truth, predicted, predicted, scores)
    macro = metrics.precision_recall_fscore_support(
        truth, predicted, labels=[0, 1, 2], average="macro"
    )
    assert (ours.macro_precision, ours.macro_recall, ours.macro_f1) == pytest.approx(macro[:3])
    assert ours.confusion == metrics.confusion_matrix(truth, predicted).tolist()
    assert ours.binary.auc == pytest.approx(metrics.roc_auc_score(truth > 0, scores))
    precision = metrics.average_precision_score(truth > 0, scores)
    assert ours.binary.average_precision == pytest.approx(precision)
    at_half = ours.sweep.f1[ours.sweep.thresholds.index(0.5)]
    assert at_half == pytest.approx(metrics.f1_score(truth > 0, scores >= 0.5), abs=1e-6)


def test_the_command_gives_json_predictions_and_a_page(trained, kdd_test, tmp_path):
    data = shutil.copy(kdd_test, tmp_path / "<img src=x>.txt")
    arguments = ["evaluate", str(trained("mcdfn").folder), str(data)]
    files = ["--predictions", str(tmp_path / "rows.csv"), "--report", str(tmp_path / "page.html")]
    printed = json.loads(CliRunner().invoke(app, [*arguments, *files, "--json"]).stdout)
    rows = pd.read_csv(tmp_path / "rows.csv")
    benign = [line.split(",")[-2] == "normal" for line in kdd_test.read_text().split()]
    assert (rows["label"] == "benign").tolist() == benign
    assert printed["scores"]["accuracy"] == pytest.approx(
        (rows["predicted"] == rows["label"]).mean()
    )
    page = (tmp_path / "page.html").read_text()
    assert "&lt;img src=x&gt;" in page
    assert "<img src=x>" not in page
    assert "<script src" not in page
    assert all(title in page for title in ("ROC", "Threshold sweep", "Learning curve: loss"))
    assert "Confusion" in CliRunner().invoke(app, arguments).stdout
    assert "already exists" in str(CliRunner().invoke(app, [*arguments, *files]).exception)


def test_unlabelled_rows_get_verdicts_and_binary_labels_binary_scores(trained, kdd_test, tmp_path):
    cells = [line.split(",") for line in kdd_test.read_text().split()]
    (tmp_path / "bare").write_text("\n".join(",".join(row[:41]) for row in cells))
    binary = [[*row[:41], "normal" if row[41] == "normal" else "anomaly"] for row in cells]
    (tmp_path / "binary").write_text("\n".join(map(",".join, binary)))
    full, bare, two = (
        gridrange.evaluate(trained("lightgbm").folder, path)
        for path in (kdd_test, tmp_path / "bare", tmp_path / "binary")
    )
    assert (bare.scores, bare.predicted) == (None, full.predicted)
    assert two.scores.accuracy == full.scores.binary.accuracy


def test_the_threshold_keeps_to_its_budget_on_fresh_rows(make_kdd, tmp_path):
    training, fresh = (make_kdd(3000, seed, learnable=False) for seed in (10, 11))
    gridrange.train(training, tmp_path / "model", arch="lightgbm", false_positives=0.2)
    binary = gridrange.evaluate(tmp_path / "model", fresh).scores.binary
    assert binary.false_positive_rate == pytest.approx(0.2, abs=0.06)


def test_a_model_with_no_feature_of_the_data_is_refused(kdd_train, fresh_runs, tmp_path):
    model = gridrange.train(kdd_train, tmp_path / "model", arch="knn")
    capture = fresh_runs["benign"] / "capture.pcapng"
    gridrange.flows([capture], output=tmp_path / "cic.csv", columns="cic")
    with pytest.raises(UserError, match="none of the features"):
        gridrange.evaluate(model.folder, tmp_path / "cic.csv")
    with pytest.raises(UserError, match="must be trained on runs"):
        gridrange.detect(capture, model=model.folder)


def test_studies_resume_and_keep_their_size(training_runs, kdd_train, tmp_path):
    data, out, lines = [training_runs, kdd_train], tmp_path / "out", []
    options = {"archs": ["knn"], "folds": 2, "progress": lines.append}
    first = gridrange.studies(data, out, only=["comparison"], **options)
    assert first["comparison"][0]["accuracy"] > 0.9
    lines.clear()
    again = gridrange.studies(data, out, only=["comparison", "throughput", "origin"], **options)
    assert not lines
    assert again["comparison"] == first["comparison"]
    assert again["throughput"][0]["rows_per_cpu_s"] > 0
    assert again["origin"][0]["balanced_accuracy"] > 0.9
    assert "Origin" in (out / "report.html").read_text()
    with pytest.raises(UserError, match="another size"):
        gridrange.studies(data, out, rows=200, **options)
    with pytest.raises(UserError, match="setting dropout"):
        gridrange.studies(data, out, settings={"dropout": "2"})
    with pytest.raises(UserError, match="no study 'speed'"):
        gridrange.studies(data, out, only=["speed"])


class QuickTrials(Trials):
    """Trains LightGBM in each network's place, with that network's settings checked."""

    def model(self, name, training, arch, **choices):
        settings_for(arch, **choices)
        return super().model(name, training, "lightgbm", **choices)


@pytest.fixture(scope="module")
def trials(training_runs, kdd_train, tmp_path_factory):
    size = Size(rows=None, epochs=None, batch_size=None, folds=2, seed=0, data=[])
    folds = make_folds(open_data([training_runs, kdd_train]), 2, None, 0)
    return QuickTrials(tmp_path_factory.mktemp("trials"), folds, size, print)


def test_the_fusion_study_scores_each_training_on_each_source(trials):
    accuracy = {
        (line["trained_on"], line["scored_on"]): line["accuracy"]
        for line in STUDIES["fusion"](trials, [])
    }
    assert len(accuracy) == 6
    assert accuracy["nsl-kdd + testbed", "nsl-kdd"] > 0.95 > accuracy["testbed", "nsl-kdd"]
    assert accuracy["nsl-kdd + testbed", "testbed"] > accuracy["nsl-kdd", "testbed"]


def test_the_unseen_attack_study_denies_training_those_attacks(trials):
    assert len(list(STUDIES["unseen-attacks"](trials, []))) == 3
    classes = [
        load_model(path).card.classes for path in trials.folder.glob("models/lightgbm-unseen-*")
    ]
    assert sorted(map(len, classes)) == [2, 3, 3]


@pytest.mark.parametrize(("study", "lines"), [("learning-rate", 5), ("ablations", 7)])
def test_each_line_of_a_sweep_has_a_model_of_its_own(study, lines, trials):
    small = replace(trials, folder=trials.folder / study, folds=[trials.folds[0].only("nsl-kdd")])
    assert len(list(STUDIES[study](small, []))) == len(list(small.folder.glob("models/*"))) == lines
