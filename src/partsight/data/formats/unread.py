"""Formats that are recognised but not read, so that a message can say what to export in their place."""

import re
from collections.abc import Sequence
from pathlib import Path

from partsight.data.formats.parsing import NUMBER, ascii_head

EXPORT = "Export the labels as COCO, YOLO or Pascal VOC."
ARCHIVES = (".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz", ".7z", ".rar")

_BY_SUFFIX = {".tfrecord": "TFRecord", ".record": "TFRecord", ".hdict": "HALCON's dictionary"}
# Each with patterns that are all found at the start of such a file.
_JSON = {
    "Label Studio's JSON": ['"(rectangle|polygon|brush|ellipse)labels"|"original_width"|"completed_by"'],
    "CreateML JSON": ['"image(filename)?"', '"annotations?"', '"coordinates"'],
    "VIA's JSON": ['"shape_attributes"|"_via_settings"'],
    "Edge Impulse's": ['"boundingBoxes"'],
    "Supervisely's": ['"classTitle"'],
    "Datumaro's JSON": ['"items"', '"label_id"|"dm_format_version"'],
    "VoTT's JSON": ['"asset"', '"boundingBox"'],
    "Labelbox's": ['"data_row"', '"projects"'],
    "SageMaker's manifest": ['"source-ref"'],
    "Darwin's JSON": ['"bounding_box"', '"slots"|"original_filename"'],
    "Scalabel's JSON": ['"box2d"'],
}
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson", ".labels", ".manifest")
_TABLE = re.compile(
    r"(?i)\A[^\n]*\b(x_?min|x1|bbox\w*|region_shape\w*)\b"  # a header
    r"|\.(jpe?g|png|bmp|tiff?)\W+(?:[^,;\t\n]*[,;\t]\W?)?(\d[\d.]*[,;\t ]+){3}\d"  # or an image with its box
)
_TEXTS = {"MOT": r"(gt|det)\.txt", "WIDER FACE's": r"wider_face_\w+_bbx_gt\.txt"}
# Of files that may well hold labels, in whatever format.
SUSPECTS = (*_BY_SUFFIX, *_JSON_SUFFIXES, ".xml", ".csv", ".tsv", ".xlsx", ".parquet", ".npy", ".npz", ".mat")


def unread_format(path: Path) -> str | None:
    """What to say of a file whose labels are in a format that is not read."""
    suffix = path.suffix.lower()
    name = _BY_SUFFIX.get(suffix)
    if suffix in _JSON_SUFFIXES:
        head = ascii_head(path)
        name = next((key for key, signs in _JSON.items() if all(re.search(s, head) for s in signs)), None)
    elif suffix in (".csv", ".tsv", ".txt") and _TABLE.search(ascii_head(path)[:2000]):
        name = "a table's"
    elif suffix == ".txt":
        name = next((key for key, pattern in _TEXTS.items() if re.fullmatch(pattern, path.name)), None)
    return f"its labels are in {name} format, which is not read. {EXPORT}" if name else None


def other_rows(fields: Sequence[str]) -> str | None:
    """What to say of a text row that is not YOLO's."""
    kinds = "".join("0" if NUMBER.fullmatch(field) else "a" for field in fields)
    if re.fullmatch("0{8}a+0?", kinds) or fields[0].startswith(("imagesource:", "gsd:")):
        name = "DOTA"
    elif re.fullmatch("a0{14,15}", kinds) and abs(float(fields[6].replace(",", "."))) >= 2:
        name = "KITTI"
    else:
        return None
    return f"this is a row of the {name} format, which is not read. {EXPORT}"
