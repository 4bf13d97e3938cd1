"""The `partsight` command."""

import os
import sys
import traceback
from typing import Annotated

import typer

from partsight.cli.check import check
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
from partsight.cli.serve import serve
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
    qualify,
    serve,
):
    app.command()(command)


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
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")  # a damaged file gets one message: ours
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # and FFmpeg would print a stream's password
    for stream in (sys.stdout, sys.stderr):  # a name that a Windows code page lacks must not end a run
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app()
    except (PartsightError, OSError) as error:
        err.print(f"Error: {error}")
        sys.exit(2)
    except Exception:
        # Python's own status for a crash is 1, which here says that the run was whole and a piece failed.
        traceback.print_exc()
        sys.exit(2)
