"""Pictures laid out in a grid, under a title and with a caption each."""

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


def sheet(title: str, remark: str, panels: Sequence[Panel], columns: int, width: int = 0) -> np.ndarray:
    """Panels in rows of `columns`, on a page that suits them or on one of `width` pixels."""
    widest = max(LEAST_PANEL_WIDTH, *(panel.rgb.shape[1] for panel in panels))
    across = (panel_width(width, columns) if width else widest) + GAP
    down = CAPTION_HEIGHT + max(len(panel.rgb) for panel in panels) + GAP
    rows = -(-len(panels) // columns)
    width = width or max(2 * MARGIN + columns * across - GAP, LEAST_SHEET_WIDTH)
    page = blank(width, rows * down + MARGIN - GAP)
    for place, panel in enumerate(panels):
        left, top = MARGIN + place % columns * across, place // columns * down
        draw_text(page, panel.title, (left, top), size=17, colour=DARK, max_width=across - GAP)
        draw_text(page, panel.remark, (left, top + 24), size=14, colour=GREY, max_width=across - GAP)
        framed = page[top + CAPTION_HEIGHT - 1 :, left - 1 :][: len(panel.rgb) + 2, : panel.rgb.shape[1] + 2]
        framed[:] = RULE  # shows where a white photograph ends
        framed[1:-1, 1:-1] = panel.rgb
    return np.concatenate([heading(width, title, remark), page])


def panel_width(sheet_width: int, columns: int) -> int:
    return (sheet_width - 2 * MARGIN + GAP) // columns - GAP


def columns_for(count: int) -> int:
    """The columns for so many panels: up to three abreast, and four as a square."""
    return 2 if count == 4 else min(count, 3)


def fitted(rgb: np.ndarray, least: int, most: int) -> np.ndarray:
    """The picture, resized if need be so that its longer side is from `least` to `most` pixels."""
    height, width = rgb.shape[:2]
    scale = np.clip(max(height, width), least, most) / max(height, width)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    return cv2.resize(rgb, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)


def boxed(rgb: np.ndarray, found: Detections, *, scores: bool = True) -> np.ndarray:
    """A panel's picture of `found`. It is drawn after resizing, which keeps lines and text sharp."""
    picture = fitted(rgb, 560, 1280)
    stretch = np.tile(np.divide(picture.shape[1::-1], rgb.shape[1::-1]), 2)
    return draw_detections(picture, replace(found, boxes=found.boxes * stretch), scores=scores)
