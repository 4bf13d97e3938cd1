"""Rows as a pandas table, for those who have pandas."""

from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from partsight.errors import PartsightError


def to_pandas(rows: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> Any:
    """A DataFrame that starts with `columns`, also without rows, and has any other keys after them."""
    if find_spec("pandas") is None:
        raise PartsightError("A pandas table needs pandas. Run: pip install pandas")
    rows = list(rows)
    names = dict.fromkeys([*columns, *(name for row in rows for name in row)])
    return import_module("pandas").DataFrame(rows, columns=list(names))
