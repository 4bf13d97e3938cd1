"""One synthetic workpiece: a plate, its parts, the light on them and the camera's own marks."""

from collections.abc import Collection
from dataclasses import dataclass

import cv2
import numpy as np

from partsight.data.synthetic import parts, textures, tracing
from partsight.data.synthetic.plate import draw_plate
from partsight.data.synthetic.shapes import KINDS
from partsight.data.synthetic.textures import HEIGHT, WIDTH

CLASSES = tuple(KINDS)
GAP = 12  # the least distance between two parts' boxes, in pixels
RUST = 0.2, 0.045, 0.012  # in linear light


@dataclass(frozen=True, eq=False)
class Workpiece:
    rgb: np.ndarray  # (600, 800, 3) uint8
    boxes: np.ndarray  # (N, 4) float64 corners, on whole pixels
    labels: np.ndarray  # (N,) int64 indices into CLASSES


def draw_piece(
    seed: int | tuple[int, ...] = 0, *, bare: bool = False, without: Collection[str] = (), rusty: bool = False
) -> Workpiece:
    """Draw a plate with parts of every class but those it is `without`, or with none if `bare`.

    A `rusty` one has a stain, which no class names. A seed always gives the same plate.
    """
    rng = np.random.default_rng(seed)
    # Streams of their own, so that a bare plate is the same plate under the same light.
    plate_rng, parts_rng, camera_rng, rust_rng = rng.spawn(4)
    lamp = int(rng.integers(len(tracing.LAMPS)))
    plate = draw_plate(plate_rng, lamp)
    fitted = [] if bare else _lay_out(plate.flat, parts_rng, without)
    if rusty:
        _rust(plate.picture, plate.flat, rust_rng)
    for part in fitted:
        parts.cast_shadow(plate.picture, part, lamp)
    for part in fitted:
        parts.paint(plate.picture, part, lamp, plate.colour, parts_rng)
    return Workpiece(
        _photograph(plate.picture, camera_rng),
        np.array([part.box for part in fitted], np.float64).reshape(-1, 4),
        np.array([CLASSES.index(part.kind) for part in fitted], np.int64),
    )


def _lay_out(flat: np.ndarray, rng: np.random.Generator, without: Collection[str]) -> list[parts.Part]:
    """Place parts at random, so that where one lies says nothing of what it is."""
    free = flat.copy()
    fitted = []
    for kind in (*CLASSES, *rng.choice(CLASSES, rng.integers(3, 9)).tolist()):
        if kind in without:
            continue
        variant = int(rng.integers(tracing.VARIANTS))
        width, height = parts.random_size(kind, variant, rng)
        for left, top in rng.integers(GAP, (WIDTH - width - GAP, HEIGHT - height - GAP), (200, 2)).tolist():
            right, bottom = left + width, top + height
            if free[top:bottom, left:right].all():
                free[top - GAP : bottom + GAP, left - GAP : right + GAP] = False
                fitted.append(parts.Part(kind, variant, (left, top, right, bottom)))
                break
    return fitted


def _rust(picture: np.ndarray, flat: np.ndarray, rng: np.random.Generator) -> None:
    """A ragged, flaky patch somewhere on the flat of the plate."""
    middle = rng.choice(np.argwhere(cv2.erode(flat.astype(np.uint8), np.ones((41, 41), np.uint8))))
    y, x = np.ogrid[:HEIGHT, :WIDTH]
    reach = np.hypot(y - middle[0], x - middle[1]) / rng.uniform(55, 75)
    reach += 0.2 * textures.clouds(rng, 40, 12, 4)
    depth = (4 * (1 - reach)).clip(0, 0.92) * flat
    picture += depth * (np.reshape(RUST, (3, 1, 1)) * np.exp(0.5 * textures.clouds(rng, 9, 3)) - picture)


def _photograph(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    light = _uneven_light(rng)
    warmth = float(rng.normal(0, 0.03))
    channels = []
    for channel, balance in zip(picture, (1 + warmth, 1, 1 - warmth), strict=True):
        exposed = cv2.GaussianBlur(channel * light, (3, 3), 0.45) * balance
        # A soft shoulder, as a camera has, and then a gamma of 2.
        tone = np.sqrt(1 - np.exp(-1.5 * exposed.clip(min=0)))
        channels.append(cv2.addWeighted(tone, 258, textures.grain(rng), 1.4, -3, dtype=cv2.CV_8U))
    return cv2.merge(channels)


def _uneven_light(rng: np.random.Generator) -> np.ndarray:
    """The lens's fall-off, and often a patch of glare or the shadow of a machine's arm."""
    y, x = np.mgrid[-0.75:0.75:60j, -1:1:80j]
    light = rng.uniform(0.8, 1.25) * (1 - 0.25 * (x**2 + y**2))
    if rng.random() < 0.6:
        glare_x, glare_y = rng.uniform(-0.6, 0.6, 2)
        light *= 1 + rng.uniform(0.8, 1.9) * np.exp(-((x - glare_x) ** 2 + (y - glare_y) ** 2) / 0.07)
    if rng.random() < 0.6:
        angle = rng.uniform(0, 2 * np.pi)
        from_middle = abs(x * np.cos(angle) + y * np.sin(angle) - rng.uniform(0.3, 0.8))
        covered = 0.5 - 0.5 * np.tanh((from_middle - rng.uniform(0.12, 0.4)) / rng.uniform(0.03, 0.1))
        light *= 1 - rng.uniform(0.45, 0.75) * covered
    return cv2.resize(light.astype(np.float32), (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
