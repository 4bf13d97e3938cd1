"""Reading a rules file, and saying what is wrong with one."""

import difflib
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from partsight._utils.text import listed
from partsight.errors import RulesError
from partsight.inspection.rules import Rule

MAX_BYTES = 1 << 20


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    rule: list[Rule] = Field(min_length=1)


def read_rules(path: Path, classes: Sequence[str]) -> tuple[list[Rule], bytes]:
    """The rules, checked against a model's classes, and the bytes that they were read from."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise RulesError(f"{path} is over the limit of 1 MiB for a rules file. Give the TOML file.")
        rules = _File.model_validate(tomllib.loads(content.decode("utf-8-sig"))).rule
    except OSError as error:
        raise RulesError(f"{path} cannot be read ({error.strerror}). Give a rules file.") from error
    except ValidationError as error:
        raise RulesError("\n".join(f"{path}: {_explain(fault)}." for fault in error.errors())) from error
    except (ValueError, RecursionError) as error:
        raise RulesError(
            f"{path} is not TOML in UTF-8 ({error}). Correct it, and save it as UTF-8."
        ) from error
    for number, rule in enumerate(rules, start=1):
        if unknown := [name for name in rule.label if name not in classes]:
            raise RulesError(
                f"{path}: rule {number} names {listed(unknown)}, which the model does not know. "
                f"Its classes are {listed(classes, most=50)}."
            )
    return rules, content


def _explain(fault: Any) -> str:
    _, *inside = place = fault["loc"]
    rule = f"rule {inside[0] + 1}: " if inside else ""
    if fault["type"] == "extra_forbidden":
        keys = list(Rule.model_fields) if inside else ["rule"]
        near = difflib.get_close_matches(place[-1].lower(), keys, n=1)
        return f"{rule}unknown key {place[-1]!r}. Use {listed(near or keys, 'or')}"
    if not inside:
        return "it has no rules. Start each with a line [[rule]]"
    if fault["type"] in ("value_error", "missing"):
        return rule + (
            f"{place[-1]} is missing" if fault["type"] == "missing" else str(fault["ctx"]["error"])
        )
    return f"{rule}{inside[1] if inside[1:] else 'it'} is {fault['input']!r}. {fault['msg']}"
