"""CVAT's own XML, for images and for video: one file for a task, job or project."""

from pathlib import Path

from partsight.data.formats.annotations import (
    POINTS_DROPPED,
    Box,
    Labels,
    Record,
    Shape,
    Unreadable,
    around,
    enclose,
    enclose_turned,
    thickened,
)
from partsight.data.formats.parsing import Element, class_name, flag, number, stated_size
from partsight.data.split_names import split_mentioned


def read(path: Path, root: Element) -> Labels:
    # A skeleton's points are declared as labels too, with the skeleton as their parent.
    declared = (label for label in root.iterfind("meta/*/labels/label") if not label.findtext("parent"))
    classes = [class_name(label.findtext("name")) for label in declared if label.findtext("type") != "tag"]
    records = [_image(path, image) for image in root.iterfind("image")]
    return Labels("CVAT", records + _frames(path, root), classes)


def _image(path: Path, image: Element) -> Record:
    size = stated_size(image.get("width"), image.get("height"))
    subset = image.get("subset", "")  # a project's images are exported to a folder for each subset
    name = "/".join(filter(None, (subset, image.get("name"))))
    record = Record(
        path, name, listed=True, size=size, split=split_mentioned(subset) or split_mentioned(path.stem)
    )
    for element in image:
        if element.tag != "tag":
            _add(record, element, element)
    record.join_groups()
    for tag in image.iterfind("tag") if not record.shapes else ():
        record.tag(f"line {tag.sourceline}", tag.get("label", ""))
    return record


def _frames(path: Path, root: Element) -> list[Record]:
    """A record for each frame with a track or a tag. CVAT writes interpolated frames out too."""
    # Each video of a project has its own size. A task's or a job's file has just one.
    sizes = {task.findtext("id"): _size(task) for task in root.iterfind("meta/project/tasks/task")}
    only_size = None if len(set(sizes.values())) > 1 else _size(root)
    frames: dict[tuple[str, int], Record] = {}

    def frame_of(element: Element, owner: Element) -> Record:
        subset, size = owner.get("subset", ""), sizes.get(owner.get("task_id")) or only_size
        frame = int(number(element.get("frame"), f"the frame on line {element.sourceline}"))
        if (subset, frame) not in frames:
            name = f"{subset}/frame_{frame:06d}".lstrip("/")
            frames[subset, frame] = Record(path, name, listed=True, size=size, split=split_mentioned(subset))
        return frames[subset, frame]

    for track in root.iterfind("track"):
        for element in track:
            _add(frame_of(element, track), element, track)
    for tag in root.iterfind("tag"):
        if not (record := frame_of(tag, tag)).shapes:
            record.tag(f"line {tag.sourceline}", tag.get("label", ""))
    for record in frames.values():
        record.join_groups()
    return list(frames.values())


def _size(holder: Element) -> tuple[float, float] | None:
    return stated_size(holder.findtext(".//original_size/width"), holder.findtext(".//original_size/height"))


def _add(record: Record, element: Element, owner: Element) -> None:
    """`owner` has the label and the group: the shape itself, or its track."""
    place = f"line {element.sourceline}"
    with record.reading(place):
        if flag(element.get("outside"), "outside"):
            return
        if element.tag == "points":
            record.notes.append((place, POINTS_DROPPED))
            pairs = element.get("points", "").split(";")
            record.points.append((place, [pair.split(",", 1) for pair in pairs if pair.strip()]))
            return
        degrees = number(element.get("rotation", 0), "rotation")
        ellipse = element.tag == "ellipse"
        box = enclose_turned(_box(element, record.size), degrees, ellipse=ellipse)
        difficult = flag(element.findtext("attribute[@name='difficult']"), "difficult")
        enclosing, outlined = ellipse or degrees != 0, element.tag != "box"
        name, group = class_name(owner.get("label")), owner.get("group_id", "").lstrip("0")
        record.add(place, Shape(name, box, difficult, enclosing=enclosing, outlined=outlined, group=group))


def _box(element: Element, size: tuple[float, float] | None) -> Box:
    def numbers(*names: str) -> list[float]:
        return [number(element.get(name), name, size) for name in names]

    match element.tag:
        case "box":
            left, top, right, bottom = numbers("xtl", "ytl", "xbr", "ybr")
            return left, top, right, bottom
        case "ellipse":
            x, y, x_radius, y_radius = numbers("cx", "cy", "rx", "ry")
            return around(x, y, 2 * x_radius, 2 * y_radius)
        case "mask":
            left, top, width, height = numbers("left", "top", "width", "height")
            return left, top, left + width, top + height
        case "polygon":
            return _enclose_points(element.get("points", ""))
        case "polyline":
            return thickened(_enclose_points(element.get("points", "")))
        case "skeleton":
            inside = (point for point in element.iterfind("points") if point.get("outside") != "1")
            return thickened(_enclose_points(";".join(point.get("points", "") for point in inside)))
        case "cuboid":
            corners = [corner + face for corner in ("tl", "bl", "tr", "br") for face in "12"]
            return enclose(*(numbers(*(axis + corner for corner in corners)) for axis in "xy"))
    raise Unreadable(f"<{element.tag}> is not a shape that CVAT is known to write. Redraw it as a box.")


def _enclose_points(text: str) -> Box:
    pairs = [pair.partition(",") for pair in text.split(";") if pair.strip()]
    if any("," in y for _, _, y in pairs):
        raise Unreadable("a point has more than one comma. Write points as x,y;x,y with decimal points.")
    return enclose([number(x, "x") for x, _, _ in pairs], [number(y, "y") for _, _, y in pairs])
