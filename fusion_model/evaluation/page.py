"""Tables and figures, shown in a terminal or as one self-contained HTML page."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import jinja2
import rich.box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from capture.errors import printable

# Plotly's own toolbar offers to send a chart to its makers' cloud.
_OFFLINE = {"displaylogo": False, "showSendToCloud": False}


@dataclass(frozen=True)
class Listing:
    """A table. Its first column names the rows."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def percent(share: float | None) -> str:
    """A share for a table's cell."""
    return "-" if share is None else f"{share:.2%}"


def decimal(value: float | None, places: int = 4) -> str:
    """A number for a table's cell."""
    return "-" if value is None else f"{value:,.{places}f}"


def print_listings(listings: Sequence[Listing], notes: Sequence[str]) -> None:
    """Write to standard output."""
    console = Console(markup=False, highlight=False)
    console.width = max(console.width, 120)
    for listing in listings:
        first, *others = listing.header
        columns = [Column(first), *(Column(name, justify="right") for name in others)]
        table = Table(*columns, box=rich.box.SIMPLE_HEAD, pad_edge=False)
        for row in listing.rows:
            table.add_row(*(Text(printable(cell)) for cell in row))
        console.print(listing.title, style="bold")
        console.print(table)
    for note in notes:
        console.print(printable(note), soft_wrap=True)


def html_page(
    title: str, listings: Sequence[Listing], notes: Sequence[str], figures: Sequence[Any]
) -> str:
    """A page that works offline. `figures` are Plotly's."""
    template = files(__package__).joinpath("page.html.j2").read_text()
    plots = [
        figure.to_html(full_html=False, include_plotlyjs=place == 0, config=_OFFLINE)
        for place, figure in enumerate(figures)
    ]
    page = jinja2.Environment(autoescape=True).from_string(template)
    return page.render(title=title, listings=listings, notes=notes, plots=plots)
