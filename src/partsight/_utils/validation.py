"""Pydantic's errors, in words for whoever typed the file."""

import difflib
import re
from collections.abc import Collection
from typing import Any

from partsight._utils.text import listed
from partsight._utils.toml import DECIMAL_COMMA


def explain(fault: Any, key: object, known: Collection[str], top_keys: Collection[str]) -> str:
    """One error about a `key`. Its table takes the `known` keys, and the top of the file `top_keys`."""
    if fault["type"] == "value_error":
        return str(fault["ctx"]["error"])
    if fault["type"] == "missing":
        return f"{key} is missing"
    if fault["type"] == "extra_forbidden":
        if key in top_keys:
            return f"{key} belongs at the top of the file, before the first table"
        with_unit = [name for name in known if name.removesuffix("_px").removesuffix("_mm") == key]
        near = with_unit or difflib.get_close_matches(str(key).lower(), known, n=1)
        return f"unknown key {key!r}. Use {listed(near or list(known), 'or', most=len(known))}"
    given = repr(fault["input"])
    if fault["type"] in ("float_type", "int_type") and re.fullmatch(r"'[-+ ]*\d[\d., ]*'", given):
        return f"{key} is {given}{f', with {DECIMAL_COMMA}' * (',' in given)}. A number takes no quotes"
    may_hold_password = "@" in given or "://" in given
    return f"{key} is {'wrong' if may_hold_password else given}. {fault['msg']}"
