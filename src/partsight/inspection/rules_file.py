"""Reading a rules file, and saying what is wrong with one."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from partsight._utils.text import listed
from partsight._utils.toml import DECIMAL_COMMA, read_toml
from partsight._utils.validation import explain
from partsight.errors import RulesError
from partsight.inspection.record import Cause
from partsight.inspection.rule_set import RuleSet
from partsight.inspection.rules import CountRule, DistanceRule, Ignore, SizeRule, Table

KINDS: tuple[type[Table], ...] = (CountRule, SizeRule, DistanceRule)
RULE_KEYS = list(dict.fromkeys(key for kind in KINDS for key in kind.model_fields))


class _Top(BaseModel):
    """The keys at the top of a rules file. The tables are checked one by one."""

    model_config = Table.model_config

    rule: Any = []
    ignore: Any = []
    anomalies: bool = True
    limit: float = Field(default=1.0, ge=0.005, le=200)


def read_rules(path: Path) -> RuleSet:
    """The rules by themselves. Whether they suit a model is checked when an inspector is loaded."""
    document, content = read_toml(path, "a rules file", RulesError)
    faults: list[str] = []
    top = _validated(_Top, document, "", faults)
    faults += _faults_of_layout(document)
    if not faults:
        ignores = [_validated(Ignore, each, f"ignore {n}: ", faults) for n, each in enumerate(top.ignore, 1)]
        rules = _rules(top.rule, faults)
    if faults:
        raise RulesError("\n".join(f"{path}: {fault}." for fault in faults))
    digest = hashlib.sha256(content).hexdigest()
    return RuleSet(
        rules=rules, ignores=tuple(ignores), anomalies=top.anomalies, limit=top.limit, sha256=digest
    )


def _faults_of_layout(document: dict[str, Any]) -> Iterator[str]:
    for key in "rule", "ignore":
        tables = document.get(key, [])
        if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
            yield f"each {key} must start with a line [[{key}]]"
        elif len(tables) >= Cause.ANOMALY:
            yield f"it has {len(tables)} of [[{key}]], and the limit is {Cause.ANOMALY - 1}"
    if "limit" not in document and not any(document.get(key) for key in _Top.model_fields):
        yield "it has no rules. Start each with a line [[rule]]"


def _rules(tables: Sequence[dict[str, Any]], faults: list[str]) -> tuple[Any, ...]:
    numbered = dict(enumerate(tables, start=1))
    distances = {number: table for number, table in numbered.items() if "between" in table}
    rules = {
        number: _validated(_kind_of(table), table, f"rule {number}: ", faults)
        for number, table in numbered.items()
        if number not in distances
    }
    if faults:  # a distance would only repeat them
        return ()
    named: dict[str, list[CountRule]] = {}
    for rule in rules.values():
        if isinstance(rule, CountRule) and rule.name and rule.region:
            named.setdefault(rule.name, []).append(rule)
    for number, table in distances.items():
        names = table["between"] if isinstance(table["between"], list) else []
        ends = [named[name][0] for name in names if isinstance(name, str) and len(named.get(name, [])) == 1]
        if len(names) == len(ends) == 2 and names[0] != names[1]:
            rules[number] = _validated(
                DistanceRule, table | {"between": tuple(ends)}, f"rule {number}: ", faults
            )
        else:
            faults.append(
                f"rule {number}: between is {table['between']!r}. It must name two rules that each count in "
                f"a region and have a name of their own{f', of {listed(list(named))}' if named else ''}"
            )
    return tuple(rules[number] for number in sorted(rules))


def _validated(kind: type[BaseModel], table: dict[str, Any], where: str, faults: list[str]) -> Any:
    """The table as its kind; or None, with what is wrong added to `faults`."""
    try:
        return kind.model_validate(table)
    except ValidationError as error:
        faults += (where + _explain(fault, kind) for fault in error.errors())
        return None


def _kind_of(table: dict[str, Any]) -> type[Table]:
    """The kind of rule that knows most of a table's keys."""
    return max(KINDS, key=lambda kind: len(table.keys() & kind.model_fields))


def _explain(fault: Any, kind: type[BaseModel]) -> str:
    key, known = (*fault["loc"], "it")[0], RULE_KEYS if kind in KINDS else kind.model_fields
    if fault["type"] == "extra_forbidden" and key in known:
        return (
            f"{key} does not go with its other keys. A rule limits a count, a size or a distance, so "
            "write one for each. To count only the larger objects, use over_px or over_mm"
        )
    split = key == "region" and _has_spare_numbers(fault["input"], 4)
    return explain(fault, key, known, _Top.model_fields) + f". It may have {DECIMAL_COMMA}" * split


def _has_spare_numbers(given: Any, expected: int) -> bool:
    """Whether a region or a corner may have a decimal comma, which makes two numbers of one in a list."""
    if not isinstance(given, list):
        return False
    numbers = sum(isinstance(each, int | float) for each in given)
    return expected < numbers <= 2 * expected or any(_has_spare_numbers(each, 2) for each in given)
