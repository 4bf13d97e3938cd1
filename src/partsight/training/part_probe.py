"""Which classes the good pieces hold, although nobody has labelled them there.

A good board has no open circuit, so all of it is background. A good assembly has its four screws, which
must not be taught as background. The pictures tell the cases apart: a linear probe on the backbone's
features learns each class from a few labelled images, and then searches the good pieces for it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from partsight.boxes import centres
from partsight.data.dataset import Dataset, Sample, varied_first
from partsight.images import read_rgb
from partsight.runtime.preprocessing import Preprocessing

LEAST_PRESENCE = 0.2  # of the labelled images; a rarer class is no part of a good piece
MOST_PIXELS, LEAST_IMAGES, MOST_IMAGES = 5_000_000, 3, 16  # of labelled frames, and of good ones
STRIDE, TILE = 8, 1024  # px
STANDING_OUT, ABOVE_BACKGROUND = 1.4, 1.25  # times the background's best score
SHRINKAGE = 0.1  # of the mean variance, which steadies the covariance


class _Frame(NamedTuple):
    features: Tensor  # (rows, columns, channels)
    boxes: np.ndarray  # in cells
    labels: np.ndarray

    def at_objects(self, label: int) -> Tensor:
        last = np.array(self.features.shape[1::-1]) - 1
        columns, rows = np.minimum(centres(self.boxes[self.labels == label]).astype(int), last).T
        return self.features[rows, columns]

    def covered(self, boxes: np.ndarray, margin: int) -> Tensor:
        mask = torch.zeros(self.features.shape[:2], dtype=torch.bool)
        for left, top, right, bottom in boxes.astype(int):
            mask[max(0, top - margin) : bottom + margin + 1, max(0, left - margin) : right + margin + 1] = (
                True
            )
        return mask


def parts_in_good_pieces(
    train: Dataset, preprocessing: Preprocessing, backbone: nn.Module
) -> tuple[str, ...]:
    good = [sample for sample in train.samples if not sample.labelled]
    if not good:
        return ()
    marked = [sample.with_objects(~sample.crowd) for sample in train.samples if not sample.crowd.all()]
    held = {label for sample in marked if sample.truth == "good" for label in sample.labels.tolist()}
    counts = np.array([np.bincount(sample.labels, minlength=len(train.classes)) for sample in marked])
    presence = (counts > 0).mean(axis=0)
    abundant = (presence >= 0.9) & (np.median(counts, axis=0) >= 2)
    # What only faulty pieces are known to have, as with masks of defects, needs more than a likeness.
    elsewhere = counts[[sample.truth != "faulty" for sample in marked]].any(axis=0)
    possible = (presence >= LEAST_PRESENCE) & (elsewhere | abundant)
    if candidates := set(np.flatnonzero(possible).tolist()) - held:
        labelled = _frames(varied_first(train.with_samples(marked)).samples, preprocessing, backbone)
        pieces = _frames(varied_first(train.with_samples(good)).samples, preprocessing, backbone)
        probe = _Probe(labelled)
        held |= {label for label in candidates if probe.finds(label, pieces, abundant=abundant[label])}
    return tuple(train.classes[label] for label in sorted(held))


class _Probe:
    """Linear discriminants of each class against the labelled images' background."""

    def __init__(self, frames: list[_Frame]) -> None:
        self.frames = frames
        cells = torch.cat([frame.features[::2, ::2].flatten(0, 1) for frame in frames])
        covariance = cells.T.cov()
        ridge = (SHRINKAGE * covariance.diag().mean() + 1e-9) * torch.eye(len(covariance))
        self.centre, self.precision = cells.mean(dim=0), torch.linalg.inv(covariance + ridge)
        self.means = {
            label: self._mean(label, frames)
            for label in {*np.concatenate([f.labels for f in frames]).tolist()}
        }

    def finds(self, label: int, pieces: list[_Frame], *, abundant: bool) -> bool:
        """Whether most of the pieces hold the class. `abundant`: nearly every labelled image has several."""
        holding = [frame for frame in self.frames if label in frame.labels]
        if len(holding) < 2:
            return abundant
        on, off = np.array([self._peaks(label, frame, holding) for frame in holding]).T
        least, usual = np.percentile([self._best(label, piece) for piece in pieces], [25, 50])
        if np.median(on) > STANDING_OUT * np.median(off):
            # What is in only half of the pieces may be a look-alike, if the labelled images have some too.
            limit = (np.median(on) + np.median(off)) / 2
            return bool(least > limit or usual > max(limit, np.percentile(off, 90)))
        # The class does not stand out, as where many of its objects were left without a label.
        return bool(abundant and usual >= max(np.percentile(on, 25), ABOVE_BACKGROUND * np.median(off)))

    def _peaks(self, label: int, frame: _Frame, holding: list[_Frame]) -> tuple[float, float]:
        """The best scores on the class's objects and away from all objects, learnt from the other frames."""
        scores = self._scores(frame, self._mean(label, [other for other in holding if other is not frame]))
        away = scores[~frame.covered(frame.boxes, margin=1)]
        on = scores[frame.covered(frame.boxes[frame.labels == label], margin=0)]
        return float(on.max()), float(away.max()) if len(away) else 0.0

    def _best(self, label: int, piece: _Frame) -> float:
        """The best peak that is not more like another class, as a sound screw is beside "bent screw"."""
        scores = self._scores(piece, self.means[label])
        peaks = scores == functional.max_pool2d(scores[None], 5, stride=1, padding=2)[0]
        offsets = piece.features[peaks][:, None] - self.centre - torch.stack([*self.means.values()])
        nearest = (offsets @ self.precision * offsets).sum(dim=2).argmin(dim=1)
        return max(scores[peaks][nearest == [*self.means].index(label)].tolist(), default=0.0)

    def _mean(self, label: int, frames: list[_Frame]) -> Tensor:
        return torch.cat([frame.at_objects(label) for frame in frames]).mean(dim=0) - self.centre

    def _scores(self, frame: _Frame, mean: Tensor) -> Tensor:
        """0 for the mean of all cells, and 1 for the class's."""
        weights = self.precision @ mean
        return (frame.features @ weights - self.centre @ weights) / (mean @ weights).clamp(min=1e-9)


