"""Name the features that drove a verdict, by Shapley values estimated from sampled orderings.

Importing the `shap` library would add 130 MB and over a second to the detector, so its permutation
method is applied here, and a test holds the two together.
"""

from dataclasses import replace
from typing import Final

import numpy as np

from capture.features import FEATURES
from fusion_model.inputs.schema import RESIDUAL_FEATURES
from fusion_model.inputs.series import DEVICE_FEATURES
from fusion_model.inputs.table import Table
from fusion_model.inputs.windows import FLOW_STEPS
from fusion_model.models.model import Model

_ORDERINGS: Final = 8
_REASONS: Final = 3
_LEAST_SHARE: Final = 0.05
_SERIES: Final = "the device's traffic in the last 30 s"


def shapley_values(
    model: Model, table: Table, row: int, target: int, orderings: int = _ORDERINGS
) -> dict[str, float]:
    """Each feature's share of the log-odds of class `target`, against a typical benign row."""
    inputs = model.inputs(table.take(np.arange(max(0, row - FLOW_STEPS + 1), row + 1)))
    record, typical = inputs.features[-1], np.array(model.card.typical, np.float32)
    names = np.array(model.card.preprocessing.names)
    players = [*dict.fromkeys(names[record != typical].tolist()), _SERIES]
    owns = np.array(players)[:, None] == names
    random = np.random.default_rng(0)
    turns = np.array([random.permutation(len(players)) for _ in range(orderings // 2)])
    turns = np.vstack([turns, len(players) - 1 - turns])
    # One coalition for each ordering and length: the players whose turn has come.
    joined = (turns[:, None] < np.arange(len(players) + 1)[:, None]).reshape(-1, len(players))
    records = np.where(joined.astype(np.float32) @ owns, record, typical)
    real = len(inputs.features)
    inputs = inputs.extended(records, np.full(len(records), real - 1))
    if inputs.context == "series":
        masked = np.concatenate([np.zeros(real, bool), ~joined[:, -1]])
        inputs = replace(inputs, link=np.where(masked, -1, inputs.link))
    logs = np.log(np.maximum(model.probabilities(inputs)[real:], 1e-30))
    gains = np.diff((logs[:, target] - logs[:, 0]).reshape(orderings, -1))
    values = np.take_along_axis(gains, turns, axis=1).mean(axis=0)
    return dict(zip(players, values.tolist(), strict=True))


def reasons(model: Model, table: Table, row: int, target: int) -> tuple[str, ...]:
    """The few features that spoke most for the verdict, in words and with their values."""
    values = shapley_values(model, table, row, target)
    named = set(values) & {_SERIES, *table.numbers.names, *table.rows.column_names}
    ranked = sorted(named, key=lambda name: (-values[name], name))
    least = max(0.0, values[ranked[0]]) * _LEAST_SHARE
    return tuple(_phrase(table, row, name) for name in ranked[:_REASONS] if values[name] > least)


def _phrase(table: Table, row: int, name: str) -> str:
    if name == _SERIES:
        return name
    numeric = name in table.numbers.names
    value = float(table.numbers.line(name)[row]) if numeric else table.rows[name][row].as_py()
    if name in DEVICE_FEATURES:
        return f"{DEVICE_FEATURES[name]} = {round(value, 2):.10g}"
    if name in RESIDUAL_FEATURES:
        return f"{RESIDUAL_FEATURES[name]} = {value:.3g}"
    feature = FEATURES[name]
    words = feature.description.split(";")[0].split(", up to")[0]
    if isinstance(value, str):
        return f"{words} = {value}"
    unit = f" {feature.unit}" if feature.unit in ("s", "us", "bytes", "bytes/s", "dBm") else ""
    return f"{words} = {round(value, 3):.10g}{unit}"
