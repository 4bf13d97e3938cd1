"""Whether a model, its references and its calibration can do what the rules ask."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from partsight._utils.text import listed
from partsight.evaluation.metrics.intervals import rate
from partsight.geometry.homography import Size
from partsight.geometry.references import Reference
from partsight.inspection.observation import Unknown
from partsight.inspection.record import Cause
from partsight.inspection.rule_set import RuleSet
from partsight.inspection.rules import DistanceRule, Ignore, ObjectRule, Rule
from partsight.runtime.anomaly_map import ANOMALY
from partsight.runtime.card import ModelCard
from partsight.runtime.detector import Detector

# A model cannot find a class if it found under a quarter of it, among enough objects to show that it
# finds under half. Six misses of six show that; fewer objects show nothing.
LEAST_RECALL, LEAST_BOUND = 25, 50  # percent
LEAST_OF_ALL = 3  # objects, which suffice if the model found nothing of any class
LEAST_IN_FRAME = 0.5  # of a region, which may be drawn generously past the edge of a fixed view


def suited(rules: RuleSet, model: Detector, forbidden: Sequence[str] | None = None) -> RuleSet:
    """The rules, with what the model's tools add to them, and its roles unless `forbidden` is given."""
    card, anomalies = model.card, rules.anomalies and _knows_anomalies(model)
    if forbidden is None:
        # Rules that ask for no part describe a job of defects, in which an unknown class is one more.
        suspect = card.with_role("defect") if rules.parts else card.with_role("defect", "unknown")
        forbidden = suspect if card.forbids_defects else []
    return replace(
        rules,
        anomalies=anomalies,
        defects=tuple(name for name in card.with_role("defect") if name not in {*rules.parts, ANOMALY}),
        forbidden=tuple(dict.fromkeys([*forbidden, *[ANOMALY] * anomalies])),
    )


def _knows_anomalies(model: Detector) -> bool:
    return bool(model.locator or model.card.anomalies)


def unfit(unfindable: Mapping[str, str], rules: RuleSet, design: str | None) -> Unknown | None:
    """Why finding nothing forbidden proves nothing with this model, if it does not."""
    limiting = (rule for rule in rules.object_rules if rule.forbids and rule.is_for(design))
    forbidden = {*rules.forbidden, *(name for rule in limiting for name in rule.label)}
    if not (blind := [f"{name!r} ({found})" for name, found in unfindable.items() if name in forbidden]):
        return None
    return Unknown(
        "The model cannot find what the rules forbid. In validation it found too few of "
        f"{', '.join(blind)}. Train it for longer, or on more examples.",
        Cause.UNFIT_MODEL,
    )


def unfindable_classes(card: ModelCard, thresholds: Mapping[str, float]) -> dict[str, str]:
    """The classes that validation shows the model cannot find, each with the evidence."""
    rows = card.validation.get("classes", []) if card.has_classes else []
    by_name = {row["name"]: row for row in rows}
    unfindable = {}
    for label, name in enumerate(card.classes):
        # A class that was renamed in the card keeps its place.
        renamed = label < len(rows) and rows[label]["name"] not in card.classes
        row = by_name.get(name, rows[label] if renamed else None)
        if row and _finds_too_few([row], thresholds):
            unfindable[name] = f"{row['hits']} of {row['objects']}"
        elif row and not row["hits"] and _finds_too_few(rows, thresholds, LEAST_OF_ALL):
            unfindable[name] = "{} of {} objects of any class".format(*_totals(rows))
    return unfindable


def _finds_too_few(
    rows: Sequence[Mapping[str, Any]], thresholds: Mapping[str, float], enough: float = math.inf
) -> bool:
    """`enough` objects show it by themselves, if none of them was found."""
    for row in rows:
        # Its objects were there under the threshold of that time, which has since come down.
        lowered = thresholds.get(row["name"], 1) < (row["threshold"] or 0)
        if lowered and (row["ap50"] or 0) >= LEAST_RECALL:
            return False
    found = rate(*_totals(rows))
    shown = found.high < LEAST_BOUND or (not found.count and found.of >= enough)
    return shown and (found.rate or 0) < LEAST_RECALL


