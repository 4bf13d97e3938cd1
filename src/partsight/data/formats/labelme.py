"""LabelMe: one JSON file for each image, which may hold the image too."""

import atexit
import base64
import json
import math
import shutil
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from partsight.data.dataset import Sample
from partsight.data.formats.annotations import (
    POINTS_DROPPED,
    Labels,
    Record,
    Shape,
    Unreadable,
    around,
    enclose,
    thickened,
)
from partsight.data.formats.parsing import (
    as_dict,
    as_list,
    class_name,
    flag,
    number,
    read_json,
    shown,
    stated_size,
)

OUTLINES = (
    *("rectangle", "polygon", "line", "linestrip", "mask", "oriented_rectangle"),
    *("rotation", "quadrilateral", "cuboid"),  # X-AnyLabeling's
)


def read(path: Path, document: dict[str, Any]) -> Labels:
    size = stated_size(document.get("imageWidth"), document.get("imageHeight"))
    record = Record(path, str(document.get("imagePath") or ""), size=size)
    for index, each in enumerate(as_list(document["shapes"], "shapes")):
        place = f"shapes[{index}]"
        with record.reading(place):
            entry = as_dict(each, "the shape")
            kind = str(entry.get("shape_type") or "polygon").strip().lower()
            if kind in ("point", "points"):
                record.notes.append((place, POINTS_DROPPED))
                record.points.append((place, entry.get("points")))
                continue
            record.add(place, _shape(entry, kind))
    record.join_groups()
    flags = document.get("flags")
    for name, is_set in flags.items() if isinstance(flags, dict) and not record.shapes else ():
        if is_set:
            record.tag("flags", name)
    return Labels("LabelMe", [record])


def _shape(entry: dict[str, Any], kind: str) -> Shape:
    points = [as_list(point, "a point") for point in as_list(entry.get("points"), "points")]
    if any(len(point) != 2 for point in points):
        raise Unreadable(f"the points {shown(points)} are not x, y pairs. Draw the shape again.")
    xs, ys = ([number(point[axis], "a point") for point in points] for axis in (0, 1))
    if kind == "circle" and len(points) == 2:
        diameter = 2 * math.hypot(xs[1] - xs[0], ys[1] - ys[0])
        box = around(xs[0], ys[0], diameter, diameter)
    elif kind in OUTLINES and len(points) >= 2:
        box = thickened(enclose(xs, ys)) if kind.startswith("line") else enclose(xs, ys)
    else:
        raise Unreadable(f"a {shown(kind)} of {len(points)} points has no box. Redraw it as a rectangle.")
    flags = entry.get("flags")
    difficult = entry.get("difficult") or (flags.get("difficult") if isinstance(flags, dict) else None)
    name = class_name(entry.get("label"))
    group = "" if entry.get("group_id") is None else str(entry["group_id"])
    return Shape(name, box, flag(difficult, "difficult"), enclosing=kind != "rectangle", group=group)


def embedded_image(path: Path) -> Path | None:
    """The image that a label file holds, if any, as a file that lasts until the program ends."""
    encoded = read_json(path).get("imageData")
    if not encoded:
        return None
    try:
        data = base64.b64decode(encoded)
    except (TypeError, ValueError):
        raise Unreadable("its image is missing, and its imageData is damaged. Add the image.") from None
    suffix = ".png" if data.startswith(b"\x89PNG") else ".jpg"  # LabelMe embeds these two
    image = Path(_scratch_folder(), *path.parts[1:]).with_suffix(suffix)
    image.parent.mkdir(parents=True, exist_ok=True)
    image.write_bytes(data)
    return image


@cache
def _scratch_folder() -> str:
    folder = tempfile.mkdtemp(prefix="partsight-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def document(sample: Sample, classes: Sequence[str], image_path: str) -> str:
    shapes = [
        {
            "label": classes[label],
            "points": box.astype(float).round(3).reshape(2, 2).tolist(),
            "group_id": None,
            "shape_type": "rectangle",
            "flags": {"difficult": True} if difficult else {},
        }
        for box, label, difficult in zip(
            sample.boxes, sample.labels, sample.difficult | sample.crowd, strict=True
        )
    ]
    image = {
        "imagePath": image_path,
        "imageData": None,
        "imageHeight": sample.height,
        "imageWidth": sample.width,
    }
    return json.dumps({"version": "5.4.1", "flags": {}, "shapes": shapes, **image}, indent=2) + "\n"
