"""What label files say, before it is checked against the photographs."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from partsight.data.dataset import Truth
from partsight.data.formats.limits import MAX_OBJECTS
from partsight.data.truth_names import truth_named
from partsight.errors import DatasetError

Box = tuple[float, float, float, float]  # left, top, right, bottom

POINTS_DROPPED = "points dropped, as they have no box"
TAGS_DROPPED = "tags dropped, as they have no box"
IGNORED = "__ignore__"  # LabelMe's name for a region that says nothing, which its converters keep
BACKGROUND = ("_background_", "__background__")


class Unreadable(DatasetError):
    """A file or value has no sensible reading. Whoever catches this knows the place, and adds it."""


@dataclass(frozen=True, slots=True)
class Shape:
    name: str
    box: Box
    difficult: bool = False
    crowd: bool = False
    area: float | None = None
    enclosing: bool = False  # around a circle or a turned box, which may well reach past the image
    outlined: bool = False  # its file also has an outline, a mask or key points
    group: str = ""  # that joins it with the other pieces of one object
    score: float | None = None  # where a detector wrote it


@dataclass(eq=False, slots=True)
class Record:
    """What one label file says of one image. A place is a line or an object in that file."""

    file: Path
    image: str = ""  # the image's name or path, as the file gives it
    listed: bool = False  # one of many images in the file, so the file's own name says nothing
    size: tuple[float, float] | None = None  # width and height, as the file gives them
    in_fractions: bool = False  # of the image's sides, rather than in pixels
    is_mask: bool = False  # which spans the whole image, whatever its size
    found: Path | None = None  # the image itself, where the layout has settled it
    split: str | None = None
    truth: Truth | None = None
    labelled: bool = True  # false for an image that no file speaks of
    shapes: list[tuple[str, Shape]] = field(default_factory=list)  # place and shape
    # Place and x, y pairs, unchecked: only marks use them, and a bad one must not stop other readings.
    points: list[tuple[str, object]] = field(default_factory=list)
    marks: list["Record"] = field(default_factory=list)  # that say where a faulty piece's fault is
    notes: list[tuple[str, str]] = field(default_factory=list)  # place and kind
    faults: list[tuple[str, str]] = field(default_factory=list)  # place and message
    image_fault: str = ""  # why its image cannot be read

    @property
    def marked(self) -> bool:
        """Whether anything is marked on the image, with a box or without."""
        return bool(self.shapes) or any(kind in (POINTS_DROPPED, TAGS_DROPPED) for _, kind in self.notes)

    def add(self, place: str, shape: Shape) -> None:
        if len(self.shapes) < MAX_OBJECTS:
            self.shapes.append((place, shape))
        elif not self.faults:
            self.faults.append((place, f"more than {MAX_OBJECTS:,} objects in one image. Cut it into tiles."))

    def tag(self, place: str, name: str) -> None:
        """A label on the whole image. Unless it says "good", it may well name a defect."""
        if truth_named(name) != "good":
            self.notes.append((place, TAGS_DROPPED))

    def join_groups(self) -> None:
        """Make one object of the outlines of one class and group, and of the box around them, if any."""
        groups = defaultdict(list)
        for row, (_, shape) in enumerate(self.shapes):
            if shape.group:
                groups[shape.name, shape.group].append(row)
        joined = set()
        for rows in groups.values():
            pieces = [self.shapes[row][1] for row in rows]
            if len(pieces) > 1 and sum(not (piece.outlined or piece.enclosing) for piece in pieces) < 2:
                corners = [value for piece in pieces for value in piece.box]
                whole = replace(pieces[0], box=enclose(corners[::2], corners[1::2]), enclosing=True)
                self.shapes[rows[0]] = self.shapes[rows[0]][0], whole
                joined.update(rows[1:])
        self.shapes = [each for row, each in enumerate(self.shapes) if row not in joined]

    @contextmanager
    def reading(self, place: str = "") -> Iterator[None]:
        """Keep a fault and go on, so that one message can name them all."""
        try:
            yield
        except Unreadable as fault:
            self.faults.append((place, str(fault)))


@dataclass(eq=False)
class Labels:
    """The records of one or more files of one format."""

    format: str
    records: list[Record]
    classes: list[str] = field(default_factory=list)  # those that the files declare, in their order


def enclose(xs: Sequence[float], ys: Sequence[float]) -> Box:
    if not xs or len(xs) != len(ys):
        raise Unreadable("the outline is not a list of x, y pairs. Draw it again.")
    return min(xs), min(ys), max(xs), max(ys)


def thickened(box: Box) -> Box:
    """The box of a line, which is a pixel thick even where it lies level or upright."""
    left, top, right, bottom = box
    width, height = right - left, bottom - top
    if min(width, height) >= 1 or max(width, height) == 0:
        return box
    return around((left + right) / 2, (top + bottom) / 2, max(width, 1), max(height, 1))


def around(x: float, y: float, width: float, height: float) -> Box:
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def enclose_turned(box: Box, degrees: float, *, ellipse: bool = False) -> Box:
    """The upright box around a box, or the ellipse inside it, turned about its centre."""
    if degrees == 0:
        return box
    left, top, right, bottom = box
    width, height = abs(right - left), abs(bottom - top)
    cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    if ellipse:
        across, down = math.hypot(width * cos, height * sin), math.hypot(width * sin, height * cos)
    else:
        across, down = width * cos + height * sin, width * sin + height * cos
    return around((left + right) / 2, (top + bottom) / 2, across, down)
