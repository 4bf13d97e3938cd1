"""The `partsight` command."""

import os
import sys
import traceback
from contextlib import suppress
from typing import Annotated, NoReturn

import typer

from partsight.cli.calibrate import calibrate
from partsight.cli.check import check
from partsight.cli.command import Command, expanded
from partsight.cli.compare import compare
from partsight.cli.convert import convert
from partsight.cli.demo import demo
from partsight.cli.detect import detect
from partsight.cli.display.console import err, out
from partsight.cli.enhance import enhance
from partsight.cli.evaluate import evaluate
from partsight.cli.explain import explain
from partsight.cli.inspect import inspect
from partsight.cli.qualify import qualify
from partsight.cli.station.history import history
from partsight.cli.station.serve import serve, simulate
from partsight.cli.train import train
from partsight.errors import PartsightError

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
for command in (
    demo,
    check,
    convert,
    train,
    detect,
    evaluate,
    compare,
    explain,
    enhance,
    inspect,
    calibrate,
    qualify,
    serve,
    simulate,
):
    app.command(cls=Command)(command)
app.add_typer(history, name="history")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        out.print(f"partsight {version('partsight')}")
        raise typer.Exit


@app.callback()
def partsight(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Find small parts and defects in photographs. Start with `partsight demo`."""


def main() -> None:
    for stream in filter(None, (sys.stdout, sys.stderr)):  # a service or pythonw may have neither
        # A name that a Windows code page lacks must not end a run.
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Status 1 says that the run was whole and a piece failed. Python gives it for a crash too, and Click
    # and Rich for a closed pipe.
    try:
        _run()
    except SystemExit as stop:
        if stop.code == 1 and isinstance(stop.__context__, OSError | EOFError | typer.Abort):
            _give_up()
        raise
    except Exception:
        with suppress(OSError):
            traceback.print_exc()
        _give_up()


def _run() -> None:
    try:
        app(expanded(sys.argv[1:]) if os.name == "nt" else sys.argv[1:])
    except (PartsightError, OSError) as error:
        err.print(f"Error: {error}")
        _give_up()


def _give_up() -> NoReturn:
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:  # and it would fail again on the way out, with a status of its own
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(2)
