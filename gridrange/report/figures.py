"""The report's figures, as Plotly data. Plotly reads its text as HTML, so names are escaped."""

import math
from collections import defaultdict
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq

from capture.runs import FLOWS, GRID, Manifest
from fusion_model.alerts import Alert
from testbed.plan import Plan

Figure = dict[str, Any]
_MOST_POINTS = 1200
_ATTACK, _ALERT, _QUIET = "#c0392b", "#b9770e", "#9aa5b1"


def timeline_figure(folder: Path, manifest: Manifest, alerts: Sequence[Alert]) -> Figure:
    """Attacks against alerts, traffic by service, and true against reported voltage."""
    step_s = math.ceil(manifest.duration_s / _MOST_POINTS)
    spans = [
        (f"attack: {attack.label}", attack.start, attack.end, attack.id, _ATTACK)
        for attack in manifest.attacks
    ]
    incidents = defaultdict(list)
    for alert in alerts:
        incidents[alert.incident].append(alert)
    for first, *later in incidents.values():
        last = max(
            alert.time for alert in (first, *later) if alert.status != "closed" or alert is first
        )
        spans.append((f"alert: {first.label}", first.time, last, "; ".join(first.reasons), _ALERT))
    bars = [
        {
            "x": [start - manifest.start, end - manifest.start],
            "y": [escape(row)] * 2,
            "text": escape(text),
            "mode": "lines+markers",
            "line": {"width": 8, "color": colour},
            "marker": {"size": 10, "symbol": "square"},
            "showlegend": False,
            "hoverinfo": "x+text",
        }
        for row, start, end, text, colour in spans
    ]
    return {
        "data": bars + _traffic(folder, manifest, step_s) + _voltages(folder, manifest, step_s),
        "layout": {
            "height": 720,
            "margin": {"t": 10},
            "xaxis": {
                "title": {"text": "seconds"},
                "anchor": "y3",
                "range": [0, manifest.duration_s],
            },
            "yaxis": {"domain": [0.8, 1], "type": "category", "automargin": True},
            "yaxis2": {"domain": [0.41, 0.76], "title": {"text": "frames a second"}},
            "yaxis3": {"domain": [0, 0.37], "title": {"text": "voltage (pu)"}},
        },
    }


def _traffic(folder: Path, manifest: Manifest, step_s: int) -> list[Figure]:
    bins = int(manifest.duration_s // step_s)
    totals: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(bins))
    columns = ["slice_start", "protocol_type", "service", "fwd_packets", "bwd_packets"]
    for batch in pq.ParquetFile(folder / FLOWS).iter_batches(1 << 18, columns=columns):
        seconds = batch["slice_start"].cast("int64").to_numpy() / 1e9 - manifest.start
        packets = batch["fwd_packets"].to_numpy() + batch["bwd_packets"].to_numpy()
        kinds, services = (batch[name].cast("string") for name in ("protocol_type", "service"))
        names = pc.if_else(pc.match_substring_regex(kinds, "^(tcp|udp)$"), services, kinds)
        for name in set(pc.unique(names).to_pylist()) - {"wifi"}:
            own = pc.equal(names, name).to_numpy(zero_copy_only=False)
            totals[name] += np.histogram(
                seconds[own], bins, (0, bins * step_s), weights=packets[own]
            )[0]
    ranked = sorted(totals, key=lambda name: -totals[name].sum())
    shown = {name: totals[name] for name in ranked[:7]}
    if ranked[7:]:
        shown["the rest"] = np.sum([totals[name] for name in ranked[7:]], axis=0)
    return [
        {
            "y": (counts / step_s).round(1).tolist(),
            "x0": step_s / 2,
            "dx": step_s,
            "name": escape(name),
        }
        | {"yaxis": "y2", "stackgroup": "traffic", "mode": "lines", "line": {"width": 0.5}}
        for name, counts in shown.items()
    ]


def _voltages(folder: Path, manifest: Manifest, step_s: int) -> list[Figure]:
    """At the first victim, or else at the last field device that is not a meter."""
    polled = [d["name"] for d in manifest.plan["devices"] if d["protocol"] not in (None, "mqtt")]
    field = [d["name"] for d in manifest.plan["devices"] if d["protocol"]]
    device = manifest.attacks[0].victims[0] if manifest.attacks else (polled or field)[-1]
    columns = {"voltage_pu": ("true", "#1f2933"), "reported_voltage_pu": ("reported", _ATTACK)}
    table = pq.read_table(folder / GRID, columns=list(columns), filters=[("device", "=", device)])
    return [
        {
            "y": [
                None if math.isnan(v) else round(v, 4) for v in table[column].to_pylist()[::step_s]
            ],
            "x0": 1,
            "dx": step_s,
            "name": f"{word} at {escape(device)}",
            "yaxis": "y3",
            "mode": "lines",
            "line": {"color": colour, "width": 1.5},
        }
        for column, (word, colour) in columns.items()
    ]


def network_figure(manifest: Manifest) -> Figure:
    """The devices where they stand, with each attack's path through the bridges."""
    plan = Plan.model_validate(manifest.plan)
    places = {bridge.name: bridge.position for bridge in plan.bridges}
    uplinks = dict.fromkeys(plan.access_points, "switch")
    stacked = 0
    for device in plan.devices:
        places[device.name], uplinks[device.name] = device.position, device.uplink
        if device.position == places["switch"]:  # in one rack, so fanned out for the eye
            places[device.name], stacked = (-45, 45 * stacked - 90), stacked + 1

    def links(names: Sequence[str], colour: str, width: int) -> Figure:
        points = [p for name in names for p in (places[name], places[uplinks[name]], (None, None))]
        xs, ys = [x for x, _ in points], [y for _, y in points]
        return {
            "x": xs,
            "y": ys,
            "mode": "lines",
            "line": {"color": colour, "width": width},
            "hoverinfo": "skip",
        }

    involved = {name for attack in manifest.attacks for name in attack.attackers + attack.victims}
    bridges = {uplinks[name] for name in involved}
    path = sorted(involved | (bridges - {"switch"} if len(bridges) > 1 else set()))
    attackers = {name for attack in manifest.attacks for name in attack.attackers}
    devices = {
        "x": [x for x, _ in places.values()],
        "y": [y for _, y in places.values()],
        "text": [
            escape(name) if name in involved or not name.startswith("meter") else ""
            for name in places
        ],
        "hovertext": [escape(name) for name in places],
        "hoverinfo": "text",
        "mode": "markers+text",
        "textposition": "top center",
        "marker": {
            "size": [9 if name in plan.by_name else 15 for name in places],
            "color": [
                _ATTACK if n in attackers else _ALERT if n in involved else "#3e6b99"
                for n in places
            ],
        },
    }
    hidden = {"visible": False}
    return {
        "data": [links(list(uplinks), _QUIET, 1), links(path, _ATTACK, 3), devices],
        "layout": {
            "height": 520,
            "margin": dict.fromkeys("tblr", 10),
            "showlegend": False,
            "xaxis": hidden,
            "yaxis": hidden,
        },
    }
