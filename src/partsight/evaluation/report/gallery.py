"""Pictures of places in photographs, each close up and in the whole view."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import TypeVar

import cv2
import numpy as np

from partsight.data.dataset import Sample
from partsight.data.side_by_side import side_by_side
from partsight.data.splitting.groups import indices_by
from partsight.drawing.boxes import Colour
from partsight.images import data_address, read_rgb
from partsight.runtime.preprocessing import region

Item = TypeVar("Item")

LISTED = 1000  # entries of one gallery
SIDE = 176
CONTEXT = 2.2  # the crop's side, in lengths of the box
LEAST_WINDOW = 48
MOST_PIXELS = 300_000_000  # decoded for one report
LABELLED, FOUND, WINDOW = (40, 200, 255), (255, 150, 20), (255, 40, 160)


@dataclass(frozen=True)
class Entry:
    caption: str
    image: str
    place: str = ""
    views: dict[str, str] = field(default_factory=dict)  # a data address for each name


@dataclass(frozen=True)
class Gallery:
    title: str
    count: int
    entries: list[Entry]


def galleries(
    kinds: dict[str, list[Item]],
    shown: int,
    sample_of: Callable[[Item], Sample],
    entry: Callable[[Item, np.ndarray | None], Entry],
    bit_depth: int,
) -> list[Gallery]:
    """A gallery for each kind that has items. `entry` gets the photograph for the first `shown` of each."""
    # The worst of every kind first, in case not all can be pictured.
    ranks = zip_longest(*(items[:shown] for items in kinds.values()))
    wanted = [item for rank in ranks for item in rank if item is not None]
    by_sample = indices_by(map(sample_of, wanted))
    pixels = [sample.width * sample.height for sample in by_sample]
    samples = list(by_sample)[: int(np.searchsorted(np.cumsum(pixels), MOST_PIXELS)) + 1]

    def entries(sample: Sample) -> dict[int, Entry]:
        rgb = read_rgb(sample.path, bit_depth)
        return {id(wanted[row]): entry(wanted[row], rgb) for row in by_sample[sample]}

    pictured = {key: made for each in side_by_side(entries, samples) for key, made in each.items()}
    return [
        Gallery(title, len(items), [pictured.get(id(item)) or entry(item, None) for item in items[:LISTED]])
        for title, items in kinds.items()
        if items
    ]


def place_of(box: np.ndarray) -> str:
    return "{:.0f}, {:.0f}".format(*(box[:2] + box[2:]) / 2)


def window_around(box: np.ndarray, rgb: np.ndarray, context: float = CONTEXT) -> np.ndarray:
    """A square of whole pixels with the box and its surroundings, inside the picture as far as it can be."""
    size = np.array(rgb.shape[1::-1])
    length = (box[2:] - box[:2]).max()
    side = int(max(min(max(context * length, LEAST_WINDOW), size.min()), min(length, size.max())))
    corner = ((box[:2] + box[2:] - side) / 2).clip(0, np.maximum(size - side, 0)).astype(int)
    return np.concatenate([corner, corner + side])


def close_up(rgb: np.ndarray, window: np.ndarray, boxes: Sequence[tuple[np.ndarray, Colour]] = ()) -> str:
    crop = fitted(region(rgb, window[:2], window[2:] - window[:2]))
    scale = SIDE / (window[2] - window[0])
    return outlined(crop, [((box - np.tile(window[:2], 2)) * scale, colour) for box, colour in boxes])


def whole_view(rgb: np.ndarray, window: np.ndarray) -> str:
    small = fitted(rgb)
    return outlined(small, [(window * small.shape[1] / rgb.shape[1], WINDOW)])


def fitted(rgb: np.ndarray, side: int = SIDE) -> np.ndarray:
    """A copy whose long side is `side`."""
    step = max(1, max(rgb.shape[:2]) // (4 * side))  # averaging all of 20 megapixels would look no better
    scale = side / max(rgb.shape[:2])
    size = [max(1, round(length * scale)) for length in rgb.shape[1::-1]]
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    return cv2.resize(rgb[::step, ::step], size, interpolation=method)


def outlined(picture: np.ndarray, boxes: Sequence[tuple[np.ndarray, Colour]]) -> str:
    for box, colour in boxes:
        # Just outside the box, so as to hide none of it, but never outside the picture.
        corners = np.add(box.reshape(2, 2), [[-2], [1]]).clip(0, np.subtract(picture.shape[1::-1], 1))
        near, far = corners.round().astype(int).tolist()
        cv2.rectangle(picture, near, far, colour, 2)
    return data_address(picture)
