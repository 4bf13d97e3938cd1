"""Copy photographs, spoilt so that no station should pass them, with a folder for each kind.

    python -m benchmarks.inputs.spoil IMAGES OUT [--count 25]

`grey` and `bayer` spoil only a colour photograph. `scratch`, `blob` and `torn-corner` are gross damage to a
backlit board, which can look like a design unless there is a reference.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from benchmarks.common.script import parser_for
from partsight.images import find_images

COVERED_SHARE = 0.1  # of the frame's area
NOISE = 2  # grey levels


def evenly(paths: Sequence[Path], count: int) -> Sequence[Path]:
    """At most `count` of the paths, at equal steps from the first."""
    return paths[:: max(1, len(paths) // count)][:count]


def noisy(pixels: np.ndarray, rng: Generator) -> np.ndarray:
    return (pixels + rng.normal(0, 3, pixels.shape)).clip(0, 255).astype(np.uint8)


def card(bgr: np.ndarray, rng: Generator) -> np.ndarray:
    return _cover(bgr, rng, grey=128, weave=0)


def cloth(bgr: np.ndarray, rng: Generator) -> np.ndarray:
    return _cover(bgr, rng, grey=120, weave=35)


def _cover(bgr: np.ndarray, rng: Generator, grey: int, weave: int) -> np.ndarray:
    size = [round(side * np.sqrt(COVERED_SHARE)) for side in bgr.shape[:2]]
    corner = [rng.integers(whole - part + 1) for whole, part in zip(bgr.shape[:2], size, strict=True)]
    threads = np.outer(*(np.sin(np.arange(side) / 2.1) for side in size))
    cover = np.clip(rng.normal(grey + weave * threads, NOISE), 0, 255)
    bgr[corner[0] :, corner[1] :][: size[0], : size[1]] = np.atleast_3d(cover)
    return bgr


def half_out_of_view(bgr: np.ndarray, rng: Generator) -> np.ndarray:
    """The piece has moved left by half the frame, and a plain belt follows it."""
    shift = bgr.shape[1] // 2
    moved = np.roll(bgr, -shift, axis=1)
    moved[:, -shift:] = rng.normal(110, NOISE, (len(bgr), shift, 3))
    return moved


def grey(bgr: np.ndarray, _: Generator) -> np.ndarray:
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)


def bayer(bgr: np.ndarray, _: Generator) -> np.ndarray:
    """The sensor's RGGB mosaic, as a camera sends it when it is set to raw."""
    rows, columns = np.indices(bgr.shape[:2])
    return bgr[rows, columns, 2 - rows % 2 - columns % 2]


def scratch(bgr: np.ndarray, rng: Generator) -> np.ndarray:
    """A wide white line from the left edge to the right."""
    height, width, _ = bgr.shape
    start, end = ((x, int(rng.integers(height))) for x in (0, width))
    return cv2.line(bgr, start, end, (255, 255, 255), thickness=width // 16)


def blob(bgr: np.ndarray, rng: Generator) -> np.ndarray:
    """Three lobes, in the opposite of the colour under their middle."""
    side, angles = min(bgr.shape[:2]), np.linspace(0, 2 * np.pi, 40)
    radii = side * (0.14 + 0.03 * np.sin(3 * angles + rng.uniform(0, 6)))
    rim = radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    rim += side * rng.uniform(0.25, 0.75, 2)
    x, y = map(int, rim.mean(axis=0))
    return _fill(bgr, rim, (~bgr[y, x]).tolist())


def torn_corner(bgr: np.ndarray, rng: Generator) -> np.ndarray:
    """The top left corner turns white if it was dark, and black otherwise."""
    reach = 0.45 * min(bgr.shape[:2])
    tear = rng.normal(np.linspace((0, reach), (reach, 0), 12), 6)
    level = 255 if bgr[:99, :99].mean() < 128 else 0
    return _fill(bgr, np.vstack([(-9, -9), tear]), [level] * 3)


def _fill(bgr: np.ndarray, outline: np.ndarray, colour: list[int]) -> np.ndarray:
    return cv2.fillPoly(bgr, [outline.astype(np.int32)], colour)


# Each may draw on the picture that it is given.
KINDS = {
    spoil.__name__.replace("_", "-"): spoil
    for spoil in (card, cloth, half_out_of_view, grey, bayer, scratch, blob, torn_corner)
}


def spoil_folder(images: Path, out: Path, count: int) -> dict[str, list[Path]]:
    """The files that were written, for each kind."""
    chosen, rng, written = evenly(find_images(images), count), np.random.default_rng(0), {}
    for kind, spoil in KINDS.items():
        (out / kind).mkdir(parents=True, exist_ok=True)
        written[kind] = [out / kind / f"{file.stem}.png" for file in chosen]
        for file, target in zip(chosen, written[kind], strict=True):
            cv2.imwrite(str(target), spoil(cv2.imread(str(file)), rng))
    return written


def unusable_frames(file: Path, folder: Path) -> Iterator[np.ndarray | Path]:
    """Black, white, noise, defocused and a thumbnail, as RGB arrays; empty and cut short, as files."""
    rgb, content = cv2.cvtColor(cv2.imread(str(file)), cv2.COLOR_BGR2RGB), file.read_bytes()
    yield np.zeros_like(rgb)
    yield np.full_like(rgb, 255)
    yield np.random.default_rng(0).integers(0, 256, rgb.shape, np.uint8)
    yield cv2.GaussianBlur(rgb, (0, 0), 8)
    yield cv2.resize(rgb, None, fx=0.2, fy=0.2, interpolation=cv2.INTER_AREA)
    for kind, share in ("empty", 0), ("cut-short", 0.7):
        (cut := folder / f"{kind}-{file.name}").write_bytes(content[: int(share * len(content))])
        yield cut


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--count", type=int, default=25, help="photographs to spoil in each way")
    options = parser.parse_args()
    spoil_folder(options.images, options.out, options.count)


if __name__ == "__main__":
    main()
