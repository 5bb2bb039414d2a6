"""The `gridrange` command: gathers the subcommands and turns faults into one-line messages."""

import sys
from importlib import import_module
from pkgutil import iter_modules

import typer

from capture.errors import UserError
from gridrange import commands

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
    try:
        app(arguments, prog_name="gridrange")
    except (UserError, OSError) as error:
        sys.exit(f"error: {error}")
