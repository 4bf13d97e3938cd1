"""Drawn pieces in a fixture, which should hold four diodes with their bands on the left."""

from pathlib import Path

import cv2
import numpy as np

from benchmarks.inputs.spoil import noisy

SIDE = 256
CENTRES = np.array([(60, 60), (190, 70), (70, 190), (185, 185)])
DIODES = len(CENTRES)
HALF_BODY, HALF_BAND = np.array([18, 13]), np.array([5, 13])
TRAINING_PIECES, TEST_PIECES = 48, 100
RIGHT, REVERSED, MISSING = -1, 1, 0  # the side of a diode on which its band lies


def draw_piece(ways: list[int], rng: np.random.Generator) -> tuple[np.ndarray, list[np.ndarray]]:
    """The BGR picture, and the centres of the diodes that lie the right way round."""
    bgr, centres = np.tile(np.uint8([50, 110, 40]), (SIDE, SIDE, 1)), []
    for top in range(20, SIDE, 36):
        cv2.line(bgr, (top, 0), (SIDE - top, SIDE), (70, 140, 70), thickness=2)
    for _ in range(12):
        speck, radius = rng.integers(SIDE, size=2).tolist(), int(rng.integers(1, 3))
        cv2.circle(bgr, speck, radius, (30, 80, 30), cv2.FILLED)
    for nominal, way in zip(CENTRES, ways, strict=True):
        centre = nominal + rng.integers(-2, 3, 2)
        if way != MISSING:
            _paint(bgr, centre, HALF_BODY, 30)
            _paint(bgr, np.add(centre, (10 * way, 0)), HALF_BAND, 225)
        if way == RIGHT:
            centres.append(centre)
    return noisy(bgr * rng.uniform(0.98, 1.02), rng), centres


def _paint(bgr: np.ndarray, centre: np.ndarray, half: np.ndarray, level: int) -> None:
    (left, top), (right, bottom) = centre - half, centre + half + 1
    bgr[top:bottom, left:right] = level


def draw_diodes(out: Path) -> None:
    """`train/` with YOLO labels, and new pieces in `test/good`, `test/reversed` and `test/missing`."""

    def with_one(way: int, place: int) -> list[int]:
        return [way if each == place % DIODES else RIGHT for each in range(DIODES)]

    folders = {
        "train": [with_one(RIGHT if number % 3 else REVERSED, number) for number in range(TRAINING_PIECES)],
        "test/good": [[RIGHT] * DIODES] * TEST_PIECES,
        "test/reversed": [with_one(REVERSED, number) for number in range(TEST_PIECES)],
        "test/missing": [with_one(MISSING, 1)] * TEST_PIECES,
    }
    rng, size = np.random.default_rng(0), (2 * HALF_BODY + 1) / SIDE
    for name, pieces in folders.items():
        (folder := out / name).mkdir(parents=True)
        for ways in pieces:
            stem = format(rng.integers(2**40), "x")  # numbered files would be taken for a video's frames
            bgr, centres = draw_piece(ways, rng)
            cv2.imwrite(str(folder / f"{stem}.png"), bgr)
            if name == "train":
                lines = [f"0 {x / SIDE} {y / SIDE} {size[0]} {size[1]}\n" for x, y in centres]
                (folder / f"{stem}.txt").write_text("".join(lines))
    (out / "train" / "classes.txt").write_text("diode\n")
