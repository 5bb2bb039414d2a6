"""Continual learning, from runs and from an operator's corrections."""

import numpy as np
import pytest

import gridrange
from capture.errors import UserError
from fusion_model.detection.corrections import read_corrections
from fusion_model.models.model import load_model
from fusion_model.sources.parts import open_data
from fusion_model.training.memory import read_memory


def recalls(model, runs):
    classes = gridrange.evaluate(model, list(runs.values())).scores.classes
    return {label: scores.recall for label, scores in classes.items()}


@pytest.fixture(scope="module")
def floods_only(training_runs, tmp_path_factory):
    runs = [run for run in training_runs.iterdir() if "mitm" not in run.name]
    out = tmp_path_factory.mktemp("floods") / "model"
    return gridrange.train(runs, out, epochs=3, units=8, batch_size=64, learning_rate=0.01)


def test_a_new_class_is_learnt_and_the_old_are_kept(
    floods_only, training_runs, fresh_runs, cli, tmp_path
):
    before = recalls(floods_only.folder, fresh_runs)
    new_runs = sorted(training_runs.glob("mitm-*"))
    cli("update", *new_runs, "--model", floods_only.folder, "--out", tmp_path / "new")
    after, updated = recalls(tmp_path / "new", fresh_runs), load_model(tmp_path / "new")
    assert before["mitm"] == 0
    assert after["mitm"] >= 0.95
    assert all(after[label] > before[label] - 0.01 for label in ("benign", "dos"))
    assert "arp_replies" in {*updated.card.preprocessing.names} - {
        *floods_only.card.preprocessing.names
    }
    assert set(read_memory(updated.folder).text("label")) == {"benign", "dos", "mitm"}
    assert not floods_only.card.altered_files(floods_only.folder)


def test_a_grown_network_starts_with_the_old_answers(floods_only, training_runs, tmp_path):
    run = next(training_runs.glob("mitm-*"))
    still = {"epochs": 1, "learning_rate": 1e-9}
    grown = gridrange.update(run, out=tmp_path / "new", model=floods_only.folder, **still)
    table = open_data(next(training_runs.glob("dos-*")))[0].load()
    old, new = (each.tier("full").judge(table).probabilities for each in (floods_only, grown))
    np.testing.assert_allclose(new[:, :2] / new[:, :2].sum(axis=1, keepdims=True), old, atol=1e-3)


def test_a_corrected_alert_is_not_raised_again(trained, make_run, fresh_runs, cli, tmp_path):
    base = trained("edge").folder
    first, second = (
        make_run(tmp_path / str(seed), "mitm", seed, 3, habit=True) / "capture.pcapng"
        for seed in (300, 301)
    )
    alerts = gridrange.detect(first, model=base, output=tmp_path / "eve.json").alerts
    assert [alert.label for alert in alerts] == ["dos", "mitm"]
    (tmp_path / "review.csv").write_text(f"incident,label\n{alerts[0].incident},benign\n")
    files = ("--corrections", "review.csv", "--alerts", "eve.json", "--capture", first)
    done = cli("update", *files, "--model", base, "--out", "new", cwd=tmp_path)
    assert "will forget nsl-kdd" in done.stderr
    for capture, label in ((second, "mitm"), (fresh_runs["dos"] / "capture.pcapng", "dos")):
        found = gridrange.detect(capture, model=tmp_path / "new").alerts
        assert [alert.label for alert in found] == [label]

    wrong = {"corrections": tmp_path / "review.csv", "alerts": tmp_path / "eve.json"}
    quiet = fresh_runs["benign"] / "capture.pcapng"
    with pytest.raises(UserError, match="flags nothing"):
        gridrange.update(out=tmp_path / "other", model=base, captures=[quiet], **wrong)


def test_corrections_as_people_save_them(tmp_path):
    path = tmp_path / "review.csv"
    path.write_text(
        '\ufeffReview, week 2\r\n\r\nNote;Label ;INCIDENT\r\n"a; b";Benign;3\r\n;DoS;7,0\r\n'
        "later;;8\r\n"
    )
    assert read_corrections(path) == {3: "benign", 7: "dos"}
    for text, cause in (
        ("3,benign\n", "no header with the columns incident and label"),
        ("incident,label\n3,fine\n", "line 2: unknown label 'fine'"),
        ("# a comment, kept\nincident,label\n#REF!,dos\n", "line 3: incident is '#REF!'"),
        ("incident,label\n3,\n", "gives no incident a label yet"),
        ("incident,label\n3,dos,4\n", "line 2: 3 fields where 2 are due"),
        ("incident,label\n,dos\n", "line 2: the incident must be its number"),
        ("incident,label\n3,dos\n3,mitm\n", "line 3: incident 3 already has another label"),
    ):
        path.write_text(text)
        with pytest.raises(UserError, match=cause):
            read_corrections(path)


def test_what_cannot_be_updated(trained, fresh_runs, tmp_path):
    run, base = fresh_runs["dos"], trained("edge").folder
    with pytest.raises(UserError, match="never changed"):
        gridrange.update(run, out=base, model=base)
    with pytest.raises(UserError, match="train it again"):
        gridrange.update(run, out=tmp_path / "new", model=trained("lightgbm").folder)
    with pytest.raises(UserError, match="go together"):
        gridrange.update(out=tmp_path / "new", model=base, corrections="review.csv")
    assert not list(tmp_path.iterdir())
