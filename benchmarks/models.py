"""Time the networks against the CNN-LSTM as published, which embeds each flow ten times.

    python -m benchmarks.models WORK

The slices come from the runs of `benchmarks.soak`. Figures are for one CPU second of one thread.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

os.environ |= {"TF_NUM_INTRAOP_THREADS": "1", "TF_NUM_INTEROP_THREADS": "1", "OMP_NUM_THREADS": "1"}

import numpy as np

from benchmarks.soak import fresh_runs
from fusion_model.evaluation.evaluate import evaluate_model
from fusion_model.inputs.table import Part, merge
from fusion_model.inputs.windows import FLOW_STEPS
from fusion_model.models.model import Model, load_model
from fusion_model.models.settings import settings_for
from fusion_model.sources.parts import open_data
from fusion_model.training.backend import keras, tf
from fusion_model.training.export import export_again
from fusion_model.training.loop import compile_model
from fusion_model.training.networks import build_network, joined

WIDTH, CLASSES = 40, 10
RUNS_TIMED = 5
SCORING_ALONE = """
import pathlib, sys
import numpy as np
from fusion_model.models.runtime import Graph
graph = Graph(pathlib.Path(sys.argv[1]))
for _ in range(100):
    graph({"record": np.ones((4096, int(sys.argv[2])), np.float32)})
print(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
"""


def rate(work: Callable[[], object], rows: int, seconds: float = 3) -> float:
    """Rows in a CPU second, after two calls to warm up."""
    work(), work()
    start, calls = time.process_time(), 0
    while (spent := time.process_time() - start) < seconds:
        work()
        calls += 1
    return calls * rows / spent


def per_window_form() -> keras.Model:
    """The paper's form: a window is ten flows, and each passes through the convolutions."""
    head, encoder = build_network(WIDTH, CLASSES, settings_for("cnn-lstm"))
    windows = keras.Input((FLOW_STEPS, WIDTH))
    flows = keras.ops.reshape(windows, (-1, WIDTH))
    context = keras.ops.reshape(encoder(flows), (-1, FLOW_STEPS, encoder.output.shape[-1]))
    return keras.Model(windows, head({"context": context}))


def training(batch: int) -> None:
    """The same windows, two stretches of neighbouring flows, through both forms."""
    random, settings = np.random.default_rng(0), settings_for("cnn-lstm")
    stretch = min(64, batch // 2)
    span = stretch + FLOW_STEPS - 1
    starts = (np.arange(batch // stretch)[:, None] * span + np.arange(stretch)).ravel()
    index = (starts[:, None] + np.arange(FLOW_STEPS)).astype(np.int32)
    items = random.random((index.max() + 1, WIDTH), np.float32)
    targets = np.eye(CLASSES, dtype=np.float32)[random.integers(CLASSES, size=batch)]
    once, published = joined(build_network(WIDTH, CLASSES, settings)), per_window_form()
    for model in (once, published):
        compile_model(model, settings)
    ours = rate(lambda: once.train_on_batch({"items": items, "index": index}, targets), batch)
    theirs = rate(lambda: published.train_on_batch(items[index], targets), batch)
    print(f"training, batch {batch}: {ours:,.0f} rows against {theirs:,.0f}, {ours / theirs:.1f}x")


def scoring(model: Model, parts: list[Part]) -> None:
    """Each tier from slices to verdicts, preprocessing included, and the paper's form without."""
    published, windows = per_window_form(), tf.random.uniform((100, FLOW_STEPS, WIDTH))
    function = tf.function(lambda batch: published(batch, training=False))
    theirs = rate(lambda: function(windows), 100)
    print(f"scoring, per-window CNN-LSTM in tf.function: {theirs:,.0f} rows")
    table = merge([part.load() for part in parts[:RUNS_TIMED]])
    for tier in ("edge", "both", "full"):
        chosen = model.tier(tier)
        ours = rate(lambda chosen=chosen: chosen.judge(table), len(table))
        print(f"scoring, {tier}: {ours:,.0f} rows, {ours / theirs:.0f}x")


def precision(edge: Model, parts: list[Part]) -> None:
    """What INT8 costs, and the memory of a process that only scores."""
    with tempfile.TemporaryDirectory() as folder:
        versions = {"int8": edge, "float": export_again(edge, Path(folder), int8=False)}
    for name, version in versions.items():
        scores = evaluate_model(version, parts).scores
        print(f"edge, {name}: accuracy {scores.accuracy:.3%}, macro-F1 {scores.macro_f1:.4f}")
    arguments = [edge.folder / "head.tflite", str(len(edge.card.preprocessing.names))]
    peak_kb = subprocess.check_output([sys.executable, "-c", SCORING_ALONE, *arguments])
    print(f"edge, scoring alone: {int(peak_kb) / 1024:.0f} MB")


def main() -> None:
    model, parts = load_model(), open_data(fresh_runs(Path(sys.argv[1])))
    for batch in (64, 256):
        training(batch)
    scoring(model, parts)
    precision(model.tier("edge"), parts)


if __name__ == "__main__":
    main()
