"""The anomaly memory as a tool. A reference changes how it sees the piece, and never whether it runs."""

from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np

from partsight.geometry.difference import grid_of
from partsight.geometry.fit import Fit
from partsight.geometry.homography import size_of, transform
from partsight.geometry.pairing import upright, with_reference
from partsight.geometry.piece_finder import SECOND_PIECE, Piece
from partsight.geometry.references import Reference
from partsight.runtime.anomaly_map import AnomalyMap
from partsight.runtime.anomaly_memory import AnomalyMemory, Reading
from partsight.runtime.card import ModelCard
from partsight.runtime.frame_check import ANOTHER_SCENE
from partsight.runtime.tools.view import Findings, View

# Where the reference itself nears the limit, the limit rises so many times as fast: two good pieces'
# scores differ by less than that factor in 39 cases of 40.
ROOM, NEAR = 1.75, 0.75
OTHER_DESIGN = 0.5  # of a reference; if more is near a place over the limit, the memory knows none of it
CELL, REACH = 16, 2  # px of what the memory reads, and the cells over which one place raises the heat
NEIGHBOURS = np.ones((3, 3), np.uint8)
LOCAL_SHARE, UPRIGHT = 0.15, 10  # of the piece, and degrees
OTHER_SIZE = 0.04  # by which a piece is too large or small to be put right by a pose


class MemoryTool:
    def __init__(self, card: ModelCard, memory: AnomalyMemory) -> None:
        self.card, self.memory = card, memory
        self._remembered = card.references.remembered if card.references else ()
        self._of_reference = lru_cache(64)(self._read_reference)

    def __call__(self, view: View) -> Findings:
        """The frame is first read as it lies, which gives the same result as without a reference."""
        view = view.blanked
        if usual := view.as_trained:
            read = self.memory(usual.for_memory)
            if (read.heat.max() < 1 and read.distance < 1) or not self._blames_the_pose(usual, read):
                found = _findings(view, np.rot90(read.heat, -(view.quarters or 0)), read.distance)
                return replace(found, piece=read.piece, is_empty=read.is_empty)
        if view.design and view.design.fit.reference.sha256 in self._remembered:
            fit, shared = view.design
            heat, distance = self._in_place(view.rgb, fit)
            return _findings(view, fit.map_to_photo(heat * shared), distance * shared.min())
        assert view.fit
        return self._against_reference(view, view.fit)

    def _blames_the_pose(self, view: View, read: Reading) -> bool:
        """Whether the reference would raise this heat too, if it lay as the piece does. A size is no pose."""
        if (fit := view.fit) is None or abs(fit.stretches - 1).max() > OTHER_SIZE:
            return False
        if read.piece and _is_doubled(read.piece, fit):
            return False
        heat, covered = read.heat, fit.covered(size_of(read.heat))
        is_local = 0 < np.sum(heat >= 1) < LOCAL_SHARE * covered.sum()
        unfamiliar = np.mean(self._of_reference(fit.reference)[0] >= 1)
        if is_local and abs(fit.pose.degrees) < UPRIGHT and not unfamiliar:
            return False  # a familiar design in a familiar pose, which needs no second look
        own, distance, *_ = self.memory(with_reference(view.for_memory, fit))
        own = cv2.resize(own, size_of(heat), interpolation=cv2.INTER_NEAREST_EXACT)
        explained = unfamiliar == 1 or (heat < _limit(cv2.dilate(own, NEIGHBOURS, iterations=REACH))).all()
        return bool(distance >= 1 or (explained and (own * cv2.erode(covered, NEIGHBOURS)).max() >= 1))

    def _against_reference(self, view: View, fit: Fit) -> Findings:
        """A memory of one design cannot judge another, so its limits rise where it rejects the reference."""
        heat, distance = self._in_place(view.rgb, fit)
        own, own_distance = self._of_reference(fit.reference)
        note = (
            f"The reference is unlike the training images over {np.mean(own >= 1):.0%} of its area. "
            "There, the comparison with it is the main check for anomalies."
        )
        heat, distance = heat / _limit(own), distance / float(_limit(own_distance))
        return _findings(view, fit.map_to_photo(heat), distance, moved=True, note=note * bool(own.max() >= 1))

    def _read_reference(self, reference: Reference) -> tuple[np.ndarray, float]:
        """The most heat that the reference itself has near each place, and its distance as a whole."""
        heat, distance = self._in_place(reference.rgb, Fit.of_itself(reference))
        reach = (
            REACH * CELL * heat.shape[1] * (1 + 2 * self._margins(reference)[0]) / self.memory.card.size[0]
        )
        heat = cv2.dilate(heat, NEIGHBOURS, iterations=round(reach))
        return np.full_like(heat, heat.max()) if np.mean(heat >= 1) > OTHER_DESIGN else heat, distance

    def _in_place(self, rgb: np.ndarray, fit: Fit) -> tuple[np.ndarray, float]:
        """The heat over the reference, of the piece in its pose and light."""
        picture = upright(rgb, fit)
        margins = self._margins(fit.reference)
        heat, distance, *_ = self.memory(View(_padded(picture, margins), self.card).for_memory)
        columns, rows = grid = grid_of(fit.reference)
        across, down = (margins * grid).round().astype(int).tolist()
        heat = cv2.resize(
            heat, (columns + 2 * across, rows + 2 * down), interpolation=cv2.INTER_NEAREST_EXACT
        )
        return heat[down : down + rows, across : across + columns], distance

    def _margins(self, reference: Reference) -> np.ndarray:
        """As shares of its sides. They give a cropped reference the scale that the memory learnt."""
        limits = self.card.frame_limits
        growth = np.divide(limits.usual_size if limits else reference.size, reference.size)
        return (growth / min(1, growth.min()) - 1) / 2


def _is_doubled(piece: Piece, fit: Fit) -> bool:
    """Whether the found piece, or another thing as large, lies beside the located one."""
    covered, large = fit.covered(size_of(piece.strays)) > 0, piece.strays >= SECOND_PIECE
    last = np.subtract(size_of(covered), 1)
    x, y = (transform(piece.to_frame, np.array([0.5, 0.5])).clip(0, 1) * last).astype(int)
    return bool(not covered[y, x] or np.sum(large & ~covered) > np.sum(large & covered))


def _padded(picture: np.ndarray, margins: np.ndarray) -> np.ndarray:
    """With its edges' colours, blurred: streaks or a mirror image would be anomalies themselves."""
    across, down = (margins * size_of(picture)).round().astype(int).tolist()
    if not (across or down):
        return picture
    padded = cv2.copyMakeBorder(picture, down, down, across, across, cv2.BORDER_REPLICATE)
    padded = cv2.blur(padded, (max(padded.shape) // 12 | 1,) * 2)
    padded[down : down + len(picture), across : across + picture.shape[1]] = picture
    return padded


def _limit(own: np.ndarray | float) -> np.ndarray:
    return np.maximum(1 + ROOM * (own - NEAR), 1)


def _findings(view: View, heat: np.ndarray, distance: float, moved: bool = False, note: str = "") -> Findings:
    reason = f"{ANOTHER_SCENE}: it is {distance:.2f} times as far from them as is allowed."
    anomalies = AnomalyMap(np.ascontiguousarray(heat), view.size)
    return Findings(None, anomalies, reason if distance >= 1 else None, moved, note or None)
