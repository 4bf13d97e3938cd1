"""The `partsight` command."""

import importlib
import sys

import typer

from partsight.cli.console import err
from partsight.errors import PartsightError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.callback()(lambda: None)
for name in ("demo", "check", "convert", "train", "detect", "evaluate", "compare", "explain", "enhance"):  # temporary wiring
    try:
        app.command()(getattr(importlib.import_module(f"partsight.cli.{name}"), name))
    except ModuleNotFoundError:
        pass


def main() -> None:
    try:
        app()
    except (PartsightError, OSError) as error:
        err.print(f"Error: {error}")
        sys.exit(2)
