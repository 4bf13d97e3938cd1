"""Pictures laid out in a grid, under a title and with a caption each.

All names are lettered here rather than by Matplotlib, whose one font lacks most scripts.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from partsight.detections import Detections
from partsight.drawing.boxes import DARK, Colour, draw_detections, draw_text

GREY: Colour = (96, 102, 112)
RULE: Colour = (200, 204, 210)
MARGIN = 24
GAP = 16
HEADING_HEIGHT = 88
CAPTION_HEIGHT = 48
LEAST_PANEL_WIDTH = 240  # for its caption
LEAST_SHEET_WIDTH = 960  # for its heading


class Panel(NamedTuple):
    rgb: np.ndarray
    title: str
    remark: str


def blank(width: int, height: int) -> np.ndarray:
    return np.full((height, width, 3), 255, np.uint8)


def heading(width: int, title: str, remark: str) -> np.ndarray:
    strip = blank(width, HEADING_HEIGHT)
    draw_text(strip, title, (MARGIN, 18), size=24, colour=DARK, max_width=width - 2 * MARGIN)
    draw_text(strip, remark, (MARGIN, 54), size=15, colour=GREY, max_width=width - 2 * MARGIN)
    return strip


def sheet(title: str, remark: str, panels: Sequence[Panel], columns: int) -> np.ndarray:
    """Panels of one size, in rows of `columns`."""
    height, width = panels[0].rgb.shape[:2]
    across, down = max(width, LEAST_PANEL_WIDTH) + GAP, CAPTION_HEIGHT + height + GAP
    rows = -(-len(panels) // columns)
    page = blank(max(2 * MARGIN + columns * across - GAP, LEAST_SHEET_WIDTH), rows * down + MARGIN - GAP)
    for place, panel in enumerate(panels):
        left, top = MARGIN + place % columns * across, place // columns * down
        draw_text(page, panel.title, (left, top), size=17, colour=DARK, max_width=across - GAP)
        draw_text(page, panel.remark, (left, top + 24), size=14, colour=GREY, max_width=across - GAP)
        framed = page[top + CAPTION_HEIGHT - 1 :, left - 1 :][: height + 2, : width + 2]
        framed[:] = RULE  # shows where a white photograph ends
        framed[1:-1, 1:-1] = panel.rgb
    return np.concatenate([heading(page.shape[1], title, remark), page])


def columns_for(count: int) -> int:
    """Up to three abreast, and four as a square."""
    return 2 if count == 4 else min(count, 3)


def fitted(rgb: np.ndarray, least: int, most: int) -> np.ndarray:
    """Resized, if need be, so that its longer side is from `least` to `most` pixels."""
    height, width = rgb.shape[:2]
    scale = np.clip(max(height, width), least, most) / max(height, width)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    return cv2.resize(rgb, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)


def boxed(rgb: np.ndarray, found: Detections, *, scores: bool = True) -> np.ndarray:
    """A panel's picture of `found`. It is drawn after resizing, which keeps lines and lettering sharp."""
    picture = fitted(rgb, 560, 1280)
    stretch = np.tile(np.divide(picture.shape[1::-1], rgb.shape[1::-1]), 2)
    return draw_detections(picture, replace(found, boxes=found.boxes * stretch), scores=scores)