@torch.no_grad()
def _frames(samples: Sequence[Sample], preprocessing: Preprocessing, backbone: nn.Module) -> list[_Frame]:
    frames: list[_Frame] = []
    pixels, training = 0, backbone.training
    backbone.eval()
    for sample in samples[:MOST_IMAGES]:
        if pixels > MOST_PIXELS and len(frames) >= LEAST_IMAGES:
            break
        rgb = torch.tensor(preprocessing.apply(read_rgb(sample.path, preprocessing.bit_depth)))
        pixels += rgb.shape[0] * rgb.shape[1]
        rows = [
            torch.cat([_features(tile, backbone) for tile in _pieces(strip, 1)], dim=1)
            for strip in _pieces(rgb, 0)
        ]
        boxes = sample.boxes * preprocessing.stretch(sample.width, sample.height) / STRIDE
        frames.append(_Frame(torch.cat(rows), boxes, sample.labels))
    backbone.train(training)
    return frames


def _pieces(rgb: Tensor, axis: int) -> tuple[Tensor, ...]:
    """Cut along one axis, so that a large frame takes bounded memory. No piece is a sliver."""
    return rgb.tensor_split(list(range(TILE, rgb.shape[axis] - TILE // 4, TILE)), dim=axis)


def _features(tile: Tensor, backbone: nn.Module) -> Tensor:
    grid = [-(-side // STRIDE) for side in tile.shape[:2]]
    stem = next(layer for layer in backbone.modules() if isinstance(layer, nn.Conv2d))
    batch = tile.repeat(
        1, 1, 1, stem.in_channels // 3
    )  # a paired backbone sees the piece as its own reference
    maps = [functional.interpolate(each, grid, mode="bilinear") for each in backbone(batch)[:2]]
    return torch.cat(maps, dim=1)[0].permute(1, 2, 0)
