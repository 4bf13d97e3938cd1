"""Finding runs of video frames among numbered photographs.

Two images are neighbouring frames when they follow one another by name, the scene and its objects have
moved only a little, and other images of the same classes are much further off. The last test is what
pieces under a fixed camera fail: each is as like the next as it is like any other.

A distance of 1 is a frame's width for objects, and 100 grey levels for a scene.
"""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby, pairwise, product
from statistics import median

import cv2
import numpy as np

from partsight.boxes import areas, sides
from partsight.data.splitting.descriptors import Descriptor

_NEAR = 0.3  # the greatest distance between neighbours
_STILL = 0.03  # a movement that is no more than shake, or the labeller's hand
_LOST = 0.4  # the movement of an object that has no match
_STANDING_OUT = 0.5  # of the usual distance
_STRANGERS = 7  # asked what distance is usual
_ENOUGH_EVIDENCE = 6.0  # from steps in a row: three very short ones, or several less so
_LONGEST_JOLT = 5  # steps that may fail inside a video, as when the camera swings
_MOST_OBJECTS = 64
_AHEAD = 8  # frames, among which the next should be the likest
_FILLING = 0.5  # of the frame
_SHARED_DETAIL = 0.5  # the correlation that two unrelated surfaces do not reach

# Roboflow names the frames that it cuts from "line.mp4" as "line_mp4-17".
_NAMED_FRAME = re.compile(r"(.*[._](?:mp4|mov|avi|mkv|webm))[-_]\d+", re.IGNORECASE)


class _FrameFeatures:
    def __init__(self, descriptor: Descriptor) -> None:
        self.name, self.layout = descriptor.sample.path.name, descriptor.layout
        self.classes = frozenset(descriptor.sample.labels.tolist())
        # The leftmost are much the same objects in the next frame, in whatever order they were labelled.
        order = descriptor.boxes[:, 0].argsort()
        # A box that fills the frame is in the same place in any photograph.
        kept = order[areas(descriptor.boxes)[order] < _FILLING][:_MOST_OBJECTS]
        self.thumbnail = descriptor.thumbnail
        self.boxes, self.labels = descriptor.boxes[kept], descriptor.sample.labels[kept]
        # In a crowd some object is always near by chance, so reaching the next of its class counts as lost.
        siblings = (self.labels[:, None] == self.labels) & ~np.eye(len(kept), dtype=bool)
        spacing = _lengths(self.boxes[:, None] - self.boxes).min(axis=1, where=siblings, initial=_LOST)
        self.crowding = _LOST / np.maximum(spacing, sides(self.boxes).min(axis=1) / 2).clip(1e-3, _LOST)


def find_videos(
    descriptors: Sequence[Descriptor], in_order: Sequence[int], photograph: np.ndarray
) -> list[list[int]]:
    """Each video as its photographs, first to last. `in_order` holds the images' indices sorted by name."""
    runs = [(int(number), list(images)) for number, images in groupby(in_order, photograph.__getitem__)]
    # Copies may be turned or mirrored, and any of them may be the one that shows the likeness.
    copies = [[_FrameFeatures(descriptors[index]) for index in images[:3]] for _, images in runs]
    frames = [first for first, *_ in copies]
    peers = defaultdict(list)
    for frame in frames:
        peers[frame.classes].append(frame)

    steps = [_evidence(first, second, peers[first[0].classes]) for first, second in pairwise(copies)]
    joined = [_same_named_video(first, second) for first, second in pairwise(frames)]
    for stretch in re.finditer(rf">+(?:\.{{1,{_LONGEST_JOLT}}}>+)*", _spelled(steps)):
        in_a_row = groupby(steps[slice(*stretch.span())], bool)
        if max(sum(run) for _, run in in_a_row) >= _ENOUGH_EVIDENCE:
            for step in range(*stretch.span()):
                joined[step] |= steps[step] > 0 or _same_scene(frames[step], frames[step + 1])
    spans = (slice(video.start(), video.end() + 1) for video in re.finditer(">+", _spelled(joined)))
    return [[number for number, _ in runs[span]] for span in spans if _moves_on(frames[span])]


