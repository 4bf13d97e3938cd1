"""Which flips and quarter turns keep every label true.

A turned nut is a nut. But a turned "arrow-left" is an "arrow-up", and where every labelled diode has its
band on the left, a turned one is a fault. The labels tell the cases apart. One set of flips serves all
crops, since a crop without labels may hold a reversed part, which a flip would put right.
"""

from collections.abc import Collection, Sequence
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from partsight.boxes import sides
from partsight.images.flips import ALL_FLIPS, Flip
from partsight.training.batches.image_store import ImageStore

MIRRORING = (Flip(), Flip(horizontal=True))

EXAMPLES_PER_CLASS = 32
LEAST_EXAMPLES = 4
MOST_PIXELS = 300_000_000  # decoded for this, unless the classes' least examples take more
COARSE_SIDE, FINE_SIDE = 16, 48  # px of the patches that compare classes, and that show a small mark
SLACK = 0.08  # in correlation, for boxes drawn a pixel or two off
LEAST_MARK = 16  # grey levels by which a flip must change the typical object somewhere
MOST_SHIFT = 0.12  # of a box's side
FOLDS = 4
AGREEMENT = 0.9  # the share of a class's objects that stands for all, as some labels are careless
LEAST_ELONGATION = 1.2
ALIKE = 0.7  # the correlation from which two objects may be copies of one part


class Facing(NamedTuple):
    """How the objects of one class face."""

    changed_by: tuple[Flip, ...]  # the flips after which its objects no longer face their one way
    distinct: bool  # its objects are copies of one part, which no flip makes like another class


class Orientation(NamedTuple):
    flips: tuple[Flip, ...]  # safe, also one after another
    facings: dict[int, Facing]  # by label, of the classes that face one way


class _Patches(NamedTuple):
    """Pictures of some objects of one class."""

    squares: list[np.ndarray]  # with their surroundings, so that the shape counts
    padded: np.ndarray  # (N, S, S, 3) the boxes and a margin, warped to squares
    margin: int
    aspects: np.ndarray  # width over height
    images: np.ndarray

    @property
    def boxes(self) -> np.ndarray:
        return self.padded[:, self.margin : -self.margin, self.margin : -self.margin]


def find_orientation(
    frames: ImageStore,
    wanted: tuple[Flip, ...] = ALL_FLIPS,
    loose: Collection[int] = (),
    copies: Collection[Path] = (),
) -> Orientation:
    """The safe flips. The `loose` classes have no right way round, however their examples lie.

    `copies` are the images that repeat another.
    """
    classes = _patches(frames, copies)
    facings = {
        label: Facing(changed_by, _is_distinct(label, classes))
        for label, patches in classes.items()
        if label not in loose
        and len(patches.images) >= LEAST_EXAMPLES
        and (changed_by := tuple(flip for flip in wanted if _changes_facing(patches, flip)))
    }
    unsafe = {flip for facing in facings.values() for flip in facing.changed_by}
    unsafe |= _swapping_classes(classes, wanted)
    return Orientation(largest_group([flip for flip in wanted if flip not in unsafe]), facings)


def largest_group(flips: Sequence[Flip]) -> tuple[Flip, ...]:
    """The largest set of these flips that is closed under composition: mining flips a crop twice."""
    probe = np.arange(4).reshape(2, 2)
    for size in 8, 4, 2:
        for group in combinations(flips, size):
            results = {second.image(first.image(probe)).tobytes() for first in group for second in group}
            if results == {flip.image(probe).tobytes() for flip in group}:
                return group
    return (Flip(),)


def _changes_facing(patches: _Patches, flip: Flip) -> bool:
    wide, tall = patches.aspects > LEAST_ELONGATION, patches.aspects < 1 / LEAST_ELONGATION
    if flip.transpose and max(wide.mean(), tall.mean()) >= AGREEMENT:
        return True
    differences = patches.boxes - np.stack([flip.image(patch) for patch in patches.boxes])
    folds, showing = np.arange(len(differences)) % FOLDS, 0
    # Each object is tested on a mark found without it, or any few objects would seem to share one.
    for fold in range(FOLDS):
        mark = _mark(np.median(patches.padded[folds != fold], axis=0), patches.margin, flip)
        evidence = (differences[folds == fold] * mark).sum(axis=(1, 2, 3))
        showing += int((evidence > np.square(mark).sum() / 2).sum())
    return showing >= AGREEMENT * len(differences)


def _mark(padded: np.ndarray, margin: int, flip: Flip) -> np.ndarray:
    """What a flip changes that no small shift explains, since boxes are often off all one way."""
    typical, flipped = padded[margin:-margin, margin:-margin], np.ascontiguousarray(flip.image(padded))
    left, top = cv2.minMaxLoc(cv2.matchTemplate(flipped, typical, cv2.TM_SQDIFF))[2]
    near, window = np.ones((3, 3), np.uint8), np.s_[top : top + len(typical), left : left + len(typical)]
    change = typical - typical.clip(cv2.erode(flipped, near)[window], cv2.dilate(flipped, near)[window])
    return change * (np.abs(change) >= LEAST_MARK)


