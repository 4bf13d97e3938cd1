"""The two rules files that suit any model with classes."""

import json
from pathlib import Path

from partsight import load


def forbid_all(model: Path, folder: Path) -> Path:
    """A rule of "no defects"."""
    return _at_most(0, model, folder)


def allow_all(model: Path, folder: Path) -> Path:
    """A rule that no count breaks, so that only an anomaly or an unusable frame holds a piece back."""
    return _at_most(100_000, model, folder)


def _at_most(count: int, model: Path, folder: Path) -> Path:
    file = folder / f"{model.name}-at-most-{count}.toml"
    file.write_text(f"[[rule]]\nlabel = {json.dumps(load(model).classes)}\nmax = {count}\n")
    return file
