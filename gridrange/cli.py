"""The `gridrange` command: gathers the subcommands and turns faults into one-line messages."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pkgutil import iter_modules

import typer
import typer.core

from capture.errors import UserError, printable
from gridrange import commands

# Otherwise Typer 0.20, the newest that Flower allows, escapes even plain help for Rich's markup.
typer.core.HAS_RICH = False

app = typer.Typer(
    help="Emulate a wireless smart grid, attack it from the inside, and detect the attacks.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.callback()(lambda: None)
for _module in iter_modules(commands.__path__):
    _command = import_module(f"{commands.__name__}.{_module.name}").command
    app.command(_module.name.replace("_", "-"))(_command)


def main(arguments: list[str] | None = None) -> None:
    """Run the command line."""
    if arguments is None:
        _spare_the_processor()
    try:
        with _tidy_on_signals():
            app(arguments, prog_name="gridrange")
    except (UserError, OSError) as error:
        sys.exit(printable(f"error: {error}"))


def _spare_the_processor() -> None:
    """Settings for a process that is ours alone. Each saves a tenth of a short command's time."""
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")  # Idle threads spin for 2**n cycles.
    gc.set_threshold(50_000)  # Imports make many objects, and no garbage.
    atexit.register(gc.freeze)  # Python would otherwise walk them all as it exits.


@contextmanager
def _tidy_on_signals() -> Iterator[None]:
    """Let `kill` and a closed terminal end a command as Ctrl-C does. `nohup` still holds."""
    ending = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]
    usual = [each for each in ending if signal.getsignal(each) == signal.SIG_DFL]
    for each in usual:
        signal.signal(each, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for each in usual:
            signal.signal(each, signal.SIG_DFL)
