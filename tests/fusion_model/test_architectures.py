"""The contract that every architecture meets."""

import zipfile

import numpy as np
import pandas as pd
import pytest

import gridrange
from fusion_model.models.model import load_model
from fusion_model.models.settings import ARCHITECTURES, settings_for
from fusion_model.sources.parts import open_data

every_architecture = pytest.mark.parametrize("arch", ARCHITECTURES)


@every_architecture
def test_it_learns_both_sources(arch, trained, fresh_runs, kdd_test):
    evaluation = gridrange.evaluate(trained(arch).folder, [*fresh_runs.values(), kdd_test])
    assert trained(arch).card.classes == ["benign", "dos", "mitm", "probe"]
    # Always answering "benign" would get about 0.6 on the records and 0.7 on the slices.
    assert min(subset.right for subset in evaluation.subsets["source"].values()) > 0.85


@every_architecture
def test_it_gives_the_same_probabilities_when_loaded_again(arch, trained, kdd_test):
    table = open_data(kdd_test)[0].load()
    probabilities = trained(arch).judge(table).probabilities
    assert probabilities.shape == (300, 4)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-4)
    again = load_model(trained(arch).folder).judge(table).probabilities
    np.testing.assert_allclose(probabilities, again, atol=1e-6)


@every_architecture
def test_its_folder_holds_no_pickle_and_no_leftovers(arch, trained):
    for path in filter(lambda path: path.is_file(), trained(arch).folder.rglob("*")):
        assert path.name == "card.json" or path.suffix in (".tflite", ".npz", ".skops")
        if path.suffix != ".tflite" and path.name != "card.json":
            with zipfile.ZipFile(path) as archive:
                for name in filter(lambda name: name.endswith(".npy"), archive.namelist()):
                    np.load(archive.open(name), allow_pickle=False)


@every_architecture
def test_it_detects_in_a_capture_what_evaluation_finds_in_its_flows(arch, trained, fresh_runs):
    folder, run = trained(arch).folder, fresh_runs["dos"]
    alerts = gridrange.detect(run / "capture.pcapng", model=folder).alerts
    (attack,) = gridrange.evaluate(folder, run).detection.attacks
    start = pd.read_json(run / "manifest.json", typ="series")["attacks"][0]["start"]
    first = next(alert for alert in alerts if alert.label == "dos")
    assert attack.caught
    assert first.time - start == pytest.approx(attack.delay_s, abs=1e-3)


@pytest.mark.parametrize("arch", ["mcdfn", "cnn-lstm"])
def test_the_exported_graphs_agree_with_keras(arch, trained, fresh_runs):
    from fusion_model.training.backend import keras
    from fusion_model.training.export import restore_network
    from fusion_model.training.networks import joined

    model = trained(arch)
    inputs = model.inputs(open_data(fresh_runs["mitm"])[0].load())
    network = joined(restore_network(model))
    batch = inputs.batch(np.arange(len(inputs.features)))
    expected = keras.ops.softmax(network({name: batch[name] for name in network.input}))
    np.testing.assert_allclose(model.probabilities(inputs), expected, atol=1e-4)


def test_the_cnn_lstm_has_the_published_size():
    from fusion_model.training.networks import build_network, joined

    model = joined(build_network(40, 10, settings_for("cnn-lstm")))
    assert sum(np.prod(weights.shape) for weights in model.trainable_weights) == 165_834


@pytest.mark.parametrize("change", [{"conv_blocks": 1}, {"batch_norm": False}, {"units": 64}])
def test_an_ablation_makes_the_cnn_lstm_smaller(change):
    from fusion_model.training.networks import build_network, joined

    assert (
        joined(build_network(40, 10, settings_for("cnn-lstm", **change))).count_params() < 165_834
    )
