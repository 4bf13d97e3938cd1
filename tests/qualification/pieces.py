"""Pictures of pieces for the fake model, each unlike the others."""

import cv2
import numpy as np

from partsight.images import save_image
from tests.runtime.fake_model import picture
from tests.training.shapes import sample

SURE, FAINT, UNSEEN = 255, 77, 0  # a bolt's green, against a threshold of 128
NO_BOLTS = '[[rule]]\nlabel = "bolt"\nmax = 0'
TWO_NUTS = '[[rule]]\nlabel = "nut"\ncount = 2'


def piece(folder, name, seed, green=None, labelled=True, nuts=()):
    """Its blue, which the fake model ignores, tells it from other pieces. `nuts` has the red of each."""
    cells = {(2 * column, 4): (red, 0) for column, red in enumerate(nuts)}
    rgb = picture(cells | ({} if green is None else {(2, 2): (0, green)}))
    rgb[..., 2] = cv2.resize(np.random.default_rng(seed).integers(0, 256, (3, 5), np.uint8), (160, 96))
    save_image(folder / name, rgb)
    boxes = [(32, 32, 48, 48)] if green is not None and labelled else []
    return sample(boxes, [1] * len(boxes), (160, 96), folder / name)


def with_bolts(folder, greens, first_seed=0):
    return [piece(folder, f"{seed}x.png", seed, green) for seed, green in enumerate(greens, first_seed)]


def with_nuts(folder, reds, first_seed=0):
    return [piece(folder, f"{seed}x.png", seed, nuts=nuts) for seed, nuts in enumerate(reds, first_seed)]


def counts(figures, *names):
    return [(figures[name]["count"], figures[name]["of"]) for name in names]
