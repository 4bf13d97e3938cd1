"""Read anyone's detections: the JSON Lines of `detect --json`, a COCO results list, or YOLO text."""

import io
import json
import reprlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from partsight._utils.folders import files_in, walk
from partsight.data.dataset import Dataset
from partsight.data.formats import yolo
from partsight.data.formats.class_lists import ClassList, agreed_list, may_list_classes
from partsight.data.formats.limits import MAX_DOCUMENT_BYTES
from partsight.data.formats.parsing import class_name
from partsight.detections import Detections
from partsight.errors import DatasetError
from partsight.runtime.model_folder import CARD

MAX_FAULTS_SHOWN = 20
EXAMPLE = '{"image": "a.jpg", "detections": [{"label": "nut", "score": 0.9, "box": [10, 20, 50, 60]}]}'


@dataclass(frozen=True)
class Entry:
    """What a file says about one image."""

    place: str  # where in the file, for messages
    image: str
    width: int | None
    height: int | None
    found: Detections | None  # None where the detector reported an error
    in_fractions: bool = False  # of the image's sides, rather than in pixels


def _spelled_as_in_labels(name: str) -> str:
    try:
        return class_name(name)
    except DatasetError as error:
        raise ValueError(str(error)) from None


def _require_corners(box: tuple[float, ...]) -> tuple[float, ...]:
    if box[2] < box[0] or box[3] < box[1]:
        raise ValueError("a box is left, top, right, bottom, not a corner and a size")
    return box


ClassName = Annotated[str, AfterValidator(_spelled_as_in_labels)]
Score = Annotated[float, Field(ge=0, le=1)]
Position = Annotated[float, Field(ge=-1e9, le=1e9)]
Length = Annotated[float, Field(ge=0, le=1e9)]


class _Fields(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)


class _Record(_Fields):
    label: ClassName
    score: Score
    box: Annotated[tuple[Position, Position, Position, Position], AfterValidator(_require_corners)]


class _Line(_Fields):
    image: str
    width: int | None = None
    height: int | None = None
    detections: list[_Record] | None = None
    error: Any = None


class CocoResult(_Fields):
    image_id: str
    category_id: str
    score: Score
    bbox: tuple[Position, Position, Length, Length]
    file_name: str | None = None  # Ultralytics adds this
    category_name: ClassName | None = None  # and SAHI this


def is_detections(path: Path) -> bool:
    """Whether a path is a file of detections or a folder of YOLO text, rather than a model's folder."""
    return path.is_file() or (not (path / CARD).exists() and any(_text_folder(path).glob("*.txt")))


def _text_folder(folder: Path) -> Path:
    return folder / "labels" if (folder / "labels").is_dir() else folder


def read_file(path: Path) -> tuple[list[Entry], list[CocoResult]]:
    """The entries of a JSON Lines file, or the rows of a COCO results list. The other list is empty."""
    if (size := path.stat().st_size) > MAX_DOCUMENT_BYTES:
        raise DatasetError(
            f"{path} has {size:,} bytes, past the limit of {MAX_DOCUMENT_BYTES:,}. Drop the lowest scores."
        )
    with path.open("rb") as file:
        start = file.peek()
        encoding = json.detect_encoding(start)  # PowerShell's > writes UTF-16
        try:
            with io.TextIOWrapper(file, encoding) as text:
                if start.decode(encoding, "ignore").lstrip().startswith("["):
                    return [], _read_coco_results(path, text.read())
                return _read_lines(path, text), []
        except UnicodeError as error:
            raise DatasetError(
                f"{path} is not UTF-8 text ({error}). Give a model's folder, or detections saved as UTF-8."
            ) from error


