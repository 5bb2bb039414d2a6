"""A run's report: one self-contained page."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader

from capture.output import whole_file
from capture.runs import REPORT, Manifest
from fusion_model.alerts import Alert
from gridrange import summary
from gridrange.report.figures import network_figure, timeline_figure


def write_report(folder: Path, manifest: Manifest, alerts: Sequence[Alert]) -> None:
    """Write the page into a run's folder."""
    templates = Environment(loader=PackageLoader(__name__, "."), autoescape=True)
    page = templates.get_template("page.html.j2").render(
        manifest=manifest,
        summary=summary,
        alerts=[alert for alert in alerts if alert.status == "new"],
        figures={
            "timeline": timeline_figure(folder, manifest, alerts),
            "network": network_figure(manifest),
        },
        plotly=files("plotly").joinpath("package_data/plotly.min.js").read_text("utf-8"),
    )
    with whole_file(folder / REPORT, overwrite=True) as scratch:
        scratch.write_text(page, "utf-8")
