"""The graphs that hold a frame against what a model remembers of good ones."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from partsight.errors import ModelError
from partsight.geometry.homography import Size, shrink, size_of
from partsight.geometry.piece_finder import Piece, PieceFinder
from partsight.geometry.silhouette import SQUARE
from partsight.runtime.card import MemorySettings, PieceLimits
from partsight.runtime.frame_check import histogram
from partsight.runtime.model_folder import ANOMALY_GRAPH, BACKBONE_GRAPHS, PIECE_FINDER
from partsight.runtime.session import open_graph

BRIGHT_SHARE, BRIGHT, MOST_GAIN = 0.02, 240, 5
MOST_LOCAL_SHARE, CALM = 0.4, 0.3
MOST_HEAT = 10.0  # of a frame without the piece, and of a second piece


class Look(NamedTuple):
    picture: np.ndarray  # that the backbones read
    as_lit: np.ndarray  # the same, before any levelling
    piece: Piece | None = None  # where it was found
    cut: Piece | None = None  # the same, if the picture is of it alone

    @property
    def to_frame(self) -> np.ndarray:
        """From the unit square over the picture to the one over the frame."""
        return self.cut.to_frame if self.cut else np.eye(3)

    def over_frame(self, cells: np.ndarray, frame: Size) -> np.ndarray:
        return self.cut.map_to_frame(cells, frame) if self.cut else cells


@dataclass(frozen=True)
class Viewer:
    """From a frame to the picture that is judged, alike in training and at run time."""

    size: Size
    levelled: bool = False
    finder: PieceFinder | None = None
    limits: PieceLimits | None = None  # with a finder

    @classmethod
    def of(cls, card: MemorySettings, read: Callable[[str], bytes]) -> "Viewer":
        finder = PieceFinder.from_bytes(read(PIECE_FINDER)) if card.piece else None
        return cls(card.size, card.levelled, finder, card.piece)

    def __call__(self, frame: np.ndarray) -> Look | None:
        """None if the piece is not there."""
        piece = self.finder.find(frame, self.limits.degrees) if self.finder and self.limits else None
        return None if self.finder and not piece else self.at(frame, piece)

    def at(self, frame: np.ndarray, piece: Piece | None) -> Look:
        cut = piece if self.limits and self.limits.cut_out else None
        picture = (
            self.finder.cut_out(frame, cut, self.size) if self.finder and cut else shrink(frame, self.size)
        )
        return Look(level(picture) if self.levelled else picture, picture, piece, cut)


class Reading(NamedTuple):
    """For the heat and the distance, 1 is the limit."""

    heat: np.ndarray  # of each cell of the frame
    distance: float  # by which the frame as a whole is out of distribution
    piece: Piece | None = None
    is_empty: bool = False  # whether a piece was sought, and not found


class AnomalyMemory:
    """It reads every frame at one size, so its time and memory do not grow with the photograph."""

    def __init__(
        self, card: MemorySettings, read: Callable[[str], bytes], threads: int | None = None
    ) -> None:
        self.card, self.viewer = card, Viewer.of(card, read)
        self.backbones = [open_graph(read(BACKBONE_GRAPHS[name]), threads) for name in card.backbones]
        self.graph = open_graph(read(ANOMALY_GRAPH), threads)

    def __call__(self, frame: np.ndarray) -> Reading:
        if (look := self.viewer(frame)) is None:
            return Reading(np.full((8, 8), MOST_HEAT, np.float32), MOST_HEAT, is_empty=True)
        heat, distance = self.graph(*(backbone(look.picture)[0] for backbone in self.backbones))
        if not np.isfinite(heat.sum() + distance):  # or every piece would look flawless
            raise ModelError("The model gave a heat map that is not numbers. Train it again.")
        # In a fixture one defect changes the whole frame's statistics. The rest of the frame is calm then.
        local = 0 < np.mean(heat >= 1) <= MOST_LOCAL_SHARE and np.median(heat[heat < 1]) < CALM
        heat = look.over_frame(heat, size_of(frame))
        if look.piece and self.card.piece and look.piece.strays.max() >= self.card.piece.stray:
            strays = (look.piece.strays / self.card.piece.stray).clip(max=MOST_HEAT)
            heat = np.maximum(
                heat, cv2.resize(cv2.dilate(strays, SQUARE), size_of(heat), interpolation=cv2.INTER_NEAREST)
            )
        return Reading(heat, 0 if local else float(distance), look.piece)


def level(picture: np.ndarray) -> np.ndarray:
    """With its brightest parts at one level, so that a white part in dim light is not a grey card."""
    shares = histogram(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY))
    bright = np.searchsorted(shares.cumsum(), 1 - BRIGHT_SHARE)
    return cv2.convertScaleAbs(picture, alpha=min(BRIGHT / max(int(bright), 1), MOST_GAIN))


def blanked(rgb: np.ndarray, outlines: Iterable[np.ndarray]) -> np.ndarray:
    """With each outline filled in the colour along it, so that nothing in it reaches the cells around."""
    for outline in outlines:
        if len(outline):
            along = np.linspace(outline, np.roll(outline, 1, axis=0), 32).reshape(-1, 2)
            outside = outline.mean(axis=0) + 1.03 * (along - outline.mean(axis=0))
            x, y = outside.clip(0, np.subtract(size_of(rgb), 1)).astype(int).T
            own = np.array(
                [
                    cv2.pointPolygonTest(outline.astype(np.float32), xy, False) < 0
                    for xy in np.c_[x, y].tolist()
                ]
            )
            colour = np.median(rgb[y, x][own] if own.any() else rgb[y, x], axis=0).tolist()
            rgb = cv2.fillPoly(rgb.copy(), [outline.round().astype(np.int32)], colour)
    return rgb
