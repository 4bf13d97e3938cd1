"""A piece's picture under its verdict and the reasons."""

import base64
import io
import math
from collections.abc import Iterator, Sequence
from typing import NotRequired, TypedDict

import cv2
import numpy as np
from PIL import Image

from partsight.boxes import intersections
from partsight.detections import Detections
from partsight.drawing.boxes import WHITE, draw_detections, draw_text
from partsight.drawing.heat import draw_heat
from partsight.drawing.text import line_height, render_text
from partsight.geometry.polygons import clipped
from partsight.inspection.objects import in_photograph
from partsight.inspection.regions import Region
from partsight.inspection.verdict import Inspection

COLOURS = {
    "pass": (20, 125, 65),
    "fail": (200, 30, 35),
    "uninspected": (160, 95, 0),
    "ignored": (95, 100, 110),
}
HEAT_LEVELS = 64  # grey levels up to the limit, in a stored map
FAINT = 0.5  # heat that is not drawn, and so need not be stored
LINES = 3  # always, so that the frames of a video keep one size
LEAST_WIDTH = 640


class Mark(TypedDict):
    points: list[list[float]]  # the corners of a region, or the two ends of a distance
    state: str  # a key of COLOURS
    name: str


class Overlay(TypedDict):
    """What is drawn on a piece, ready for JSON. A station's history stores it, so its keys stay."""

    classes: list[str]
    boxes: list[list[float]]
    scores: list[float]
    strengths: NotRequired[list[float]]  # from release 0.6
    labels: list[int]
    culprits: list[bool]
    marks: list[Mark]
    heat: str | None  # a grey PNG in base64


def overlay_of(inspection: Inspection) -> Overlay:
    found = Detections.empty(()) if inspection.detections is None else inspection.detections
    culprits = np.zeros(len(found), bool) if inspection.culprits is None else inspection.culprits
    heat = None
    if inspection.heat is not None and inspection.heat.max() > FAINT:
        levels = (inspection.heat.clip(min=FAINT) * HEAT_LEVELS).clip(max=255)
        heat = base64.b64encode(cv2.imencode(".png", levels.astype(np.uint8))[1].tobytes()).decode()
    return Overlay(
        classes=list(found.classes),
        boxes=found.boxes.astype(float).round(2).tolist(),
        scores=found.scores.astype(float).round(4).tolist(),
        strengths=[] if found.strengths is None else found.strengths.tolist(),
        labels=found.labels.tolist(),
        culprits=culprits.tolist(),
        marks=list(_marks(inspection)),
        heat=heat,
    )


def draw_overlay(rgb: np.ndarray, overlay: Overlay) -> np.ndarray:
    """The heat map, the named regions in green where their rules held and red where not, and the boxes."""
    if overlay["heat"]:
        levels = np.asarray(Image.open(io.BytesIO(base64.b64decode(overlay["heat"]))), np.float32)
        picture = draw_heat(rgb, levels / HEAT_LEVELS)
    else:
        picture = rgb.copy()
    side = math.sqrt(rgb.size / 3)
    line = max(2, round(side / 300))
    for mark in overlay["marks"]:
        for colour, width in (WHITE, line + 2), (COLOURS[mark["state"]], line):
            cv2.polylines(picture, [_on_picture(mark, rgb)], True, colour, width, cv2.LINE_AA)
    found = Detections(
        np.reshape(overlay["boxes"], (-1, 4)),
        np.array(overlay["scores"]),
        np.array(overlay["labels"], np.int64),
        tuple(overlay["classes"]),
        np.array(overlay.get("strengths", overlay["scores"])),
    )
    picture = draw_detections(
        picture, found, scores="strengths" in overlay, emphasis=np.array(overlay["culprits"], bool)
    )
    _name(picture, overlay["marks"], size=max(12, round(side / 50)))
    return picture


def draw_objects(rgb: np.ndarray, inspection: Inspection) -> np.ndarray:
    return draw_overlay(rgb, overlay_of(inspection))


def draw_verdict(rgb: np.ndarray | None, inspection: Inspection) -> np.ndarray:
    """Without a picture, the banner alone, which takes the place of any earlier verdict's picture."""
    picture = np.zeros((0, LEAST_WIDTH, 3), np.uint8) if rgb is None else draw_objects(rgb, inspection)
    width = max(LEAST_WIDTH, picture.shape[1])
    size, reasons = width // 56, list(inspection.reasons)
    if len(reasons) > LINES:
        reasons[LINES - 1 :] = [f"and {len(reasons) - LINES + 1} more"]
    top = size // 2 + line_height(2 * size)
    banner = np.full(
        (top + LINES * line_height(size) + size // 2, width, 3), COLOURS[inspection.verdict], np.uint8
    )
    draw_text(banner, inspection.verdict.upper(), (size, size // 2), size=2 * size)
    for row, reason in enumerate(reasons):
        draw_text(banner, reason, (size, top + row * line_height(size)), size=size)
    return np.vstack([banner, np.pad(picture, [(0, 0), (0, width - picture.shape[1]), (0, 0)])])


def _marks(inspection: Inspection) -> Iterator[Mark]:
    """Those of broken rules last, so that they lie on top."""
    fit = inspection.fit
    marks = [
        (in_photograph(each.region, fit), "ignored", each.name or "ignored") for each in inspection.ignores
    ]
    for check in sorted(inspection.checks, key=lambda check: not check.holds):
        if check.shape is not None:
            points = in_photograph(check.shape, fit) if isinstance(check.shape, Region) else check.shape
            marks.append((points, "pass" if check.holds else "fail", check.caption))
    for points, state, name in marks:
        if len(points):
            yield Mark(points=points.astype(float).round(1).tolist(), state=state, name=name)


def _name(picture: np.ndarray, marks: Sequence[Mark], size: int) -> None:
    """Under each region, since a box has its label above. A name that would hide another moves up a line."""
    height, width = picture.shape[:2]
    tall, taken = line_height(size), np.zeros((0, 4))
    for mark in reversed(marks):
        points, text = _on_picture(mark, picture), f" {mark['name']} "
        wide = render_text(text, size, width).shape[1]
        x, y = points.mean(axis=0) if len(points) == 2 else (points[:, 0].mean(), points[:, 1].max())
        left, top = int(np.clip(x - wide / 2, 0, width - wide)), int(min(y, height - tall))
        places = np.array([[left, up, left + wide, up + tall] for up in (top, top - tall, top - 2 * tall)])
        if len(free := places[~intersections(places, taken).any(axis=1)]):
            taken = np.vstack([taken, free[0]])
            draw_text(picture, text, (left, int(free[0, 1])), size=size, background=COLOURS[mark["state"]])


def _on_picture(mark: Mark, rgb: np.ndarray) -> np.ndarray:
    """An outline that runs off the picture follows its edge."""
    points = np.array(mark["points"])
    if len(points) > 2 and len(inside := clipped(points, (0, 0, rgb.shape[1] - 1, rgb.shape[0] - 1))):
        points = inside
    return points.round().astype(np.int32)