def _is_distinct(label: int, classes: dict[int, _Patches]) -> bool:
    boxes = classes[label].boxes
    if np.median(_describe(list(boxes)) @ _describe([np.median(boxes, axis=0)]).T) < ALIKE:
        return False
    typical = np.median(classes[label].squares, axis=0)
    turned = _describe([flip.image(typical) for flip in ALL_FLIPS])
    others = (_describe(patches.squares) for other, patches in classes.items() if other != label)
    return all(np.median((squares @ turned.T).max(axis=1)) < ALIKE for squares in others)


def _swapping_classes(classes: dict[int, _Patches], flips: tuple[Flip, ...]) -> set[Flip]:
    """The flips that make the objects of one class look like another class."""
    if len(classes) < 2:
        return set()
    squares = [square for patches in classes.values() for square in patches.squares]
    labels = np.repeat(list(classes), [len(patches.images) for patches in classes.values()])
    images = np.concatenate([patches.images for patches in classes.values()])
    known = _describe(squares)

    def nearest(flip: Flip) -> tuple[np.ndarray, np.ndarray]:
        """The class of the example from another image that each flipped one is most like, and how far."""
        distances = 1 - _describe([flip.image(square) for square in squares]) @ known.T
        distances[images[:, None] == images] = 2
        return labels[distances.argmin(axis=1)], distances.min(axis=1)

    usual_class, usual_distance = nearest(Flip())

    def confuses(flip: Flip) -> bool:
        flipped_class, flipped_distance = nearest(flip)
        for label in classes:
            own = labels == label
            if own.sum() >= LEAST_EXAMPLES and np.mean(usual_class[own] == label) >= 0.75:
                # It must fit one other class as well as it fitted its own. Mere look-alikes scatter.
                close = flipped_distance[own] <= 2 * np.median(usual_distance[own]) + SLACK
                landed = flipped_class[own][close]
                if np.bincount(landed[landed != label]).max(initial=0) >= own.sum() / 2:
                    return True
        return False

    return set(filter(confuses, flips))


def _patches(frames: ImageStore, copies: Collection[Path]) -> dict[int, _Patches]:
    rng = np.random.default_rng(0)
    affordable = MOST_PIXELS // (frames.pixels.mean() * len(frames.objects_by_class))
    count = int(np.clip(affordable, LEAST_EXAMPLES, EXAMPLES_PER_CLASS))
    is_first = np.array([sample.path not in copies for sample in frames.samples])

    def independent(objects: np.ndarray) -> np.ndarray:
        """The objects outside copies, if enough. Copies would make classes that look alike seem distinct."""
        firsts = objects[is_first[objects[:, 0]]]
        return firsts if len(np.unique(firsts[:, 0])) >= LEAST_EXAMPLES else objects

    return {
        label: _cut_out(frames, rng.permutation(independent(objects))[:count])
        for label, objects in enumerate(frames.objects_by_class)
        if len(objects)
    }


def _cut_out(frames: ImageStore, objects: np.ndarray) -> _Patches:
    images = objects[:, 0]
    boxes = np.array([frames.boxes[image][row] for image, row in objects])
    sizes = sides(boxes).round().clip(min=2).astype(int)
    side = int(np.clip(np.median(sizes.min(axis=1)), 4, FINE_SIDE))  # so that a pixel is no less than one
    margin = max(1, round(MOST_SHIFT * side))
    squares, warped, whole_side = [], [], side + 2 * margin
    for whole, box, size in zip(frames.examples(images), boxes, sizes.tolist(), strict=True):
        centre = tuple((box[:2] + box[2:]) / 2 - 0.5)
        piece = np.ascontiguousarray(whole.pixels[..., :3])
        square = cv2.getRectSubPix(piece, (max(size), max(size)), centre)
        squares.append(cv2.resize(square, (COARSE_SIDE, COARSE_SIDE), interpolation=cv2.INTER_AREA))
        around = cv2.getRectSubPix(piece, [round(each * whole_side / side) for each in size], centre)
        warped.append(cv2.resize(around, (whole_side, whole_side), interpolation=cv2.INTER_AREA))
    patches = np.array(warped, np.float32)
    patches -= patches.mean(axis=(1, 2), keepdims=True)
    return _Patches(squares, patches, margin, sizes[:, 0] / sizes[:, 1], images)


def _describe(patches: Sequence[np.ndarray]) -> np.ndarray:
    """Unit vectors whose products are correlations, so that brightness and contrast do not count."""
    vectors = np.array(patches, np.float32).reshape(len(patches), -1)
    vectors -= vectors.mean(axis=1, keepdims=True)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6)
