"""Plates in a fixture, which differ a little from one to the next."""

import cv2
import numpy as np

from partsight.images import save_image
from partsight.training.listener import Listener

STAIN = np.array([100, 60, 124, 84])


class Heard(Listener):
    text = ""

    def say(self, sentence):
        self.text += f"{sentence} "


def plate(seed, *, stain=None, at=STAIN):
    rng = np.random.default_rng(seed)
    rgb = cv2.resize(rng.normal((150, 140, 110), 3, (32, 40, 3)), (160, 128), interpolation=cv2.INTER_CUBIC)
    for x, y in (36, 32), (124, 32), (36, 96):
        cv2.circle(rgb, np.add((x, y), rng.integers(-2, 3, 2)).tolist(), 11, (60, 60, 70), -1)
    if stain:
        cv2.circle(rgb, ((at[:2] + at[2:]) // 2).tolist(), 12, stain, -1)
    return (rgb + rng.normal(0, 1.5, rgb.shape)).clip(0, 255).astype(np.uint8)


def write_plates(folder, seeds, **options):
    for seed in seeds:
        save_image(folder / f"p{seed}x.png", plate(seed, **options))
    return folder
