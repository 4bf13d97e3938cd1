"""Refusing, before any work, an output file that would destroy an input or another output."""

from collections.abc import Sequence
from pathlib import Path

from partsight._utils.guard import STANDARD_OUTPUT, Kind, guard_outputs
from partsight.runtime.model_folder import FILES


def protect_scored(
    outputs: Sequence[Path | None], inputs: Sequence[Path], data: Path, images: Path | None
) -> None:
    """For a command that reads a data set. An input may be a model's folder."""
    from partsight.data.reading.layout import refuse_inside  # which `detect` need not wait for

    for file in set(outputs) - {STANDARD_OUTPUT}:
        if file:
            refuse_inside(file, data, images)
    files = [data, *inputs, *(folder / name for folder in inputs for name in FILES)]
    guard_outputs(*((path, Kind("", bool)) for path in outputs), inputs=filter(Path.is_file, files))