def read_text_folder(folder: Path, dataset: Dataset) -> list[Entry]:
    """YOLO rows with confidences. Classes are numbered by the folder's own list, or else by the labels'."""
    texts = _text_folder(folder)
    classes = agreed_list(files_in(texts)) or agreed_list(files_in(folder))
    if classes is None and dataset.format != "YOLO":
        raise DatasetError(
            f"{folder} holds YOLO text, which numbers its classes, and the labels are {dataset.format}. "
            "Put the detector's classes.txt or data.yaml in that folder."
        )
    classes = classes or ClassList(Path("the labels"), dict(enumerate(dataset.classes)))
    files = [path for path in walk(texts) if path.suffix.lower() == ".txt" and not may_list_classes(path)]
    tracked = yolo.has_track_ids(files)
    entries, faults = [], []
    for path in files:
        record, name = yolo.read(path, classes, tracked), path.relative_to(texts).as_posix()
        rows = [(shape.name, shape.score, shape.box) for _, shape in record.shapes if shape.score is not None]
        record.faults += [(at, "it has no confidence.") for at, shape in record.shapes if shape.score is None]
        faults += [f"{', '.join(filter(None, (name, at)))}: {message}" for at, message in record.faults]
        entries.append(Entry(name, name[: -len(".txt")], None, None, gathered(rows), in_fractions=True))
    if faults:
        raise refusal(folder, faults, f"A YOLO row is: {yolo.ROW}, confidence. Save with save_conf=True.")
    return entries


def refusal(path: Path, faults: Sequence[str], remedy: str) -> DatasetError:
    """One error for all that is wrong with a detections file."""
    shown = list(faults[:MAX_FAULTS_SHOWN])
    if len(faults) > len(shown):
        shown.append(f"and {len(faults) - len(shown)} more")
    return DatasetError("\n  ".join([f"{path} cannot be scored:", *shown]) + f"\n{remedy}")


def _read_lines(path: Path, lines: Iterable[str]) -> list[Entry]:
    entries, faults = [], []
    for number, text in enumerate(lines, start=1):
        if text.isspace():
            continue
        place = f"line {number}"
        try:
            line = _Line.model_validate(json.loads(text.lstrip("\ufeff")))
        except ValidationError as error:
            faults.append(f"{place}: {_describe(error)[0]}")
        except (ValueError, RecursionError):
            faults.append(f"{place}: {reprlib.repr(text.strip())} is not a whole JSON object")
        else:
            if line.detections is None and line.error is None:
                faults.append(f'{place}: it has neither "detections" nor "error"')
            rows = [(record.label, record.score, record.box) for record in line.detections or ()]
            found = gathered(rows) if line.error is None else None
            entries.append(Entry(place, line.image, line.width, line.height, found))
    if faults:
        raise refusal(path, faults, f"Each image takes one line, like this:\n  {EXAMPLE}")
    return entries


def _read_coco_results(path: Path, text: str) -> list[CocoResult]:
    try:
        return TypeAdapter(list[CocoResult]).validate_json(text)
    except ValidationError as error:
        remedy = f"A list is read as COCO results. Otherwise give each image one line:\n  {EXAMPLE}"
        raise refusal(path, _describe(error), remedy) from error


def gathered(rows: Sequence[tuple[str, float, tuple[float, ...]]]) -> Detections:
    numbers: dict[str, int] = {}
    labels = [numbers.setdefault(name, len(numbers)) for name, _, _ in rows]
    return Detections(
        boxes=np.array([box for _, _, box in rows], float).reshape(-1, 4),
        scores=np.array([score for _, score, _ in rows], float),
        labels=np.array(labels, np.int64),
        classes=tuple(numbers),
    )


def _describe(error: ValidationError) -> list[str]:
    def describe(fault: Any) -> str:
        field = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in fault["loc"]).lstrip(".")
        if fault["type"] == "missing":
            return f"{field} is missing"
        reason = "it should be an object" if fault["type"] == "model_type" else fault["msg"]
        return f"{field or 'it'} is {reprlib.repr(fault['input'])} ({reason.removeprefix('Value error, ')})"

    return [describe(fault) for fault in error.errors()]
