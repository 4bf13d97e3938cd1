"""Drawing boxes and their labels on a photograph."""

import colorsys
import math

import cv2
import numpy as np

from partsight.boxes import clip, sides
from partsight.detections import Detections
from partsight.drawing.text import has_fonts_for, line_height, render_text

Colour = tuple[int, int, int]

DARK: Colour = (16, 18, 22)
WHITE: Colour = (255, 255, 255)
RED: Colour = (225, 20, 30)

# Bright enough to carry dark text and to stand out on metal. Neighbours differ in lightness as
# well as in hue, for eyes that confuse red with green.
PALETTE: tuple[Colour, ...] = (
    (255, 196, 0),
    (56, 189, 255),
    (255, 105, 150),
    (84, 235, 140),
    (184, 148, 255),
    (255, 128, 48),
    (150, 255, 245),
    (205, 245, 50),
    (245, 110, 255),
    (255, 218, 185),
    (0, 190, 170),
    (255, 90, 80),
)


def class_colour(label: int) -> Colour:
    """The colour of the class with this index, the same in every picture."""
    if label < len(PALETTE):
        return PALETTE[label]
    golden_turn = 0.381966  # keeps any number of hues well apart
    red, green, blue = colorsys.hsv_to_rgb(label * golden_turn % 1, 0.35 + 0.12 * (label % 3), 1)
    return round(255 * red), round(255 * green), round(255 * blue)


