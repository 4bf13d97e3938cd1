"""Reading a rules file, and saying what is wrong with one."""

import difflib
import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from partsight._utils.text import listed
from partsight._utils.toml import read_toml
from partsight.errors import RulesError
from partsight.inspection.record import Cause
from partsight.inspection.rule_set import RuleSet
from partsight.inspection.rules import CountRule, DistanceRule, Ignore, SizeRule, Table

TOP_KEYS = ("rule", "ignore", "anomalies")
KINDS: tuple[type[Table], ...] = (CountRule, SizeRule, DistanceRule)
RULE_KEYS = list(dict.fromkeys(key for kind in KINDS for key in kind.model_fields))


def read_rules(path: Path) -> RuleSet:
    """The rules by themselves. Whether they suit a model is checked when an inspector is loaded."""
    document, content = read_toml(path, "a rules file", RulesError)
    faults = list(_faults_of_layout(document))
    if not faults:
        ignores = _validated("ignore", dict(enumerate(document.get("ignore", []), start=1)), faults)
        rules = _rules(document.get("rule", []), faults)
    if faults:
        raise RulesError("\n".join(f"{path}: {fault}." for fault in faults))
    digest = hashlib.sha256(content).hexdigest()
    return RuleSet(rules, tuple(ignores.values()), document.get("anomalies", True), digest)


def _faults_of_layout(document: dict[str, Any]) -> Iterator[str]:
    yield from (_unknown(key, TOP_KEYS) for key in document if key not in TOP_KEYS)
    for key in "rule", "ignore":
        tables = document.get(key, [])
        if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
            yield f"each {key} must start with a line [[{key}]]"
        elif len(tables) >= Cause.ANOMALY:
            yield f"it has {len(tables)} of [[{key}]], and the limit is {Cause.ANOMALY - 1}"
    if not isinstance(document.get("anomalies", True), bool):
        yield "anomalies must be true or false"
    if not document.get("rule") and not document.get("ignore"):
        yield "it has no rules. Start each with a line [[rule]]"


def _rules(tables: Sequence[dict[str, Any]], faults: list[str]) -> tuple[Any, ...]:
    numbered = dict(enumerate(tables, start=1))
    distances = {number: table for number, table in numbered.items() if "between" in table}
    rules = _validated("rule", {n: table for n, table in numbered.items() if n not in distances}, faults)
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
            rules |= _validated("rule", {number: table | {"between": tuple(ends)}}, faults)
        else:
            faults.append(
                f"rule {number}: between is {table['between']!r}. It must name two rules that each count in "
                f"a region and have a name of their own{f', of {listed(list(named))}' if named else ''}"
            )
    return tuple(rules[number] for number in sorted(rules))


def _validated(what: str, tables: dict[int, dict[str, Any]], faults: list[str]) -> dict[int, Any]:
    """The tables that are sound. What is wrong with the others is added to `faults`."""
    sound = {}
    for number, table in tables.items():
        kind = Ignore if what == "ignore" else _kind_of(table)
        try:
            sound[number] = kind.model_validate(table)
        except ValidationError as error:
            faults += (f"{what} {number}: {_explain(fault, kind)}" for fault in error.errors())
    return sound


def _kind_of(table: dict[str, Any]) -> type[Table]:
    """The kind that knows most of its keys."""
    return max(
        KINDS,
        key=lambda kind: (
            "between" in table.keys() & kind.model_fields,
            len(table.keys() & kind.model_fields),
        ),
    )


def _explain(fault: Any, kind: type[Table]) -> str:
    key = fault["loc"][0] if fault["loc"] else "it"
    if fault["type"] == "extra_forbidden":
        if key in TOP_KEYS:
            return f"{key} belongs at the top of the file, before the first table"
        if kind is not Ignore and key in RULE_KEYS:
            return (
                f"{key} does not go with its other keys. A rule limits a count, a size or a distance, so "
                "write one for each. To count only the larger objects, use over_px or over_mm"
            )
        return _unknown(key, list(Ignore.model_fields) if kind is Ignore else RULE_KEYS)
    if fault["type"] == "missing":
        return f"{key} is missing"
    if fault["type"] == "value_error":
        return str(fault["ctx"]["error"])
    return f"{key} is {fault['input']!r}. {fault['msg']}"


def _unknown(key: str, known: Sequence[str]) -> str:
    with_unit = [name for name in known if name.removesuffix("_px").removesuffix("_mm") == key]
    near = with_unit or difflib.get_close_matches(key.lower(), known, n=1)
    return f"unknown key {key!r}. Use {listed(near or known, 'or', most=len(known))}"
