"""A piece's picture under its verdict and the reasons."""

import math

import cv2
import numpy as np

from partsight.drawing.boxes import WHITE, draw_detections, draw_text
from partsight.drawing.text import line_height
from partsight.inspection.verdict import Inspection

COLOURS = {"pass": (20, 125, 65), "fail": (200, 30, 35), "uninspected": (160, 95, 0)}
LINES = 3  # always, so that the frames of a video keep one size
LEAST_WIDTH = 640


def draw_objects(rgb: np.ndarray, inspection: Inspection) -> np.ndarray:
    """The boxes, and each rule's region in green where it held and red where it did not."""
    picture = rgb.copy()
    line = max(2, round(math.sqrt(rgb.size / 3) / 300))
    for check in sorted(inspection.checks, key=lambda check: not check.holds):
        if region := check.rule.region:
            left, top, right, bottom = (
                np.clip(region, 0, np.tile(rgb.shape[1::-1], 2) - 1).astype(int).tolist()
            )
            for colour, width in (WHITE, line + 2), (COLOURS["pass" if check.holds else "fail"], line):
                cv2.rectangle(picture, (left, top), (right, bottom), colour, width)
    return picture if inspection.detections is None else draw_detections(picture, inspection.detections)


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
