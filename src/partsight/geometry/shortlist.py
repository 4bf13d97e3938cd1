"""Which of many references are worth trying, judged from their thumbnails alone."""

from collections import defaultdict
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from partsight.geometry.homography import Size, resizing, sample, scaling, shifting, size_of, turning
from partsight.geometry.pyramid import Pyramid, level_near
from partsight.geometry.references import THUMBNAIL, Reference, thumbnail_of

SIDE = 16  # cells across a reference, when it is tried in every pose
REACH = 4  # cells by which it is shifted each way
ANGLES = range(0, 360, 10)


class Shortlist:
    def __init__(self, references: Sequence[Reference]) -> None:
        self._references = references
        self._sizes = np.array([each.size for each in references])
        self._upright = _unit(np.array([_flattened(each.thumbnail, 9).ravel() for each in references]))
        small = (
            cv2.resize(each.thumbnail, (SIDE, SIDE), interpolation=cv2.INTER_AREA) for each in references
        )
        self._small = _unit(np.array([_flattened(each, 7).ravel() for each in small]))
        self._alike_in_size: dict[tuple[int, ...], list[int]] = defaultdict(list)
        for index, steps in enumerate((np.log(self._sizes) / 0.06).round().astype(int)):
            self._alike_in_size[tuple(steps)].append(index)

    def in_place(self, photo: Pyramid) -> list[tuple[float, Reference]]:
        """The few references that are most like the photograph as it lies, with their correlations."""
        thumbnail = thumbnail_of(photo[level_near(photo.size, 5 * THUMBNAIL)])
        scores = np.einsum("nd,d->n", self._upright, _unit(_flattened(thumbnail, 9).ravel()))
        stretch = self._sizes[:, 0] / self._sizes[:, 1] * photo.size[1] / photo.size[0]
        return self._best(np.where(abs(stretch - 1) < 0.02, scores, 0))

    def in_any_pose(self, photo: Pyramid) -> list[tuple[float, Reference]]:
        """The likeliest references at any angle, and up to a quarter of their size off centre."""
        scores = np.zeros(len(self._references))
        for members in self._alike_in_size.values():
            poses = _poses(photo, self._references[members[0]].size)
            for start in range(0, len(members), 512):
                some = members[start : start + 512]
                scores[some] = (self._small[some] @ poses.T).max(axis=1)
        return self._best(scores)

    def _best(self, scores: np.ndarray) -> list[tuple[float, Reference]]:
        order = np.argsort(-scores, kind="stable")[:12]
        return [(float(scores[index]), self._references[index]) for index in order if scores[index] > 0]


def _poses(photo: Pyramid, size: Size) -> np.ndarray:
    """What a reference of this size would cover at each angle and shift, one row for each."""
    level = level_near(size, 2 * SIDE)
    grey = cv2.GaussianBlur(photo[level].astype(np.float32), (3, 3), 0.6)
    across = SIDE + 2 * REACH
    to_centre = resizing(photo.size, size_of(grey)) @ shifting(*np.divide(photo.size, 2))
    from_cells = scaling(*np.divide(size, SIDE)) @ shifting(-across / 2, -across / 2)
    views = [
        _flattened(sample(grey, to_centre @ turning(a) @ from_cells, (across, across)), 7) for a in ANGLES
    ]
    return _unit(sliding_window_view(np.array(views), (SIDE, SIDE), axis=(1, 2)).reshape(-1, SIDE**2))


def _flattened(grey: np.ndarray, window: int) -> np.ndarray:
    """The picture without shading, and blurred so that half a cell's shift matters little."""
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (3, 3), 0.6)
    return smooth - cv2.blur(smooth, (window, window), borderType=cv2.BORDER_REPLICATE)


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.sqrt(np.einsum("...d,...d->...", rows, rows) + 1e-3)[..., None]
