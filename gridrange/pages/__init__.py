"""A run's page: one self-contained file when it has finished, and a live view until then."""

from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader

from capture.output import whole_file
from capture.runs import REPORT
from gridrange import summary
from gridrange.pages.maps import feeder_figure, network_figure
from gridrange.pages.story import Story
from gridrange.pages.timeline import timeline_figure

_MOST_ALERTS = 500


@cache
def _templates() -> Environment:
    return Environment(loader=PackageLoader(__name__, "."), autoescape=True)


def content(story: Story) -> dict[str, Any]:
    """The parts of the page that change: HTML and figures, by the id of their element."""
    raised = [alert for alert in story.alerts if alert.status == "new"]
    parts = (
        _templates().get_template("parts.html.j2").make_module({"story": story, "summary": summary})
    )
    return {
        "live": story.manifest is None,
        "html": {
            "heading": str(parts.heading()),  # type: ignore[attr-defined]
            "alerts": str(parts.alerts(raised[:_MOST_ALERTS], len(raised))),  # type: ignore[attr-defined]
        },
        "figures": {
            "timeline": timeline_figure(story),
            "network": network_figure(story),
            "feeder": feeder_figure(story),
        },
    }


def page(story: Story) -> str:
    """The whole page, which needs no network."""
    plotly = files("plotly").joinpath("package_data/plotly.min.js").read_text("utf-8")
    return (
        _templates()
        .get_template("page.html.j2")
        .render(story=story, content=content(story), plotly=plotly)
    )


def write_report(folder: Path, story: Story) -> None:
    """Write the page into a run's folder."""
    with whole_file(folder / REPORT, overwrite=True) as scratch:
        scratch.write_text(page(story), "utf-8")
