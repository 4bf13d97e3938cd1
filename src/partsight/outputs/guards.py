"""Refusing, before any work, an output file that would destroy an input or another output."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from partsight.errors import PartsightError
from partsight.outputs.result_files import STANDARD_OUTPUT
from partsight.runtime.model_folder import FILES
from partsight.sources.files import refuse_to_overwrite


def protect_inputs(outputs: Sequence[Path | None], inputs: Iterable[Path]) -> None:
    given = [path for path in outputs if path]
    if len({path.resolve() for path in given}) < len(given):
        raise PartsightError(f"Two outputs would go to {given[0]}. Give each its own.")
    refuse_to_overwrite((path for path in given if path != STANDARD_OUTPUT), inputs)


def protect_scored(
    outputs: Sequence[Path | None], inputs: Sequence[Path], data: Path, images: Path | None
) -> None:
    """For a command that reads a data set. An input may be a model's folder."""
    from partsight.data.reading.layout import refuse_inside  # which `detect` need not wait for

    for file in set(outputs) - {STANDARD_OUTPUT}:
        if file:
            refuse_inside(file, data, images)
    protect_inputs(outputs, [data, *inputs, *(folder / name for folder in inputs for name in FILES)])
