"""An evaluation as plots."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from fusion_model.evaluation.metrics import RowScores
from fusion_model.evaluation.result import Evaluation


def evaluation_figures(evaluation: Evaluation) -> list[Any]:
    """Every plot that the evaluation has the figures for."""
    figures = []
    if scores := evaluation.scores:
        figures.append(_confusion(scores))
    if scores and (curves := scores.curves) and (sweep := scores.sweep):
        rates = {"F1": sweep.f1, "precision": sweep.precision, "recall": sweep.recall}
        rates["false positives"] = sweep.false_positive_rate
        figures += [
            lines("ROC", "false positives", curves.false_positive_rate, {"recall": curves.recall}),
            lines("Precision and recall", "recall", curves.recall, {"precision": curves.precision}),
            lines("Threshold sweep", "threshold on the attack score", sweep.thresholds, rates),
        ]
    for measure in ("loss", "accuracy") if evaluation.history else ():
        curves_by_split = {
            split: [getattr(epoch, prefix + measure) for epoch in evaluation.history]
            for split, prefix in (("training", ""), ("validation", "validation_"))
        }
        epochs = range(1, len(evaluation.history) + 1)
        figures.append(lines(f"Learning curve: {measure}", "epoch", epochs, curves_by_split))
    return figures


def lines(title: str, x_name: str, x: Sequence[Any], ys: Mapping[str, Sequence[float]]) -> Any:
    """A line for each of `ys`."""
    mode = "lines+markers" if len(x) < 30 else "lines"
    traces = [go.Scatter(x=list(x), y=list(y), name=name, mode=mode) for name, y in ys.items()]
    return _figure(traces, title, x_name, next(iter(ys)) if len(ys) == 1 else "")


def _confusion(scores: RowScores) -> Any:
    counts, names = np.array(scores.confusion), list(scores.classes)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    cells = go.Heatmap(
        z=shares, x=names, y=names, text=counts, texttemplate="%{text:,}", colorscale="Blues"
    )
    figure = _figure([cells], "Confusion, shaded by share of the true class", "predicted", "true")
    return figure.update_yaxes(autorange="reversed")


def _figure(traces: list[Any], title: str, x_name: str, y_name: str) -> Any:
    return go.Figure(traces).update_layout(
        title=title,
        xaxis_title=x_name,
        yaxis_title=y_name,
        template="plotly_white",
        height=380,
        margin={"l": 60, "r": 20, "t": 50, "b": 50},
    )
