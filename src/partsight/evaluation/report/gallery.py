"""Cropped pictures of mistakes."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np

from partsight.data.dataset import Dataset
from partsight.data.splitting.groups import indices_by
from partsight.evaluation.mistakes import Mistake
from partsight.images import data_address, decoding_threads, read_rgb
from partsight.runtime.preprocessing import region

SIDE = 176
CONTEXT = 2.2  # the crop's side, in lengths of the box
MOST_PIXELS = 300_000_000  # decoded for one report
LABELLED, FOUND = (40, 200, 255), (255, 150, 20)


def pictures(dataset: Dataset, mistakes: Sequence[Mistake], bit_depth: int) -> list[str | None]:
    """A data address for each mistake, but for the last ones in a set of huge images."""
    by_image = indices_by(each.image for each in mistakes)
    pixels = [dataset.samples[image].width * dataset.samples[image].height for image in by_image]
    images = list(by_image)[: int(np.searchsorted(np.cumsum(pixels), MOST_PIXELS)) + 1]

    def crops(image: int) -> dict[int, str]:
        rgb = read_rgb(dataset.samples[image].path, bit_depth)
        return {row: _crop(rgb, mistakes[row]) for row in by_image[image]}

    with ThreadPoolExecutor(decoding_threads(max(pixels, default=1))) as pool:
        made = {row: address for each in pool.map(crops, images) for row, address in each.items()}
    return [made.get(row) for row in range(len(mistakes))]


def _crop(rgb: np.ndarray, mistake: Mistake) -> str:
    drawn = [(mistake.labelled_box, LABELLED), (mistake.found_box, FOUND)]
    boxes = [(box, colour) for box, colour in drawn if box is not None]
    first, size = boxes[0][0], np.array(rgb.shape[1::-1])
    window = int(np.clip(CONTEXT * (first[2:] - first[:2]).max(), min(48, size.max()), size.max()))
    corner = ((first[:2] + first[2:] - window) / 2).clip(0, np.maximum(size - window, 0)).astype(int)
    method = cv2.INTER_AREA if window > SIDE else cv2.INTER_CUBIC
    crop = cv2.resize(region(rgb, corner, (window, window)), (SIDE, SIDE), interpolation=method)
    for box, colour in boxes:
        left, top, right, bottom = (
            ((box - np.tile(corner, 2)) * SIDE / window).clip(-9, SIDE + 9).round().astype(int)
        )
        cv2.rectangle(crop, (left - 2, top - 2), (right + 1, bottom + 1), colour, 2)
    return data_address(crop)
