"""Attacks against alerts, traffic by service, and true against reported voltage, on one clock."""

import math
from collections import defaultdict
from html import escape

import numpy as np

from gridrange.pages.story import Story
from gridrange.pages.style import ALERT, ATTACK, INK, Figure

_SERVICES_SHOWN = 7
_SERVICE_COLOURS = (
    "#3e6b99",
    "#58a08a",
    "#8e6bb0",
    "#d4a24c",
    "#6fb1d8",
    "#b5796b",
    "#8aa34a",
    "#9aa5b1",
)


def timeline_figure(story: Story) -> Figure:
    """Three panels."""
    seconds = {"title": {"text": "seconds"}, "anchor": "y3", "range": [0, story.plan.duration_s]}
    return {
        "data": _spans(story) + _traffic(story) + _voltages(story),
        "layout": {
            "height": 560,
            "margin": {"t": 10, "b": 45},
            "uirevision": "kept",
            "xaxis": seconds,
            "yaxis": {"domain": [0.82, 1], "type": "category", "automargin": True},
            "yaxis2": {"domain": [0.42, 0.78], "title": {"text": "frames a second"}},
            "yaxis3": {"domain": [0, 0.37], "title": {"text": "voltage (pu)"}},
        },
    }


def _spans(story: Story) -> list[Figure]:
    spans = [(f"attack: {a.label}", a.start_s, a.end_s, a.id, ATTACK) for a in story.attacks]
    incidents = defaultdict(list)
    for alert in story.alerts:
        if alert.status != "closed":
            incidents[alert.incident].append(alert)
    for alerts in incidents.values():
        first, last = (alert.time - story.start for alert in (alerts[0], alerts[-1]))
        spans.append(
            (f"alert: {alerts[0].label}", first, last, "; ".join(alerts[0].reasons), ALERT)
        )
    return [
        {
            "x": [start, end],
            "y": [escape(row)] * 2,
            "text": escape(text),
            "mode": "lines+markers",
            "line": {"width": 10, "color": colour},
            "marker": {"size": 10, "symbol": "square"},
            "showlegend": False,
            "hoverinfo": "x+text",
        }
        for row, start, end, text, colour in spans
    ]


def _traffic(story: Story) -> list[Figure]:
    step_s, frames = story.step_s, story.frames
    ranked = sorted(frames, key=lambda name: -frames[name].sum())
    shown = {name: frames[name] for name in ranked[:_SERVICES_SHOWN]}
    if rest := ranked[_SERVICES_SHOWN:]:
        shown["the rest"] = np.sum([frames[name] for name in rest], axis=0)
    return [
        {
            "y": (counts[: int(story.elapsed_s // step_s)] / step_s).round(1).tolist(),
            "x0": step_s / 2,
            "dx": step_s,
            "name": escape(name),
            "yaxis": "y2",
            "stackgroup": "traffic",
            "mode": "lines",
            "line": {"width": 0.5, "color": colour},
        }
        for (name, counts), colour in zip(shown.items(), _SERVICE_COLOURS, strict=False)
    ]


def _voltages(story: Story) -> list[Figure]:
    return [
        {
            "y": [None if math.isnan(value) else round(value, 4) for value in values.tolist()],
            "x0": 1,
            "dx": story.step_s,
            "name": f"{word} at {escape(story.watched)}",
            "yaxis": "y3",
            "mode": "lines",
            "line": {"color": INK if word == "true" else ATTACK, "width": 1.5},
        }
        for word, values in story.voltages.items()
    ]