def draw_detections(
    rgb: np.ndarray, found: Detections, *, scores: bool = True, emphasis: np.ndarray | None = None
) -> np.ndarray:
    """A copy of `rgb` with each object outlined in its class's colour, and labelled with its strength.

    Labels are placed best score first, wherever they hide least. In a crowd, one that would bury
    other objects or labels is left out and the colour speaks for it, but every class is named once.
    `emphasis` is true for the objects, such as those that broke a rule, to draw heavily and in red.
    """
    picture = np.array(rgb, order="C")
    height, width = picture.shape[:2]
    marked = np.zeros(len(found), bool) if emphasis is None else np.asarray(emphasis, bool)
    order = np.lexsort((-found.scores, ~marked))
    order = order[sides(clip(found.boxes[order], width, height)).min(axis=1) > 0]
    found, marked = found[order], marked[order]
    if not len(found):
        return picture

    size = _type_size(width, height, found.boxes)
    line = max(2, round(size / 7))
    lines = np.where(marked, 2 * line, line)
    # Lines lie outside their boxes, where they hide nothing of an object a few pixels wide.
    outwards = np.array([-1, -1, 1, 1])
    outlines = clip(found.boxes, width, height).round().astype(int) + lines[:, None] * outwards
    outlines = clip(outlines, width, height)
    # Each object's colour, and the one that stands out against it.
    colours = [
        (RED, WHITE) if red else (class_colour(label), DARK)
        for label, red in zip(found.labels.tolist(), marked, strict=True)
    ]
    rim = max(1, line // 3)
    for row, outline in enumerate(outlines):  # a rim, which shows a line on a ground of its own colour
        _frame(picture, outline + rim * outwards, rim, colours[row][1])
    for row in reversed(range(len(found))):
        _frame(picture, outlines[row], lines[row], colours[row][0])

    space = _LabelSpace(width, height, outlines, line_height(size))
    firsts = set(np.unique(2 * found.labels + marked, return_index=True)[1].tolist())
    names = {int(found.labels[row]): _shown_name(found.classes, found.labels[row]) for row in firsts}
    numbers = found.scores if found.strengths is None else found.strengths
    for row in sorted(range(len(found)), key=lambda row: row not in firsts):
        tag = _tag(names[found.labels[row]], f" {figure(numbers[row])}" if scores else "", size, width)
        corner = space.claim(outlines[row], tag.shape[1], insist=row in firsts)
        if corner is not None:
            _paint(picture, tag, corner, colours[row][1], colours[row][0])
    return picture


def figure(strength: float) -> str:
    """Short, and never rounded up to the limit."""
    if strength >= 10:
        return f"{strength:.1f}" if strength < 99 else "99+"
    return f"{min(strength, 0.99) if strength < 1 else strength:.2f}"


def draw_text(
    picture: np.ndarray,
    text: str,
    left_top: tuple[int, int],
    *,
    size: int = 14,
    colour: Colour = WHITE,
    background: Colour | None = None,
    max_width: int | None = None,
) -> None:
    """Write one line in any script onto `picture`, in place. It is 1.4 times `size` pixels high.

    Text is shortened to fit `max_width` and the picture's right edge.
    """
    room = picture.shape[1] - left_top[0]
    room = room if max_width is None else min(room, max_width)
    if room > 0:
        _paint(picture, render_text(text, size, room), left_top, colour, background)


def _type_size(width: int, height: int, boxes: np.ndarray) -> int:
    """Legible when the whole frame fills a screen, and somewhat smaller among small objects."""
    for_frame = min(math.sqrt(width * height) / 55, min(width, height) / 12)
    for_objects = float(np.median(sides(boxes).max(axis=1))) / 3
    return max(12, round(np.clip(for_objects, 0.7 * for_frame, for_frame)))


def _shown_name(classes: tuple[str, ...], label: int) -> str:
    # Code points are long, so two shortened names may look alike; their classes' numbers cannot.
    return classes[label] if has_fonts_for(classes[label]) else f"#{label} {classes[label]}"


def _tag(name: str, score: str, size: int, frame_width: int) -> np.ndarray:
    # The score is set apart so that it stays last beside a name that reads from right to left.
    margin = np.zeros((line_height(size), size // 4), np.uint8)
    figures = render_text(score, size)
    room = min(20 * size, frame_width - figures.shape[1] - 2 * margin.shape[1])
    return np.concatenate([margin, render_text(name, size, max(room, 3 * size)), figures, margin], axis=1)


def _frame(picture: np.ndarray, outline: np.ndarray, line: int, colour: Colour) -> None:
    left, top, right, bottom = outline.tolist()
    for inset in range(min(line, (right - left + 1) // 2, (bottom - top + 1) // 2)):
        cv2.rectangle(picture, (left + inset, top + inset), (right - 1 - inset, bottom - 1 - inset), colour)


def _paint(
    picture: np.ndarray,
    coverage: np.ndarray,
    left_top: tuple[int, int],
    colour: Colour,
    background: Colour | None,
) -> None:
    left, top = left_top
    coverage = coverage[max(0, -top) :, max(0, -left) :]
    patch = picture[max(0, top) :, max(0, left) :][: coverage.shape[0], : coverage.shape[1]]
    share = coverage[: patch.shape[0], : patch.shape[1], None] / np.float32(255)
    under = patch if background is None else np.array(background, np.float32)
    patch[:] = under + share * (np.array(colour, np.float32) - under) + 0.5


class _LabelSpace:
    """What a label would hide at each place in the frame, on a coarse grid.

    Covering the whole of any object costs 1, so labels avoid small objects and may lie on large ones.
    """

    ON_A_LABEL = 8.0  # the cost of lying wholly on another label
    TOO_DEAR = 0.5

    def __init__(self, width: int, height: int, outlines: np.ndarray, label_height: int) -> None:
        self.width, self.height, self.label_height = width, height, label_height
        self.cell = max(1, label_height // 8)
        self.cost = np.zeros((height // self.cell + 1, width // self.cell + 1), np.float32)
        for outline in outlines.tolist():
            cells = self._cells(*outline)
            cells += 1 / max(cells.size, 1)

    def claim(self, outline: np.ndarray, label_width: int, *, insist: bool) -> tuple[int, int] | None:
        """Take the cheapest place that touches `outline` and return its corner, unless all are dear."""
        left, top, right, bottom = outline.tolist()
        across, down = label_width, self.label_height
        # Above, below, beside and inside, in order of preference.
        corners = [(x, y) for y in (top - down, bottom) for x in (left, right - across)]
        corners += [(x, y) for x in (right, left - across) for y in (top, bottom - down)]
        corners += [(left, top)]

        best, least = (0, 0), math.inf
        for x, y in corners:
            x, y = max(0, min(x, self.width - across)), max(0, min(y, self.height - down))
            cost = float(self._cells(x, y, x + across, y + down).sum())
            if cost < least - 0.02:  # a trifle is no reason to leave the usual place
                best, least = (x, y), cost
            if least < 0.02:
                break
        if least > self.TOO_DEAR and not insist:
            return None
        cells = self._cells(*best, best[0] + across, best[1] + down)
        cells += self.ON_A_LABEL / max(cells.size, 1)
        return best

    def _cells(self, left: int, top: int, right: int, bottom: int) -> np.ndarray:
        cell = self.cell
        return self.cost[top // cell : bottom // cell, left // cell : right // cell]
