"""A progress bar on standard error that becomes plain lines when that is not a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from capture.errors import printable
from gridrange.terminal import remark

Report = Callable[[str, float | None], None]
"""Told what is being done and, where it is known, the share that is finished."""


def silent(step: str, share: float | None) -> None:
    """Report nothing."""


@contextmanager
def progress_bar() -> Iterator[Report]:
    """Show each step and how far it has got."""
    console = Console(stderr=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
    )
    shown = None
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=None)

        def report(step: str, share: float | None) -> None:
            nonlocal shown, task
            if shown is None or shown[0] != step:
                bar.remove_task(task)
                task = bar.add_task(printable(step), total=None if share is None else 1)
            bar.update(task, completed=share or 0)
            quarter = int((share or 0) * 4)
            if not console.is_terminal and shown != (step, quarter):
                remark(f"{step}: {quarter * 25}%" if quarter else step)
            shown = (step, quarter)

        yield report