def _moves_on(frames: list[_FrameFeatures]) -> bool:
    """Whether the next frame is often the likest of the next few, unlike stills that go round some views."""
    starts = range(0, len(frames) - _AHEAD, 1 + len(frames) // 50)
    if len(starts) < _AHEAD or _same_named_video(*frames[:2]):
        return True
    likest = [
        min(range(_AHEAD), key=lambda step: sum(_distances(frames[start], frames[start + 1 + step])))
        for start in starts
    ]
    return likest.count(0) >= 2 * len(likest) / _AHEAD  # twice as often as by chance


def _spelled(steps: Sequence[float]) -> str:
    return "".join(">" if step else "." for step in steps)


def _same_named_video(first: _FrameFeatures, second: _FrameFeatures) -> bool:
    one, other = _NAMED_FRAME.match(first.name), _NAMED_FRAME.match(second.name)
    return bool(one and other and one[1] == other[1])


def _same_scene(first: _FrameFeatures, second: _FrameFeatures) -> bool:
    return _scene_change(first, second) < _NEAR and first.classes == second.classes


def _evidence(
    first: list[_FrameFeatures], second: list[_FrameFeatures], peers: list[_FrameFeatures]
) -> float:
    """The logarithm of how many times shorter than usual a step is, or 0 if it is no step of a video."""
    alike = [_distances(*pair) for pair in product(first, second) if _scene_change(*pair) < _NEAR]
    scene, movement = min(alike, key=sum, default=(_NEAR, _LOST))
    if scene + movement > _NEAR:
        return 0
    # Without objects to follow, like brightness is no evidence: stills of one surface have that too.
    if not (len(first[0].boxes) and len(second[0].boxes)) and not _share_detail(first[0], second[0]):
        return 0
    strangers = [peer for peer in peers[:: max(1, len(peers) // _STRANGERS)] if peer is not first[0]]
    usual_scene, usual_movement = scene, _NEAR  # where there are too few to ask
    if len(strangers) >= 4:
        usual_scene = median(_scene_change(first[0], stranger) for stranger in strangers)
        usual_movement = median(_movement(first[0], stranger) for stranger in strangers)
    if scene + movement >= _STANDING_OUT * (usual_scene + usual_movement):
        return 0
    # A backdrop shared by a few photographs stands out too, but the objects on it are anywhere.
    if movement > max(_STILL, _STANDING_OUT * usual_movement):
        return 0
    pairs = [(usual_scene, scene), (usual_movement, movement)]
    return sum(max(0, math.log((usual + _STILL / 2) / (step + _STILL / 2))) for usual, step in pairs)


def _share_detail(first: _FrameFeatures, second: _FrameFeatures) -> bool:
    """Whether the middle of one picture is found anywhere in the other."""
    greys = (frame.thumbnail.astype(np.float32) for frame in (first, second))
    one, other = (cv2.blur(grey, (2, 2)) - cv2.blur(grey, (7, 7)) for grey in greys)
    margin = len(one) // 4
    middle = one[margin:-margin, margin:-margin]
    return bool(cv2.matchTemplate(other, middle, cv2.TM_CCOEFF_NORMED).max() >= _SHARED_DETAIL)


def _distances(first: _FrameFeatures, second: _FrameFeatures) -> tuple[float, float]:
    return _scene_change(first, second), _movement(first, second)


def _scene_change(first: _FrameFeatures, second: _FrameFeatures) -> float:
    return float(np.abs(first.layout - second.layout).mean()) / 100


def _movement(first: _FrameFeatures, second: _FrameFeatures) -> float:
    """How far objects are, on average, from the nearest of their class in the other image."""
    if first.classes.isdisjoint(second.classes):
        return _LOST if first.classes or second.classes else 0
    if not (len(first.boxes) and len(second.boxes)):
        return _LOST if len(first.boxes) or len(second.boxes) else 0
    same_class = first.labels[:, None] == second.labels
    offsets = second.boxes - first.boxes[:, None]

    def after(shift: np.ndarray) -> float:
        apart = (_lengths(offsets - shift) * first.crowding[:, None]).clip(max=_LOST)
        apart[~same_class] = _LOST
        return float(max(apart.min(axis=0).mean(), apart.min(axis=1).mean()) + _lengths(shift))

    movement = after(np.zeros(4))
    if min(same_class.shape) >= 5 and same_class.any():
        # On a conveyor, or under a panning camera, a crowd moves as one: by its commonest offset.
        corners = offsets[same_class][:, :2]
        _, cell, votes = np.unique(
            np.round(corners / _STILL) @ (1, 1000), return_inverse=True, return_counts=True
        )
        movement = min(movement, after(np.tile(corners[cell == votes.argmax()].mean(axis=0), 2)))
    return movement


def _lengths(offsets: np.ndarray) -> np.ndarray:
    """How far a box's two corners move, from the change in its four coordinates."""
    return np.sqrt(np.square(offsets).sum(axis=-1) / 2)