def _totals(rows: Sequence[Mapping[str, Any]]) -> tuple[int, int]:
    return sum(row["hits"] for row in rows), sum(row["objects"] for row in rows)


def faults_of(rules: RuleSet, model: Detector, calibrated: bool) -> Iterator[str]:
    """What is wrong with these rules for this job."""
    card, references = model.card, model.locator.references if model.locator else ()
    classes = list(dict.fromkeys([*card.classes, *[ANOMALY] * (_knows_anomalies(model) and rules.anomalies)]))
    tables: dict[str, Rule | Ignore] = {f"rule {n}": rule for n, rule in enumerate(rules.rules, start=1)}
    tables |= {f"ignore {n}": ignore for n, ignore in enumerate(rules.ignores, start=1)}
    designs = [reference.name for reference in references]
    for what, table in tables.items():
        if unknown := [name for name in table.reference or [] if name not in designs]:
            there = f"The references are {listed(designs)}" if designs else "Give --reference"
            yield f"{what} is for the reference {listed(unknown)}, which is not there. {there}"
        if not isinstance(table, Ignore) and table.unit == "mm" and not calibrated:
            yield f"{what} is in millimetres. Give --calibration, a file from `partsight calibrate`"
        if isinstance(table, DistanceRule):
            if any(table.is_for(name) and not end.is_for(name) for name in designs for end in table.between):
                yield f"{what} is for a reference that one of its ends is not for. Give it their `reference`"
            continue
        if unknown := [name for name in table.label or [] if name not in classes]:
            yield f"{what} names {listed(unknown)}, {_why_unknown(unknown, rules, classes)}"
        own = [reference for reference in references if table.is_for(reference.name)]
        if fault := next(_faults_of_region(what, table, _pictures(card, own)), None):
            yield fault
        if isinstance(table, ObjectRule) and any(_hides(ignore, table) for ignore in rules.ignores):
            yield f"the region of {what} lies wholly in an ignored area, so nothing there would count"
    if not (card.knows_roles and (rules.anomalies or card.with_role("defect"))):
        every: Sequence[str | None] = designs or (None,)
        for design in every:
            if not rules.numbered(design):
                which = f" for {design!r}" if design else ""
                yield f"it has no rules{which}, so a piece would pass whatever objects it has. Add a [[rule]]"
    if not card.has_classes and not rules.anomalies:
        yield "it turns anomalies off, and this model finds nothing else. Remove that line"


def _hides(ignore: Ignore, rule: ObjectRule) -> bool:
    same = ignore.reference in (None, rule.reference) and set(rule.label) <= set(ignore.label or rule.label)
    return bool(same and rule.region and ignore.region.contains(rule.region.outline).all())


def _why_unknown(unknown: Sequence[str], rules: RuleSet, classes: Sequence[str]) -> str:
    if list(unknown) == [ANOMALY]:
        if not rules.anomalies:
            return "but the file turns anomalies off. Remove one or the other"
        return "which this model has not learnt to find. Train it again, or give --reference"
    return f"which the model does not know. Its classes are {listed(classes, most=50)}"


def _faults_of_region(
    what: str, table: ObjectRule | Ignore, pictures: Sequence[tuple[Size, str]]
) -> Iterator[str]:
    if table.region is None:
        return
    for size, name in pictures:
        if isinstance(table, ObjectRule) and table.region.share_within(size) < LEAST_IN_FRAME:
            yield f"the region of {what}, {table.region}, lies mostly outside {name}"
        if isinstance(table, Ignore) and table.label is None and table.region.covers(size):
            yield f"nothing would be inspected, as {what} covers all of {name}"


def _pictures(card: ModelCard, references: Sequence[Reference]) -> list[tuple[Size, str]]:
    """The size of each picture that regions are given in, and how a message ends that names it."""
    if references:
        ending = "{}, of {}x{}. Give it in pixels of that reference"
        return [(each.size, ending.format(each.name, *each.size)) for each in references]
    if card.familiar is None:
        return []
    size = card.familiar.widths[1], card.familiar.heights[1]
    return [(size, "the model's frames of up to {}x{}. Give it in pixels of the photographs".format(*size))]
