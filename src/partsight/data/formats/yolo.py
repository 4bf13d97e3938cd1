"""YOLO: one text file for each image, with a row for each object, in fractions of the image's sides."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from partsight.data.dataset import Sample
from partsight.data.formats.annotations import Box, Record, Shape, Unreadable, around, enclose
from partsight.data.formats.class_lists import ClassList
from partsight.data.formats.parsing import NUMBER, number, read_lines, shown
from partsight.data.formats.unread import other_rows

ROW = "class, centre x, centre y, width, height"
MAX_UNNAMED_CLASS = 9999


def holds_rows(path: Path, least_values: int = 5) -> bool:
    """Whether a text file has a line like a label's, which tells it from notes and lists."""
    try:
        rows = (_fields(line) for _, line in read_lines(path)[:5])
        return any(len(row) >= least_values and all(map(NUMBER.fullmatch, row[1:])) for row in rows)
    except Unreadable:
        return False


def read(path: Path, classes: ClassList | None, tracked: bool = False) -> Record:
    """`tracked` says that its set's rows end with track ids, which `has_track_ids` finds out."""
    record = Record(path, in_fractions=True)
    ids = set()  # which never repeat in one image, as a column of angles would
    with record.reading():
        for line_number, fields in _rows(path):
            place = f"line {line_number}"
            with record.reading(place):
                if other := other_rows(fields):
                    raise Unreadable(other)
                if _run_together(fields):
                    raise Unreadable("several rows seem to have run together. Put each on its own line.")
                box, score, extras = _box(fields[1:], classes.keypoint_values if classes else 0, tracked)
                enclosing = len(fields) - extras > 5
                record.add(place, Shape(_class(fields[0], classes), box, enclosing=enclosing, score=score))
                if extras and fields[-1].isdecimal() and _number(fields[-1], "an id") > 1:
                    if fields[-1] in ids:
                        raise Unreadable(
                            f"{fields[-1]} ends two rows, so it is no track id. A row is: {ROW}."
                        )
                    ids.add(fields[-1])
                if extras:
                    record.notes.append((place, "confidence values and track ids ignored"))
    return record


def has_track_ids(files: Iterable[Path]) -> bool:
    """Whether the rows end with a confidence and a track id, where one alone might be a polygon's corner."""
    rows = []
    for path in files:
        with suppress(Unreadable):
            for fields in (fields for _, fields in _rows(path) if len(fields) % 2):
                if len(fields) < 7 or not fields[-1].isdecimal():
                    return False
                rows.append((len(fields) == 7, fields[-2], fields[-1], fields[-1] in fields[2:-2:2]))
    if not rows:
        return True
    are_boxes, scores, ids, along_edge = zip(*rows, strict=True)
    # One object alone keeps the id 1. A polygon that ends on the image's edge seldom just touches it.
    one_track = all(are_boxes) or (len(rows) > 1 and not any(along_edge))
    return not {"0", "1"}.issuperset(ids) or (one_track and not all(map(str.isdecimal, scores)))


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    return ((at, fields) for at, line in read_lines(path) if (fields := _fields(line.partition("#")[0])))


def _fields(line: str) -> list[str]:
    """A comma separates values, unless something else does: then it is a decimal comma."""
    fields = re.sub(r"(?<=\s),|,(?=\s)|;", " ", line.replace('"', " ").rstrip(", \t")).split()
    return fields[0].split(",") if len(fields) == 1 else fields


def _run_together(fields: list[str]) -> bool:
    rows = [fields[start : start + 5] for start in range(0, len(fields), 5)]
    if len(rows) < 2 or len(fields) % 5 or not all(row[0].removesuffix(".0").isdigit() for row in rows):
        return False
    # An odd number of rows has as many values as a polygon. Along the image's edge that has whole numbers
    # too, but not a sound box after each.
    boxes = (around(*(_number(field, "a value") for field in row[1:])) for row in rows)
    return len(rows) % 2 == 0 or all(
        -0.1 <= left < right <= 1.1 and -0.1 <= top < bottom <= 1.1 for left, top, right, bottom in boxes
    )


def _number(text: str, what: str) -> float:
    return number(text.replace(",", "."), what)


def _class(text: str, classes: ClassList | None) -> str:
    if classes and not NUMBER.fullmatch(text) and text in classes.names.values():
        return text
    index = _number(text, "the class")
    if not index.is_integer() or index < 0 or (classes is None and index > MAX_UNNAMED_CLASS):
        raise Unreadable(f"the class {shown(text)} is not a class number. A row is: {ROW}.")
    if classes is None:
        return str(int(index))
    if int(index) not in classes.names:
        raise Unreadable(
            f"class {int(index)} is not in {classes.file.name}, whose classes run from "
            f"{min(classes.names)} to {max(classes.names)}. Correct the row, or add the class."
        )
    return classes.names[int(index)]


def _box(fields: list[str], keypoint_values: int, tracked: bool) -> tuple[Box, float | None, int]:
    """The box of a row after its class, its confidence, and how many values are that or a track id."""
    if len(fields) < 4:
        raise Unreadable(f"the row has {len(fields) + 1} of the five values that it needs: {ROW}.")
    values = [_number(field, "a value") for field in fields]
    if _is_pose(values[4:], keypoint_values):
        score = values[4 + keypoint_values] if len(values) > 4 + keypoint_values > 4 else None
        values, extras = values[:4], 0
    else:
        score, extras = _trailing(values, fields[-1], tracked)
        values = values[: len(values) - extras]
    if (largest := max(values)) >= 2:
        raise Unreadable(
            f"{largest:g} looks like pixels, but YOLO takes fractions from 0 to 1. "
            "Divide by the image's width and height."
        )
    return around(*values) if len(values) == 4 else enclose(values[::2], values[1::2]), score, extras


def _trailing(values: list[float], last: str, tracked: bool) -> tuple[float | None, int]:
    """After a box or polygon, a tracker writes a confidence, a whole-numbered id, or both in that order."""
    is_id = last.isdecimal()
    if len(values) % 2 == 0:
        both = len(values) > 4 and is_id and (tracked or max(values[:-1]) < 2 <= values[-1])
        return (values[-2], 2) if both else (None, 0)
    if not is_id and not 0 <= values[-1] <= 1:
        raise Unreadable(f"the last value, {last}, is neither a confidence nor a track id. A row is: {ROW}.")
    return values[-1] if values[-1] <= 1 else None, 1


def _is_pose(rest: list[float], keypoint_values: int) -> bool:
    """Whether what follows the first four values is key points, and not more of a polygon."""
    if keypoint_values:
        return len(rest) - keypoint_values in (0, 1, 2)
    visibility = set(rest[2::3])
    # A polygon along the image's edge has values of 0 and 1 too, but never a 2 or an odd count.
    return len(rest) % 3 == 0 and visibility <= {0, 1, 2} and (2 in visibility or len(rest) % 2 == 1)


def document(sample: Sample) -> str:
    rows = []
    for label, (left, top, right, bottom) in zip(
        sample.labels[~sample.crowd], sample.boxes[~sample.crowd], strict=True
    ):
        x, width = (left + right) / 2 / sample.width, (right - left) / sample.width
        y, height = (top + bottom) / 2 / sample.height, (bottom - top) / sample.height
        rows.append(f"{label} {x:.8f} {y:.8f} {width:.8f} {height:.8f}\n")
    return "".join(rows)


def class_list(classes: Sequence[str]) -> str:
    return "".join(f"{name}\n" for name in classes)
